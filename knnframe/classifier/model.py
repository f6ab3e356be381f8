"""The public model: frames in, frames out."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import pandas as pd

from knnframe.classifier import tables
from knnframe.classifier.adding import with_rows
from knnframe.classifier.calls import Call
from knnframe.classifier.fitted import Fitted
from knnframe.errors import KnnframeError, counted, listed, printable, quoted
from knnframe.extras import is_partitioned
from knnframe.files import StrPath
lazy from knnframe.classifier.model_file import save

#: Carries out a call whose queries, or whose training rows, are a Dask collection.
type AskDask = Callable[[Fitted, Call, Any], Any]

_MOST_COLUMNS_SHOWN = 30


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted classifier, made by `fit`. It never changes, and it pickles.

    Queries are a frame, a dict, a Series, or a list or array in feature order. An iterator of
    frames, as from `pandas.read_csv(..., chunksize=...)`, gives an iterator of results.
    """

    _fitted: Fitted
    _ask_dask: AskDask | None = None

    def __post_init__(self) -> None:
        # A setting that does not suit the data is refused here, not at the first query.
        _ = self._fitted.geometry, self._fitted.rule

    def __reduce__(self) -> tuple[Any, ...]:
        stored = self._fitted.training.stripped(self._fitted.settings.keep)
        return Model, (replace(self._fitted, training=stored), self._ask_dask)

    @property
    def k(self) -> int:
        """How many neighbours vote."""
        return self._fitted.choice.k

    @property
    def scale(self) -> str:
        """The scale in force."""
        return self._fitted.choice.scaling.name

    @property
    def metric(self) -> str:
        """The metric in force."""
        return self._fitted.choice.metric

    @property
    def weights(self) -> str:
        """The weighting of votes in force."""
        return self._fitted.choice.weights

    @property
    def prior_share(self) -> float:
        """The share of each vote that is spread by class size; 0 without kernel weights."""
        return self._fitted.rule.prior_share

    @property
    def ties(self) -> str:
        """The tie rule in force."""
        return self._fitted.settings.ties

    @property
    def label(self) -> Hashable:
        """The name of the label column."""
        return self._fitted.training.schema.label

    @property
    def features(self) -> list[Hashable]:
        """The names of the feature columns."""
        return list(self._fitted.training.schema.names)

    @property
    def classes(self) -> list[Any]:
        """The classes: in category order if the label is categorical, else sorted."""
        return self._fitted.training.schema.classes.values.tolist()

    @property
    def n_train(self) -> int:
        """How many labelled rows the model holds."""
        return len(self._fitted.training)

    @property
    def choice(self) -> str | None:
        """What was chosen automatically, with its evidence, in one line; None if nothing was."""
        return self._fitted.choice.evidence

    @property
    def notices(self) -> list[str]:
        """What `fit` decided for the user: a guessed label, columns left out, rows set aside."""
        return self._fitted.training.notices()

    @property
    def columns(self) -> pd.DataFrame:
        """Each column's `treatment`, its count of missing values, and the distance `per_unit`.

        `per_unit` is what a difference of one, or a mismatch, counts in that column alone.
        """
        return tables.column_table(self._fitted)

    @property
    def linear_map(self) -> pd.DataFrame | None:
        """Under a learned map, the matrix that the numbers' differences are multiplied by."""
        return tables.map_table(self._fitted)

    def predict(self, queries: Any) -> pd.Series:
        """Each query's class, on the queries' index and in the label's dtype."""
        return self._apply(Call("predict"), queries)

    def classify(
        self, queries: Any, *, probabilities: bool = False, novelty: bool = False
    ) -> pd.DataFrame:
        """A row a query: `predicted, vote_share, vote_tied, n_missing, reason`.

        `probabilities` adds `p_<class>` for each class, from the same search, and `novelty` adds
        the column of that name.
        """
        if novelty:
            self._local("novelty")
        call = Call("classify", with_probabilities=probabilities, with_novelty=novelty)
        return self._apply(call, queries)

    def probabilities(self, queries: Any) -> pd.DataFrame:
        """Each class's share of each query's vote."""
        return self._apply(Call("probabilities"), queries)

    def neighbors(
        self, queries: Any, *, columns: Sequence[Hashable] = (), all_ties: bool = False
    ) -> pd.DataFrame:
        """Who voted: k rows a query, nearest first.

        `columns` adds the neighbours' own values. `all_ties` lists every row tied at the k-th
        distance, so that the votes add up to `probabilities`, less the `prior_share`.
        """
        return self._apply(Call.neighbors(self._fitted.training, columns, all_ties), queries)

    def explain(self, queries: Any) -> pd.DataFrame:
        """A row for each query and feature, with two separate answers.

        `distance_share` is the feature's part of the distance to the voters. `evidence` is above
        0 where the feature favours the winner over the runner-up.
        """
        return self._apply(Call("explain"), queries)

    def novelty(self, queries: Any) -> pd.Series:
        """How unlike the training rows each query is, from 0 to 1.

        It is the share of training rows that lie nearer to their own neighbours than the query
        does to its, so about 5% of ordinary queries exceed 0.95. The label plays no part.
        """
        self._local("novelty")
        return self._apply(Call("novelty"), queries)

    def add(self, rows: Any) -> Model:
        """A new model with these labelled rows too, and the same distance and settings.

        The rows may bring new classes and categories. Nothing is chosen or learned again.
        """
        return replace(self, _fitted=with_rows(self._local("add"), rows))

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write the model as one Parquet file, which `load_model` reads.

        It holds the training rows' features, label, id and `keep` columns, and no other. An
        existing file is replaced only with `overwrite`, and then in one step.
        """
        save(self._local("save"), path, overwrite)

    def _local(self, method: str) -> Fitted:
        if is_partitioned(self._fitted.training):
            raise KnnframeError(
                f"This model's rows lie on the cluster, and `{method}` needs them in one process. "
                "Fit a model on table.compute(), or on table.sample(frac=0.01).compute()."
            )
        return self._fitted

    def _apply(self, call: Call, data: Any) -> Any:
        fitted = self._fitted
        if self._ask_dask and (is_partitioned(data) or is_partitioned(fitted.training)):
            return self._ask_dask(fitted, call, data)
        return call.on(fitted, data)

    def _headlines(self) -> list[str]:
        guess = self._fitted.training.schema.label_guess
        lines = [
            f"Model of {quoted(self.label)}{f' (guessed: {guess})' if guess else ''}",
            f"{counted(self.n_train, 'row')}, {counted(len(self.features), 'feature')}, "
            f"{counted(len(self.classes), 'class', 'classes')}: {listed(self.classes)}",
            f"k={self.k}, scale={self.scale}, metric={self.metric}, weights={self.weights}, "
            f"ties={self.ties}",
        ]
        return [*lines, self.choice] if self.choice else lines

    def __repr__(self) -> str:
        columns = self.columns.rename(index=lambda name: printable(str(name))).rename_axis(None)
        table = columns.to_string(
            max_rows=_MOST_COLUMNS_SHOWN, na_rep="", float_format="{:.3g}".format
        )
        lines = [*self._headlines(), *map(str.rstrip, table.split("\n"))]
        return "\n".join(map(printable, lines))

    def _repr_html_(self) -> str:
        table = self.columns.to_html(
            max_rows=_MOST_COLUMNS_SHOWN, na_rep="", float_format="{:.3g}".format, border=0
        )
        lines = "<br>".join(map(escape, self._headlines()))
        # The classes keep a notebook from reading dollar signs in the user's text as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p>{table}</div>'
