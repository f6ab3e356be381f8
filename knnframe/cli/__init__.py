"""The command line: flags in, public calls, one screen out.

app.py         the program: parsing, exit codes and messages
commands.py    each command: its flags and what it does
one_file.py    fit, predict and neighbors, which write one file and no report
session.py     what the commands share: reading, notices, the report's place and its summary
flags.py       every flag, defined once
invocation.py  a command's checked arguments, and the line that repeats it
values.py      a flag's text as the library's value
progress.py    the progress bar

Pandas and the library are imported lazily, so that --help is quick.
"""

from knnframe.cli.app import main, run

__all__ = ["main", "run"]
