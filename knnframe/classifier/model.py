"""The public model: frames in, frames out."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from knnframe.classifier import tables
from knnframe.classifier.explaining import explain
from knnframe.classifier.fitted import Asked, Fitted
from knnframe.classifier.witnesses import all_witnesses, placed, witnesses_of
from knnframe.dispatch import or_dask
from knnframe.errors import counted, listed, notify, quoted
from knnframe.features import Oddities, Training, read_queries, read_training
from knnframe.limits import require_memory
from knnframe.settings import Settings

_MOST_COLUMNS_SHOWN = 30


@or_dask
def fit(train: Any, label: Hashable | None = None, **settings: Any) -> Model:
    """Learn a classifier from the labelled rows of a table.

    `label` names the column of classes, and is guessed if not given. The settings are `k`,
    `scale`, `metric`, `weights`, `ties`, `features`, `exclude`, `categorical`, `id`, `group`,
    `feature_weights`, `class_weights`, `min_vote_share` and `threads`.

    >>> train = pd.DataFrame({"grams": [20.0, 25.0, 900.0], "label": ["wren", "wren", "crow"]})
    >>> fit(train, k=1).predict({"grams": 700}).tolist()
    ['crow']
    """
    checked = Settings.of(settings)
    return Model(Fitted.of(announced_training(train, label, checked), checked))


def announced_training(train: Any, label: Hashable | None, settings: Settings) -> Training:
    """Read the training rows, and say what was decided for the user."""
    training = read_training(train, label, settings)
    for notice in training.notices():
        notify(notice)
    return training


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted classifier, made by `fit`. It never changes, and it pickles.

    Queries are a frame, a dict, a Series, or a list or array in feature order.
    """

    _fitted: Fitted

    def __post_init__(self) -> None:
        # A setting that does not suit the data is refused here, not at the first query.
        _ = self._fitted.geometry, self._fitted.rule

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
        """Under the learned scale, the matrix that the numbers' differences are multiplied by."""
        return tables.map_table(self._fitted)

    @or_dask
    def predict(self, queries: Any) -> pd.Series:
        """Each query's class, on the queries' index and in the label's dtype."""
        answers = self._fitted.answer(self._asked(queries))
        classes = self._fitted.training.schema.classes
        return classes.series(answers.predicted, answers.asked.queries.index, self.label)

    @or_dask
    def classify(self, queries: Any) -> pd.DataFrame:
        """A row a query: `predicted, vote_share, vote_tied, n_missing, reason`."""
        answers = self._fitted.answer(self._asked(queries))
        outcomes = tables.Outcomes.of(answers)
        return tables.classify_table(self._fitted, outcomes, answers.asked.queries.index)

    @or_dask
    def probabilities(self, queries: Any) -> pd.DataFrame:
        """Each class's share of each query's vote."""
        return tables.probability_table(self._fitted.answer(self._asked(queries), with_shares=True))

    @or_dask
    def neighbors(
        self, queries: Any, *, columns: Sequence[Hashable] = (), all_ties: bool = False
    ) -> pd.DataFrame:
        """Who voted: k rows a query, nearest first.

        `columns` adds the neighbours' own values. `all_ties` lists every row tied at the k-th
        distance, so that the votes add up to `probabilities`.
        """
        fitted, asked = self._fitted, self._asked(queries)
        tables.require_room_for_neighbors(len(asked.queries) * self.k)
        hoods = fitted.search(asked)
        if all_ties:
            tables.require_room_for_neighbors(hoods.rows.size + int(hoods.extra_count.sum()))
            witnesses = all_witnesses(fitted, asked, hoods)
        else:
            witnesses = witnesses_of(fitted, hoods)
        return tables.neighbor_table(
            placed(witnesses, fitted, asked),
            fitted.training,
            asked.queries.ids,
            with_rows=self._ids_repeat(asked),
            columns=[columns] if isinstance(columns, str) else columns,
        )

    @or_dask
    def explain(self, queries: Any) -> pd.DataFrame:
        """A row for each query and feature, with two separate answers.

        `distance_share` is the feature's part of the distance to the voters. `evidence` is above
        0 where the feature favours the winner over the runner-up.
        """
        fitted, asked = self._fitted, self._asked(queries)
        size = len(asked.queries) * len(self.features) * tables.BYTES_A_ROW
        require_memory(size, "The explanation", "Explain fewer queries at a time.")
        explanation = explain(fitted, asked)
        table = tables.explanation_table(fitted, asked.queries, explanation)
        if not asked.queries.ids.is_unique:
            table["query_row"] = asked.queries.positions.repeat(len(self.features))
        return table

    def _asked(self, queries: Any) -> Asked:
        oddities = Oddities()
        read = read_queries(queries, self._fitted.training, oddities, self._fitted.settings.threads)
        for notice in oddities.notices() if oddities.counts else ():
            notify(notice)
        return Asked(read)

    def _ids_repeat(self, asked: Asked) -> bool:
        return tables.ids_repeat(self._fitted.training, asked.queries)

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
        table = self.columns.rename_axis(None).to_string(
            max_rows=_MOST_COLUMNS_SHOWN, na_rep="", float_format="{:.3g}".format
        )
        return "\n".join([*self._headlines(), *map(str.rstrip, table.splitlines())])

    def _repr_html_(self) -> str:
        table = self.columns.to_html(
            max_rows=_MOST_COLUMNS_SHOWN, na_rep="", float_format="{:.3g}".format, border=0
        )
        lines = "<br>".join(map(escape, self._headlines()))
        # The classes keep a notebook from reading dollar signs in the user's text as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p>{table}</div>'
