"""Neighbours -> votes: the automatic choices, the vote, explanations and the public model.

finder.py         finds a query's nearest rows; it needs no label
vote.py           counts the votes; it needs only neighbours and labels
choosing.py       settles what was left to `auto`, by the trials of `trials.py`
fitted.py         the three together, on arrays
answers.py        the votes on some queries, and what can be asked about them
batches.py        queries as one table, or as a stream of tables
calls.py          each method of the model, from encoded queries to a table of `tables.py`
model.py          the public model: frames in, frames out
model_file.py     its file, made of `stored_rows.py` and `stored_values.py`
adding.py         more rows under the same distance
novelty.py        how unlike the training rows a query is
similar.py        neighbours without a label
"""

from knnframe.classifier.model import Model

__all__ = ["Model"]
