"""The public result of `evaluate`. It lives here because it can write itself as a report."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd
lazy from matplotlib.axes import Axes

from knnframe.classifier import Model
from knnframe.classifier.tables import require_room_for_neighbors
from knnframe.errors import KnnframeError, notify, printable, quoted
from knnframe.evaluation import Batch, Run, Scores
from knnframe.evaluation.ranking import Ranking
from knnframe.evaluation.views import Marks
from knnframe.files import StrPath
from knnframe.report import confusion
from knnframe.report.classification import describe, write_run
from knnframe.report.document import Paragraph, Report
from knnframe.report.pages import as_html, as_markdown
from knnframe.report.sections import Context
from knnframe.report.writing import ReportOptions
lazy from knnframe.report.canvas import drawn
lazy from knnframe.report.figures import figures_of
lazy from knnframe.report.terminal import Terminal

_REPR_WIDTH = 120
_NO_PROBABILITIES = "No scored row has a value, so there are no probabilities."


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How well a classifier does, made by `evaluate`."""

    _run: Run

    @property
    def _scores(self) -> Scores:
        assert self._run.scores is not None
        return self._run.scores

    @property
    def _ranking(self) -> Ranking:
        if self._run.ranking is None:
            raise KnnframeError(_NO_PROBABILITIES)
        return self._run.ranking

    @property
    def _batch(self) -> Batch:
        return next(self._run.batches())

    @property
    def model(self) -> Model:
        """The final model, fitted on all the labelled training rows."""
        return self._run.model

    @property
    def n_evaluated(self) -> int:
        """How many rows were scored."""
        return self._scores.n_evaluated

    @property
    def error_rate(self) -> float:
        """The share of rows that got a wrong prediction, or none."""
        return self._scores.error_rate

    @property
    def error_interval(self) -> tuple[float, float]:
        """A 95% interval for the error rate, which allows for folds and groups."""
        return self._scores.error_interval

    @property
    def accuracy(self) -> float:
        """The share of rows that got the right prediction."""
        return self._scores.accuracy

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' recalls."""
        return self._scores.balanced_accuracy

    @property
    def baseline_error_rate(self) -> float:
        """The error rate of always answering with the largest training class."""
        return self._scores.baseline_error_rate

    @property
    def coverage(self) -> float:
        """The share of rows that got a prediction."""
        return self._scores.coverage

    @property
    def confusion(self) -> pd.DataFrame:
        """Counts, with a row for each actual class and a column for each predicted one."""
        return self._scores.confusion

    @property
    def per_class(self) -> pd.DataFrame:
        """A row a class: `n, precision, recall, f1`."""
        return self._scores.per_class

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each evaluated row: `actual`, then the columns of `Model.classify`."""
        return self._batch.predictions.copy(deep=False)

    @property
    def probabilities(self) -> pd.DataFrame:
        """A row for each evaluated row and a column for each class, from the row's own fold."""
        return self._batch.probabilities

    @property
    def auc(self) -> float:
        """The area under the ROC curve; of several classes, the mean of each against the rest."""
        return self._ranking.auc

    @property
    def average_precision(self) -> float:
        """That of the positive class; of more than two classes, the mean of all."""
        return self._ranking.average_precision

    @property
    def log_loss(self) -> float:
        """Minus the mean log of the probability that each row's own class got."""
        return self._ranking.log_loss

    @property
    def brier(self) -> float:
        """The mean squared error of the probabilities; of two classes, only one counts."""
        return self._ranking.brier

    @property
    def thresholds(self) -> pd.DataFrame:
        """Two classes: `threshold, n_flagged, precision, recall, error_rate`, highest first."""
        if len(classes := self._run.training.schema.classes) > 2:
            raise KnnframeError(
                f"Thresholds need two classes, and there are {len(classes):,}. Make a label that "
                "sets the class of interest against the rest."
            )
        return self._ranking.thresholds

    @property
    def importance(self) -> pd.DataFrame:
        """By feature, most important first: what shuffling it adds to the error and Brier score."""
        return self._run.importance.copy()

    @property
    def neighbors(self) -> pd.DataFrame:
        """The neighbours that made those predictions, as in `Model.neighbors`."""
        return self._neighbors.copy(deep=False)

    @cached_property
    def _neighbors(self) -> pd.DataFrame:
        require_room_for_neighbors(self._batch.n_neighbors)
        return self._batch.neighbors_of(self._batch.positions)

    @property
    def fold_choices(self) -> pd.DataFrame:
        """What the folds chose: `k, scale, metric, weights`, and `n_folds` that chose so."""
        return self._run.fold_choices

    @property
    def notices(self) -> list[str]:
        """All that the report has to say about the data and the score."""
        return list(self._run.findings.notices)

    def to_markdown(self) -> str:
        """The text of report.md."""
        return as_markdown(self._report.blocks())

    def write(
        self, folder: StrPath, format: str = "csv", html: bool = False, overwrite: bool = False
    ) -> None:
        """Write report.md, summary.json, the tables in `format` and, if `html`, report.html.

        An earlier report of the same rows and label is replaced whole, and one of other rows or
        another label is first moved to `earlier` in the folder. One that was edited, or is of
        another table, is refused. `overwrite` discards any of them. Other files are never touched.
        """
        options = ReportOptions(folder, format, html, overwrite, self._call)
        if kept := write_run(self._run, options).kept:
            notify(f"The earlier job's report is kept in {quoted(kept, 200)}.")

    def plot_confusion(self, ax: Axes | None = None) -> Axes:
        """Draw the confusion matrix as a heat map."""
        return self._plot("confusion", ax)

    def plot_error_by_k(self, ax: Axes | None = None) -> Axes:
        """Draw the error of a sample of the training rows against k."""
        return self._plot("error_by_k", ax)

    def plot_map(self, ax: Axes | None = None) -> Axes:
        """Draw the rows on a plane, mistakes marked; with two features, over decision regions."""
        return self._plot("map", ax)

    def plot_roc(self, ax: Axes | None = None) -> Axes:
        """Draw the share of a class that is found against the share of other rows flagged."""
        return self._plot("roc", ax)

    def plot_precision_recall(self, ax: Axes | None = None) -> Axes:
        """Draw precision against recall, as the threshold falls."""
        return self._plot("precision_recall", ax)

    def plot_calibration(self, ax: Axes | None = None) -> Axes:
        """Draw how often each level of probability came true."""
        return self._plot("calibration", ax)

    def plot_importance(self, ax: Axes | None = None) -> Axes:
        """Draw what shuffling each column adds to the error rate."""
        return self._plot("importance", ax)

    def _plot(self, name: str, ax: Axes | None) -> Axes:
        marks = Marks()
        if name == "map":
            marks.record(self._batch)
        if (figure := figures_of(self._run, marks).get(name)) is None:
            raise KnnframeError(_NO_PROBABILITIES)
        return drawn(figure, ax)

    @property
    def _call(self) -> str:
        """The call that repeats the run."""
        run = self._run
        given = {"label": run.training.schema.label, **run.split, **run.settings.changed()}
        spelled = (f"{key}={list(v) if isinstance(v, tuple) else v!r}" for key, v in given.items())
        frames = "train, test" if run.protocol is None else "train"
        return f"knnframe.evaluate({frames}, {', '.join(spelled)})"

    @property
    def _report(self) -> Report:
        return describe(self._run, Context(self._run.training, self._call))

    def __repr__(self) -> str:
        report = self._report
        head = filter(None, [report.guess, report.verdict, *report.details, report.settings])
        matrix = confusion.for_screen(self._scores, confusion.MOST_CLASSES_SHOWN)
        lines = [*head, *Terminal(_REPR_WIDTH).render(matrix), *report.other_notices()]
        return "\n".join(map(printable, lines))

    def _repr_html_(self) -> str:
        report = self._report
        matrix = confusion.with_totals(self._scores, "the evaluation's confusion table")
        return as_html([*report.opening(), Paragraph(report.settings), *matrix], "fragment.html")
