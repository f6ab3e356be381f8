"""The report of `tune`."""

from collections.abc import Iterator

import pandas as pd

from knnframe.classifier.tuning import Tuning
from knnframe.errors import counted
from knnframe.report import sections
from knnframe.report.document import Block, Figure, Heading, Report, Table, table
from knnframe.report.sections import Context
from knnframe.report.wording import SETTINGS, percent, settings_line
from knnframe.report.writing import Draft, ReportOptions, Written, write_report
lazy from knnframe.report.figures import draw_tuning

_MOST_SETTINGS = 20
_OPTIMISM = (
    "The best error rate is optimistic: it was picked on the rows that measured it. "
    "For a figure to quote, score new rows, or leave these settings to auto."
)


def write_tuning(tuning: Tuning, options: ReportOptions) -> Written:
    """Compare the settings, and write the report."""

    def work(draft: Draft) -> Report:
        draft.write("tuning", rates := tuning.compare())
        return _describe(rates, draft.context)

    return write_report("tune", tuning.training, options, ["tuning"], work)


def _describe(rates: pd.DataFrame, context: Context) -> Report:
    best = next(rates.itertuples(index=False))
    facts = {"label": context.training.schema.label, **best._asdict(), "is_optimistic": True}
    scores = [f"{title} {percent(rates[name].iloc[0])}" for name, title in _scores(rates).items()]
    return Report(
        title=context.title("Settings for"),
        verdict=f"Best of {counted(len(rates), 'setting')}: {settings_line(best)}, "
        f"with {' and '.join(scores)}.",
        details=[_OPTIMISM],
        guess=context.guess,
        notices=context.training.notices(),
        sections=lambda: _sections(rates, context),
        excerpts=lambda limits: [sections.first_of(_best(rates, limits.rows), len(rates))],
        facts=facts | {"n_settings": len(rates), "first_settings": rates},
    )


def _sections(rates: pd.DataFrame, context: Context) -> Iterator[Block]:
    yield Heading("Best first")
    yield Figure(lambda axes: draw_tuning(rates, axes))
    yield _best(rates, _MOST_SETTINGS)
    yield context.rest_of("tuning", len(rates) - _MOST_SETTINGS, "setting")
    yield from sections.data_blocks(context)
    yield from sections.closing(context)


def _best(rates: pd.DataFrame, most: int) -> Table:
    first = rates.iloc[:most]
    columns = {name: map(str, first[name]) for name in SETTINGS}
    scores = {title: map(percent, first[name]) for name, title in _scores(rates).items()}
    return table(columns | scores, {"k", *scores})


def _scores(rates: pd.DataFrame) -> dict[str, str]:
    """The columns of error rates, with their titles."""
    return {name: name.replace("_", " ") for name in rates if name.endswith("error_rate")}
