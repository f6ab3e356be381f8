"""The report of `audit`."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from knnframe.errors import counted
from knnframe.evaluation import Audit, views
from knnframe.evaluation.auditing import LEAST_SUPPORT, MOST_AGREEMENT
from knnframe.evaluation.findings import MOST_CASES
from knnframe.report import sections
from knnframe.report.document import Block, Heading, Paragraph, Report, Table
from knnframe.report.sections import Context
from knnframe.report.tables import with_first
from knnframe.report.wording import model_line, named, percent, shown
from knnframe.report.writing import Draft, ReportOptions, Written, write_report

_MOST_SUSPECTS = 30
_MOST_WITNESSES, _MOST_WITNESSES_ON_SCREEN = 5, 3


def write_audit(audit: Audit, options: ReportOptions) -> Written:
    """Carry out an audit, and write its suspects, their neighbours and the report."""

    def work(draft: Draft) -> Report:
        suspects = with_first(audit.suspects, "query_id", audit.ids)
        suspects["witnesses"] = pd.Series(audit.witnesses, dtype=object)
        draft.write("suspects", suspects)
        if draft.context.admits_neighbors(len(suspects) * audit.model.k, audit.model.k):
            draft.write("neighbors", audit.neighbors)
        return _describe(audit, suspects, draft.context)

    return write_report("audit", audit.training, options, ["suspects", "neighbors"], work)


def _describe(audit: Audit, suspects: pd.DataFrame, context: Context) -> Report:
    model, facts = audit.model, {"n_suspects": len(suspects), "first_suspects": suspects}

    def excerpt(most: int) -> list[Block]:
        listing = _listing(audit, context, most, _MOST_WITNESSES_ON_SCREEN)
        narrower = _listing(audit, context, most, 0)
        return sections.first_of(listing._replace(narrower=narrower), len(suspects))

    return Report(
        title=context.title("Auditing"),
        verdict=_verdict(len(suspects), len(audit.training)),
        remarks=[
            f"A row is suspect when its own label gets at most {MOST_AGREEMENT:.0%} of the vote of "
            f"its {model.k:,} nearest rows, and one other class more than {LEAST_SUPPORT:.0%}.",
            "Nothing was relabelled. A suspect may be wrong, or only unusual: check it at its "
            "source.",
        ],
        guess=context.guess,
        notices=[*audit.training.notices(), *audit.notices()],
        settings=model_line(model, audit.in_force),
        choice=model.choice,
        sections=lambda: _sections(audit, context),
        excerpts=lambda limits: [excerpt(limits.rows)],
        facts=sections.model_facts(model) | facts,
    )


def _verdict(n_suspects: int, n_rows: int) -> str:
    rows = counted(n_rows, "row")
    if n_suspects == 0:
        return f"None of the {rows} has a label that its neighbours contradict."
    return (
        f"{n_suspects:,} of {rows} ({percent(n_suspects / n_rows)}) "
        f"{'has a label that its' if n_suspects == 1 else 'have a label that their'} "
        "neighbours contradict."
    )


def _sections(audit: Audit, context: Context) -> Iterator[Block]:
    if n_suspects := len(audit.suspects):
        yield Heading("Suspects, worst first")
        yield Paragraph(
            "Agreement is the share of the vote for the row's own label. The witnesses are its "
            f"neighbours with the suggested label, nearest first. {context.naming}".strip()
        )
        yield _listing(audit, context, _MOST_SUSPECTS, _MOST_WITNESSES)
        yield context.rest_of("suspects", n_suspects - _MOST_SUSPECTS, "suspect")
        yield from _their_neighbors(audit, context)
    yield from sections.model_blocks(audit.model, audit.in_force, context)
    yield from sections.closing(context)


def _listing(audit: Audit, context: Context, most: int, most_witnesses: int) -> Table:
    first = audit.suspects.iloc[:most]
    columns = {
        "labelled": [*map(shown, first["actual"])],
        "suggested": [*map(shown, first["suggested"])],
        "agreement": [*map(percent, first["agreement"])],
    }
    if most_witnesses:
        columns["witnesses"] = [_some(ids, most_witnesses) for ids in audit.witnesses[:most]]
    return context.row_table(audit.ids[:most], columns, {"agreement"})


def _some(ids: Sequence[Any], most: int) -> str:
    return ", ".join(map(shown, ids[:most])) + f" and {len(ids) - most:,} more" * (len(ids) > most)


def _their_neighbors(audit: Audit, context: Context) -> Iterator[Block]:
    k, first = audit.model.k, audit.suspects.iloc[:MOST_CASES]
    yield Heading("Their neighbours")
    if len(audit.suspects) > len(first):
        place = context.place_of("neighbors")
        yield Paragraph(f"These are the first {len(first)}; the others are in {place}.")
    columns = views.telling_columns(audit.model, sections.MOST_VALUES)
    for at, (name, row) in enumerate(zip(audit.ids, first.itertuples(), strict=False)):
        labels = f"labelled {named(row.actual)}, suggested {named(row.suggested)}"
        yield context.row_heading(name, labels)
        neighbors = audit.neighbors.iloc[at * k : (at + 1) * k]
        values = views.values_of(audit.training, neighbors.iloc[:1], columns, "query")
        own = dict(zip(columns, values[0], strict=True)) if values else {}
        yield from sections.neighbor_blocks(neighbors, own, audit.model.ties, context)
