"""The 19 public tables on which models with no settings are compared, and the peers."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import knnframe as kf

MOST_ROWS, WHOLE_TEST_ROWS = 3000, 4000

#: File -> its label, and the ids and free text that no contender gets.
TABLES: dict[str, tuple[str, list[str]]] = {
    "optdigits.tra": ("x65", []),
    "pendigits.tra": ("x17", []),
    "letter-recognition.data": ("x1", []),
    "datingTestSet.txt": ("x4", []),
    "wine.data": ("x1", []),
    "ionosphere.csv": ("x35", []),
    "shuttle.tst": ("x10", []),
    "magic04.data": ("class", []),
    "covertype_kaggle_train.csv": ("Cover_Type", ["Id"]),
    "adult-train.csv": ("x15", []),
    "diamonds.csv": ("cut", []),
    "winequality-red.csv": ("quality", []),
    "bank.csv": ("y", []),
    "seeds_dataset.txt": ("x8", []),
    "ecoli.data": ("x9", ["x1"]),
    "titanic_train.csv": ("Survived", ["PassengerId", "Name", "Ticket", "Cabin"]),
    "kaggle_breast_cancer_data.csv": ("diagnosis", ["id"]),
    "iris.data": ("x5", []),
    "diabetes.arff": ("class", []),
}
WHOLE = [
    "adult-train.csv",
    "diamonds.csv",
    "magic04.data",
    "covertype_kaggle_train.csv",
    "letter-recognition.data",
]

#: Each peer's steps after the encoder, with scikit-learn's defaults.
PEERS: dict[str, Callable[[], list[Any]]] = {
    "boosting": lambda: [HistGradientBoostingClassifier(random_state=0)],
    "forest": lambda: [RandomForestClassifier(random_state=0)],
    "logistic": lambda: [StandardScaler(), LogisticRegression(max_iter=1000)],
}

type Fold = tuple[pd.DataFrame, pd.DataFrame]


def shuffled_table(folder: Path, file: str, seed: int) -> pd.DataFrame:
    """One of TABLES, with its classes in a column called `label`."""
    label, dropped = TABLES[file]
    frame = kf.load(folder / file, label=label).drop(columns=dropped)
    frame = frame.rename(columns={label: "label"}).dropna(axis="columns", how="all")
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


def protocol_tables(folder: Path, seed: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table's name and sample."""
    for file in TABLES:
        yield file, shuffled_table(folder, file, seed).head(MOST_ROWS)


def folds_of(frame: pd.DataFrame, seed: int) -> list[Fold]:
    """The training and test rows of five stratified folds."""
    with warnings.catch_warnings(action="ignore"):
        splitter = StratifiedKFold(5, shuffle=True, random_state=seed)
        splits = list(splitter.split(frame, frame["label"].astype(str)))
    return [(frame.iloc[train], frame.iloc[test]) for train, test in splits]


def peer_probabilities(name: str, train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    """What one of PEERS says, given median filling and one-hot columns."""
    encoder = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    model = make_pipeline(encoder, *PEERS[name]())
    model.fit(train.drop(columns="label"), np.asarray(train["label"]))
    return pd.DataFrame(model.predict_proba(test.drop(columns="label")), columns=model.classes_)
