"""A run as `evaluate` makes it: on labelled rows alone, and answered at once."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from knnframe.errors import KnnframeError, counted, notify, quoted
from knnframe.evaluation.run import Run
from knnframe.features import Levels, Training, as_frame
from knnframe.features.frames import require_column, snapshot
from knnframe.settings import Settings


def scored(kind: type[Run], training: Training, settings: Settings, test: Any, **split: Any) -> Run:
    """Score `test`, or else the training rows, and say what was odd about them."""
    tests = None if test is None else [_labelled(test, training.schema.label)]
    run = kind(training, settings, tests, **split).keep()
    # Labels that match nothing are refused, which makes a notice about them needless.
    _ = run.scores
    for notice in run.query_notices():
        notify(notice)
    return run


def _labelled(test: Any, label: Hashable) -> pd.DataFrame:
    frame = snapshot(as_frame(test))
    is_labelled = Levels.of(frame[require_column(frame, label, "the test table")])[1] >= 0
    if not is_labelled.any():
        raise KnnframeError(
            f"No row of the test table has a {quoted(label)}, so there is nothing to score. "
            "Use Model.predict for rows without a label."
        )
    if is_labelled.all():
        return frame
    notify(
        f"Set aside {counted(int((~is_labelled).sum()), 'test row')} with an empty {quoted(label)}."
    )
    return frame[is_labelled]
