"""Neighbours -> votes: the automatic choices, the vote, explanations and the public model.

finder.py         finds a query's nearest rows; it needs no label
vote.py           counts the votes; it needs only neighbours and labels
choosing.py       settles what was left to `auto`, by the trials of `trials.py`
fitted.py         the three together, on arrays
answers.py        the votes on some queries, and what can be asked about them
calls.py          each method of the model, from encoded queries to a table of `tables.py`
model.py          the public model: frames in, frames out
"""

from knnframe.classifier.model import Model

__all__ = ["Model"]
