"""Free text, by its words and its runs of characters.

Terms are weighted by TF-IDF, and projected on the directions in which the training texts differ
most (latent semantic analysis). No label is read, so every fold can share the encoding.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pandas as pd
lazy from scipy import sparse
lazy from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
lazy from sklearn.preprocessing import normalize as unit_rows

from knnframe.errors import counted
from knnframe.extras import needs_extra
from knnframe.features.column import Column
from knnframe.features.encoders.base import Encoder
from knnframe.features.encoders.categories import ID_BY_VALUES, differs_in_every_row
from knnframe.features.levels import as_text, is_blank
from knnframe.limits import require_memory
from knnframe.threads import single_threaded_blas, spans

FREE_TEXT = "free text"

# Chinese, Japanese and Thai leave no spaces between words, so there each character is a token.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TOKEN = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+"
_BUCKETS = 1 << 20
_WIDTH, _MOST_TERMS, _MOST_TEXTS, _TEXTS_AT_ONCE = 512, 8192, 20_000, 20_000


@dataclass(frozen=True, eq=False)
class TextEncoder(Encoder):
    """Makes a unit vector of a text. One that shares no term with training is missing."""

    terms: np.ndarray  # (terms,) hashes: of words and pairs below _BUCKETS, of characters above
    idf: np.ndarray  # (terms,)
    #: A term's direction is its row of bytes times its step, which keeps a saved model small.
    directions: np.ndarray  # (terms, width) int8
    steps: np.ndarray  # (terms,)
    is_rigid = is_last_resort = True

    @classmethod
    def claims(cls, column: Column) -> bool:
        if column.inferred_type not in ("string", "bytes"):
            return False
        characters = "".join(column.sample).replace(" ", "")
        if _is_prose(column) or sum(map(str.isalpha, characters)) < 0.6 * len(characters):
            return _is_prose(column)
        n_words, n_values = _mean_words(column), len(column.distinct)
        are_phrases = n_words >= 2 and n_values > max(3, column.counts.sum() / 2)
        are_sentences = n_words >= 4 and n_values >= 20
        return differs_in_every_row(column) or (column.is_named and (are_phrases or are_sentences))

    @classmethod
    def reason_to_leave_out(cls, column: Column) -> str | None:
        return FREE_TEXT if _is_prose(column) else ID_BY_VALUES

    @classmethod
    def learn(cls, column: Column) -> Self:
        # Texts and terms are chosen and ordered by their hashes, so that row order decides nothing.
        texts = np.array(sorted({_plain(cell) for cell in column.distinct}), object)
        counts = _counts(texts[np.argsort(pd.util.hash_array(texts))[:_MOST_TEXTS]].tolist())
        terms, n_texts = np.unique(counts.indices, return_counts=True)
        commonest = np.sort(np.argsort(-n_texts, kind="stable")[:_MOST_TERMS])
        terms, n_texts = terms[commonest], n_texts[commonest]
        idf = (np.log((1 + counts.shape[0]) / (1 + n_texts)) + 1).astype(np.float32)
        directions = _main_directions(_weighted(counts, terms, idf))
        steps = (np.abs(directions).max(axis=1) / 127 + 1e-12).astype(np.float32)
        bytes_ = np.rint(directions / steps[:, None]).astype(np.int8)
        return cls(column.name, terms, idf, bytes_, steps)

    def encode(self, column: Column, /) -> np.ndarray:
        what = f"{counted(len(column.frame), 'text')}, at {self.width} numbers each,"
        require_memory(16 * self.width * len(column.frame), what, "Use fewer rows at a time.")
        texts = [_plain(cell) for cell in column.distinct]
        vectors = np.full((len(texts), self.width), np.nan, np.float32)
        for some in spans(len(texts), _TEXTS_AT_ONCE):
            points = _weighted(_counts(texts[some]), self.terms, self.idf) @ self._projection
            lengths = np.sqrt(np.square(points).sum(axis=1, keepdims=True))
            np.divide(points, lengths, out=vectors[some], where=lengths > 0)
        return column.by_row(vectors)

    @cached_property
    def _projection(self) -> np.ndarray:
        return self.directions * self.steps[:, None]

    @property
    def width(self) -> int:
        return self.directions.shape[1]

    @property
    def treatment(self) -> str:
        return "text, by its words and characters"

    def shown(self, encoded: np.ndarray | float) -> object:
        return "the median text"


def _mean_words(column: Column) -> float:
    """Two characters without spaces make about a word."""
    texts = (re.sub(f"[{_UNSPACED}]{{1,2}}", " x ", text) for text in column.sample)
    return float(np.mean([len(text.split()) for text in texts]))


def _is_prose(column: Column) -> bool:
    return len(column.distinct) >= max(10, 0.1 * column.counts.sum()) and _mean_words(column) >= 5


def _plain(cell: Any) -> str:
    return "" if is_blank(cell) else normalize("NFKC", as_text(cell)).casefold()


def _counts(texts: list[str]) -> Any:
    """How often each text has each hashed term, as a sparse matrix."""
    hashed = {"n_features": _BUCKETS, "alternate_sign": False, "norm": None, "dtype": np.float32}
    with needs_extra("text", "scikit-learn"):
        words = HashingVectorizer(token_pattern=_TOKEN, ngram_range=(1, 2), **hashed)
    runs = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 4), **hashed)
    # Cutting up each distinct word once is several times as quick as cutting up each text.
    splitter = CountVectorizer(analyzer=str.split, dtype=np.float32)
    of_words = splitter.fit_transform([*texts, "the vocabulary must not be empty"])[:-1]
    of_runs = of_words @ runs.transform(splitter.get_feature_names_out())
    return sparse.hstack([words.transform(texts), of_runs], format="csr")


def _weighted(counts: Any, terms: np.ndarray, idf: np.ndarray) -> Any:
    """TF-IDF of these terms, in which words and characters count alike."""
    weights = counts[:, terms].sorted_indices()
    weights.data = (1 + np.log(weights.data)) * idf[weights.indices]
    edge = np.searchsorted(terms, _BUCKETS)
    parts = [part for part in (weights[:, :edge], weights[:, edge:]) if part.shape[1]]
    return sparse.hstack([unit_rows(part) for part in parts], format="csr")


def _main_directions(weights: Any) -> np.ndarray:
    """An orthonormal basis of about the leading right singular vectors, by subspace iteration."""
    width = min(_WIDTH, *weights.shape)
    basis = weights.T @ np.random.default_rng(0).standard_normal((weights.shape[0], width), "f4")
    with single_threaded_blas():
        for _ in range(2):
            basis = _orthonormal(weights.T @ (weights @ basis))
    return basis


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """The nearest orthonormal columns, which unlike eigenvectors have no sign to choose."""
    wide = columns.astype(np.float64)
    squares, turn = np.linalg.eigh(wide.T @ wide)
    is_real = squares > 1e-12 * squares[-1]
    turn = turn[:, is_real]
    return columns @ (turn / np.sqrt(squares[is_real]) @ turn.T).astype(np.float32)
