"""Folds, scores and the label audit: everything that a report says is computed here."""

from knnframe.evaluation.auditing import Audit
from knnframe.evaluation.batch import Batch
from knnframe.evaluation.findings import Case, Findings
from knnframe.evaluation.run import Run
from knnframe.evaluation.scores import Scores

__all__ = ["Audit", "Batch", "Case", "Findings", "Run", "Scores"]
