"""Folds, scores and the label audit: everything that a report says is computed here."""

from knnframe.evaluation.auditing import Audit, audit
from knnframe.evaluation.batch import Batch
from knnframe.evaluation.findings import Case, Findings
from knnframe.evaluation.run import Run, with_found_id
from knnframe.evaluation.scores import Scores
from knnframe.evaluation.scoring import scored

__all__ = [
    "Audit",
    "Batch",
    "Case",
    "Findings",
    "Run",
    "Scores",
    "audit",
    "scored",
    "with_found_id",
]
