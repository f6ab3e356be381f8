"""The public functions, and the one place that hands a Dask collection to `knnframe.dask`."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import pandas as pd

from knnframe.classifier import Model, similar
from knnframe.classifier.answers import answer
from knnframe.classifier.calls import Call
from knnframe.classifier.fitted import Fitted
from knnframe.classifier.tuning import compare_settings
from knnframe.errors import KnnframeError, notify, quoted, refusing_unknown
from knnframe.evaluation import Audit, Run
from knnframe.evaluation.sources import checked_rows, labelled_rows
from knnframe.extras import is_partitioned
from knnframe.features import Training, read_training
from knnframe.files import StrPath
from knnframe.report.evaluation import Evaluation
from knnframe.settings import DEFAULT_FOLDS, SETTING_NAMES, Settings, unknown_setting
lazy from knnframe import dask
lazy from knnframe.classifier import model_file

type Names = Hashable | Iterable[Hashable] | None
type Weights = Mapping[Hashable, float]
type Several[Value] = Value | Iterable[Value]


@refusing_unknown(unknown_setting)
def fit(
    train: Any,
    label: Hashable | None = None,
    *,
    k: int | str = "auto",
    scale: str = "auto",
    metric: str = "euclidean",
    weights: str | None = None,
    ties: str = "fair",
    features: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    place: Names = None,
    id: Hashable | None = None,
    group: Hashable | None = None,
    time: Hashable | None = None,
    keep: Names = None,
    feature_weights: Weights | None = None,
    class_weights: Weights | str | None = None,
    min_vote_share: float | None = None,
    positive: Hashable | None = None,
    threshold: float | None = None,
    threads: int | None = None,
) -> Model:
    """Learn a classifier from the labelled rows of a table.

    Parameters
    ----------
    train : DataFrame
        A pandas, Polars or Dask frame, or an Arrow table. Rows without a label are set aside.
    label : column name, optional
        The column of classes. It is guessed if only one column can be it.
    k : int, "auto" or "half"
        How many neighbours vote.
    scale : {"auto", "none", "standard", "minmax", "relevance", "learned", "nonlinear"}
        How the columns are put on one scale.
    metric : {"euclidean", "manhattan", "chebyshev", "cosine", "auto"}
        The distance between two rows.
    weights : {"uniform", "distance", "kernel", "auto"}, optional
        Equal votes, votes of 1/distance, or votes that fall at a learned rate. Left out, they are
        equal if `k` is given, and otherwise chosen with it.
    ties : {"fair", "first"}
        Rows tied at the k-th distance share the votes that are left, or the earliest takes them.
    features : column names, optional
        Use exactly these columns.
    exclude : column names, optional
        Leave these columns out.
    categorical : column names, optional
        Treat these columns as categories.
    place : (latitude, longitude), optional
        Two columns of degrees that count as one point on the globe.
    id : column name, optional
        The column that names the rows, in the index's place.
    group : column name or False, optional
        Rows that share this column's value share a fold; by default, an id whose values repeat.
        False splits row by row, copies too.
    time : column name, optional
        Dates or numbers that order the rows, so that only earlier rows score later ones.
    keep : column names, optional
        Further columns that a stored model carries for `Model.neighbors`.
    feature_weights : {column: weight}, optional
        Multiply these columns' scaled differences.
    class_weights : {class: weight} or "balanced", optional
        Multiply these classes' votes.
    min_vote_share : float, optional
        Give no prediction where the winner has less of the vote.
    positive : class, optional
        The class of interest, of two; by default the rarer.
    threshold : float, optional
        Predict `positive` where its probability is at least this.
    threads : int, optional
        How many cores to use; all by default.

    Returns
    -------
    Model

    Examples
    --------
    >>> train = pd.DataFrame({"grams": [20.0, 25.0, 900.0], "label": ["wren", "wren", "crow"]})
    >>> fit(train, k=1).predict({"grams": 700}).tolist()
    ['crow']
    """
    settings = Settings.of(_settings_among(locals()))
    return Model(Fitted.of(_training(train, label, settings), settings), _ask_dask)


@refusing_unknown(unknown_setting)
def evaluate(
    train: Any,
    test: Any = None,
    *,
    label: Hashable | None = None,
    folds: int | str = DEFAULT_FOLDS,
    test_size: float | None = None,
    seed: int = 0,
    k: int | str = "auto",
    scale: str = "auto",
    metric: str = "euclidean",
    weights: str | None = None,
    ties: str = "fair",
    features: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    place: Names = None,
    id: Hashable | None = None,
    group: Hashable | None = None,
    time: Hashable | None = None,
    keep: Names = None,
    feature_weights: Weights | None = None,
    class_weights: Weights | str | None = None,
    min_vote_share: float | None = None,
    positive: Hashable | None = None,
    threshold: float | None = None,
    threads: int | None = None,
) -> Evaluation:
    """Score the classifier on rows that it did not learn from.

    Every choice, scale and fill is learned again without the rows that it is scored on.

    Parameters
    ----------
    test : DataFrame, optional
        Labelled rows to score. Without them, `train` is scored on itself.
    folds : int or "loo"
        The number of stratified folds, or leave-one-out.
    test_size : float or int, optional
        Score one stratified hold-out instead: a share, or a number of rows.
    seed : int
        Which rows share a fold or the hold-out.
    train, label, k, scale, metric, weights, ties, features, exclude, categorical, place, id, group
        As in `fit`.
    time, keep, feature_weights, class_weights, min_vote_share, positive, threshold, threads
        As in `fit`.

    Returns
    -------
    Evaluation
    """
    settings = Settings.of(_settings_among(locals()))
    if isinstance(test, str):
        raise KnnframeError(
            f"The second argument is the test table, not {quoted(test)}. Name the label with "
            f"label={test!r}, or read a file with knnframe.load."
        )
    if is_partitioned(train) and test is None:
        raise KnnframeError(
            "Partitioned rows are scored on a test table, not by folds. Set some rows aside: "
            "evaluate(*table.random_split([0.99, 0.01], random_state=0), label=...)"
        )
    training = _training(train, label, settings)
    on_cluster = is_partitioned(train) or is_partitioned(test)
    test = dask.collected(test) if on_cluster else test
    tests = None if test is None else [labelled_rows(test, training.schema.label)]
    run = new_run(
        training, settings, tests, on_cluster, folds=folds, test_size=test_size, seed=seed
    )
    return Evaluation(run.keep())


@refusing_unknown(unknown_setting)
def tune(
    train: Any,
    label: Hashable | None = None,
    *,
    test: Any = None,
    k: Several[int | str] = "auto",
    scale: Several[str] = "auto",
    metric: Several[str] = "euclidean",
    weights: Several[str] | None = None,
    ties: Several[str] = "fair",
    features: Several[Names] = None,
    exclude: Several[Names] = None,
    categorical: Several[Names] = None,
    place: Names = None,
    id: Hashable | None = None,
    group: Hashable | None = None,
    time: Hashable | None = None,
    keep: Names = None,
    feature_weights: Several[Weights | None] = None,
    class_weights: Several[Weights | str | None] = None,
    min_vote_share: Several[float | None] = None,
    positive: Hashable | None = None,
    threshold: Several[float | None] = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Give the leave-one-out error rate of each combination of settings, best first.

    Any setting may be a list, and "auto" stands for all the values that `fit` would compare. The
    best of many error rates is optimistic; `evaluate` gives one that is not.

    Parameters
    ----------
    train, label, k, scale, metric, weights, ties, features, exclude, categorical, place, id, group
        As in `fit`.
    time, keep, feature_weights, class_weights, min_vote_share, positive, threshold, threads
        As in `fit`.
    test : DataFrame, optional
        Labelled rows to score instead.

    Returns
    -------
    DataFrame
        `k, scale, metric, weights`, any other setting that varies, and `error_rate`. With one
        value of `class_weights` or `threshold`, `weighted_error_rate` follows and ranks the rows.

    Examples
    --------
    >>> train = pd.DataFrame({"grams": [20, 25, 30, 800, 900], "label": [*"wwwcc"]})
    >>> tune(train, k=[1, 3], scale="none")
       k scale     metric  weights  error_rate
    0  1  none  euclidean  uniform         0.0
    1  3  none  euclidean  uniform         0.4
    """
    lists = _settings_among(locals())
    rows = None if test is None else lambda schema: checked_rows(test, schema)
    return compare_settings(lambda each: _announced(read_training(train, label, each)), lists, rows)


@refusing_unknown(unknown_setting)
def audit(
    train: Any,
    label: Hashable | None = None,
    *,
    witnesses: bool = False,
    k: int | str = "auto",
    scale: str = "auto",
    metric: str = "euclidean",
    weights: str | None = None,
    ties: str = "fair",
    features: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    place: Names = None,
    id: Hashable | None = None,
    group: Hashable | None = None,
    time: Hashable | None = None,
    keep: Names = None,
    feature_weights: Weights | None = None,
    class_weights: Weights | str | None = None,
    min_vote_share: float | None = None,
    positive: Hashable | None = None,
    threshold: float | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """List the rows whose label their neighbours contradict, worst first.

    Parameters
    ----------
    witnesses : bool
        Add a column with the ids of the neighbours that vote for the suggestion.
    train, label, k, scale, metric, weights, ties, features, exclude, categorical, place, id, group
        As in `fit`.
    time, keep, feature_weights, class_weights, min_vote_share, positive, threshold, threads
        As in `fit`.

    Returns
    -------
    DataFrame
        On the input's index: `actual`, `suggested`, and `agreement`, the share of the vote that
        goes to the row's own label.
    """
    settings = Settings.of(_settings_among(locals()))
    found = Audit(_announced(read_training(train, label, settings)), settings)
    notify(*found.notices())
    return found.suspects.assign(witnesses=found.witnesses) if witnesses else found.suspects


@refusing_unknown(unknown_setting)
def neighbors(
    table: Any,
    queries: Any = None,
    *,
    k: int = 5,
    scale: str = "standard",
    metric: str = "euclidean",
    features: Names = None,
    exclude: Names = None,
    categorical: Names = None,
    place: Names = None,
    id: Hashable | None = None,
    feature_weights: Weights | None = None,
    columns: Names = (),
    all_ties: bool = False,
    threads: int | None = None,
) -> pd.DataFrame:
    """List the rows of a table that are most like each query. No label is needed.

    Parameters
    ----------
    table : DataFrame
        A pandas or Polars frame, or an Arrow table.
    queries : DataFrame, dict, Series or list, optional
        Without them, each row of `table` gets its neighbours among the others.
    k : int
        How many neighbours to list.
    scale : {"standard", "minmax", "none"}
        How the columns are put on one scale.
    metric : {"euclidean", "manhattan", "chebyshev", "cosine"}
        The distance between two rows.
    features, exclude, categorical, place, id, feature_weights, threads
        As in `fit`.
    columns : column names, optional
        Add the neighbours' own values in these columns.
    all_ties : bool
        List every row that is tied at the k-th distance, and not only the earliest.

    Returns
    -------
    DataFrame
        k rows a query, nearest first: `query_id, neighbor_rank, neighbor_id, distance, n_tied`.

    Examples
    --------
    >>> birds = pd.DataFrame({"grams": [9.0, 18.0, 500.0]}, ["wren", "robin", "crow"])
    >>> neighbors(birds, k=1, scale="none")
      query_id  neighbor_rank neighbor_id  distance  n_tied
    0     wren              1       robin       9.0       1
    1    robin              1        wren       9.0       1
    2     crow              1       robin     482.0       1
    """
    settings = similar.unlabelled_settings(locals())
    training = _announced(similar.read_unlabelled(table, settings))
    fitted = similar.searchable(training, settings, among_others=queries is None)
    call = Call.neighbors(training, columns, all_ties)
    return call.on_own_rows(fitted) if queries is None else call.on(fitted, queries)


def load_model(path: StrPath, *, threads: int | None = None) -> Model:
    """Read a file that `Model.save` wrote. Nothing is learned again, and nothing in it is run.

    `threads` takes the place of the setting that the model was fitted with.
    """
    return Model(model_file.load(path, Settings.of({"threads": threads}).threads), _ask_dask)


def new_run(
    training: Training, settings: Settings, queries: Any, on_cluster: bool, **options: Any
) -> Run:
    """A run that searches in this process, or on the cluster."""
    answerer = dask.answer if on_cluster else answer
    return Run(training, settings, queries, answer=answerer, ask_dask=_ask_dask, **options)


def connect(address: str) -> AbstractContextManager[Any]:
    """`knnframe.dask.connect`, within which a run may be `on_cluster`."""
    return dask.connect(address)


def large_table(path: str, options: Any) -> Any:
    """The Parquet table at `path` if no worker could hold a copy of it, else None."""
    return dask.LargeTable.at(path, options)


def _settings_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in SETTING_NAMES}


def _training(train: Any, label: Hashable | None, settings: Settings) -> Training:
    read = dask.read_collection if is_partitioned(train) else read_training
    return _announced(read(train, label, settings))


def _announced(training: Training) -> Training:
    notify(*training.notices())
    return training


def _ask_dask(fitted: Fitted, call: Call, queries: Any) -> Any:
    return dask.ask(fitted, call, queries)
