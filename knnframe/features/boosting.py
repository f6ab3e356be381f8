"""Boosted trees that correct the network's scores. They find the thresholds that it blurs.

Half of the rows choose a tree's questions, and the other half decide how far to trust it. So trees
add next to nothing where the network is right, and do not learn the training rows by heart.

The trees are oblivious, as CatBoost's are: all the nodes of a level ask one question. So one matrix
product scores every question for a level, and a row's answers are the bits of its leaf's number.
"""

from dataclasses import dataclass

import numpy as np

from knnframe.features.network import on_grid, softmax
from knnframe.threads import heed_interrupt

#: Each tree chooses among a share of the questions, by up to this many rows.
_SHARE_OF_QUESTIONS, _MOST_ROWS = 0.35, 4096
#: Added to a leaf's Hessian, so that a leaf of few rows says little.
_RIDGE = 4.0
_RATE = 0.7
#: Boosting ends early where this many trees in a row earn less trust than this on average.
_PATIENCE, _LEAST_TRUST = 30, 0.03


@dataclass(frozen=True, eq=False)
class Trees:
    """Leaves on a grid, so that their sum is exact."""

    questions: np.ndarray  # (trees, depth) which question each level asks
    leaves: np.ndarray  # (trees, 2**depth, classes)

    def scores(self, answers: np.ndarray) -> np.ndarray:
        """What the trees add to the logits, (n, classes), for (questions, n) boolean answers."""
        scores = np.zeros((answers.shape[1], self.leaves.shape[2]))
        for leaf, leaves in zip(_leaf_numbers(answers, self.questions), self.leaves, strict=True):
            scores += leaves.take(leaf, axis=0)
        return scores


def train_trees(
    answers: np.ndarray, targets: np.ndarray, start: np.ndarray, n_trees: int, depth: int
) -> Trees:
    """Move the logits `start` toward one-hot `targets`, by Newton steps on the log loss."""
    random, (n_questions, n) = np.random.default_rng(0), answers.shape
    targets, logits = (np.array(each.T, np.float32, order="C") for each in (targets, start))
    questions, leaves = np.empty((n_trees, depth), int), np.zeros((n_trees, 2**depth, len(targets)))
    n_rows, n_asked = min(-(-n // 2), _MOST_ROWS), int(np.ceil(n_questions * _SHARE_OF_QUESTIONS))
    trusts = np.zeros(n_trees)
    for tree in range(n_trees):
        heed_interrupt()
        chances = softmax(logits)
        residuals = targets - chances
        first = random.integers(n - n_rows + 1) if n_rows == _MOST_ROWS else tree % 2 * (n - n_rows)
        rows, asked = slice(first, first + n_rows), random.permutation(n_questions)[:n_asked]
        slopes = _slopes(residuals[:, rows], chances[:, rows], random)
        questions[tree] = asked[_best_questions(answers[asked, rows], slopes, depth)]
        leaf = _leaf_numbers(answers, questions[tree]).astype(np.intp)
        steps, trusts[tree] = _steps(leaf, 2**depth, rows, residuals, chances * (1 - chances))
        logits += steps.astype(np.float32).take(leaf, axis=1)
        leaves[tree] = steps.T
        if tree >= _PATIENCE and trusts[: tree + 1][-_PATIENCE:].mean() < _LEAST_TRUST:
            break
    is_trusted = leaves.any(axis=(1, 2))
    return Trees(questions[is_trusted], on_grid(leaves[is_trusted]))


def _steps(
    leaf: np.ndarray, n_leaves: int, choosers: slice, residuals: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each leaf's step, (classes, leaves), and the trust that it is cut by.

    Trust is the share of the promised gain that the other rows confirm.
    """
    cells = leaf + n_leaves
    cells[choosers] -= n_leaves
    (own, others), (own_hessian, others_hessian) = (
        np.hsplit(np.array([np.bincount(cells, each, 2 * n_leaves) for each in table]), 2)
        for table in (residuals, variances)
    )
    proposed, n_choosers = own / (own_hessian + _RIDGE), len(leaf[choosers])
    promised = np.vdot(proposed, own) * (len(leaf) - n_choosers) / n_choosers
    trust = np.vdot(proposed, others) / (promised + 1e-9)
    # Two classes' logits move apart, so each takes half the step.
    rate = (_RATE / 2 if len(residuals) == 2 else _RATE) * np.clip(trust, 0, 1)
    return rate * (own + others) / (own_hessian + others_hessian + _RIDGE), trust


def _slopes(residuals: np.ndarray, chances: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each row's gradient and Hessian along one contrast of the classes that has much to gain."""
    contrast = residuals @ (random.standard_normal(len(residuals), np.float32) @ residuals)
    contrast /= np.linalg.norm(contrast) or 1
    variance = contrast**2 @ chances - (contrast @ chances) ** 2
    # On this grid their sums are exact, so that equal questions stay tied on every CPU.
    return np.rint(np.stack([contrast @ residuals, variance]) * 1024) / 1024


def _best_questions(answers: np.ndarray, slopes: np.ndarray, depth: int) -> list[int]:
    """Grow a tree by the question that gains most, level by level."""
    # A last question that every row answers with yes gives each leaf's total.
    answers = np.vstack([answers, np.ones(answers.shape[1], bool)])
    sums = _sums_of_yes(answers, slopes)[:, None]  # (2, leaves, questions)
    chosen, leaf = [_best_split(sums)], np.zeros(answers.shape[1], np.intp)
    while len(chosen) < depth:
        # Only the smaller side of the last split is added up. The other has the rest.
        said = answers[chosen[-1]]
        rows = np.flatnonzero(said if 2 * np.count_nonzero(said) < len(said) else ~said)
        by_leaf = np.zeros((2 * sums.shape[1], len(rows)), np.float32)
        by_leaf.reshape(2, sums.shape[1], -1)[:, leaf[rows], np.arange(len(rows))] = slopes[:, rows]
        smaller = _sums_of_yes(answers.take(rows, axis=1), by_leaf).reshape(sums.shape)
        leaf[rows] += sums.shape[1]
        sums = np.concatenate([sums - smaller, smaller], axis=1)
        chosen.append(_best_split(sums))
    return chosen


def _sums_of_yes(answers: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    return slopes @ answers.view(np.uint8).astype(np.float32).T


def _best_split(sums: np.ndarray) -> int:
    left, right = sums[..., :-1], sums[..., -1:] - sums[..., :-1]
    gains = left[0] ** 2 / (left[1] + _RIDGE) + right[0] ** 2 / (right[1] + _RIDGE)
    return int(gains.sum(axis=0).argmax())


def _leaf_numbers(answers: np.ndarray, questions: np.ndarray) -> np.ndarray:
    """Each row's leaf in one tree, (n,), or in several, (trees, n). The first answer is bit 0."""
    leaf = np.zeros((*questions.shape[:-1], answers.shape[1]), np.uint8)
    for level in questions.T[::-1]:
        leaf += leaf + answers[level].view(np.uint8)
    return leaf
