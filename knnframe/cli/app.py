"""The program: its parser, its exit codes and its messages."""

import gc
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import click

from knnframe.cli.commands import COMMANDS, Command
from knnframe.cli.flags import Flag
from knnframe.cli.invocation import Invocation
from knnframe.errors import KnnframeError, printable, speaks_in_flags
from knnframe.version import __version__
lazy from knnframe.cli.session import Session, check_loading, terminal

BAD_DATA, BAD_USAGE, INTERRUPTED = 1, 2, 130


def _command(name: str, command: Command) -> click.Command:
    def perform(inputs: Sequence[str], **typed: Any) -> None:
        if len(inputs) < command.least_inputs:
            raise click.UsageError(f"Missing argument: give {command.usage}.")
        with _refusing(BAD_USAGE):
            invocation = Invocation.of(name, inputs, command.flags, typed)
            check_loading(invocation)
        with _refusing(BAD_DATA), Session(invocation) as session:
            command.perform(session)

    argument = click.Argument(["inputs"], nargs=-1, required=True, metavar=command.usage)
    return click.Command(
        name,
        callback=perform,
        params=[argument, *map(_option, command.flags)],
        help=f"{command.purpose}\n\n{command.inputs}",
        short_help=command.purpose,
    )


def _option(flag: Flag) -> click.Option:
    return click.Option(
        [flag.spelling + f"/--no-{flag.spelling[2:]}" * flag.has_opposite],
        is_flag=True if flag.metavar is None else None,
        metavar=flag.metavar,
        multiple=flag.is_repeatable,
        **{"required": True} if flag.is_required else {"default": None},
        help=flag.help if flag.default is None else f"{flag.help} Default: {flag.default}.",
    )


@click.group(
    commands=[_command(name, command) for name, command in COMMANDS.items()],
    context_settings={"help_option_names": ["--help", "-h"]},
)
@click.version_option(__version__, message="knnframe %(version)s", help="Show the version.")
def _program() -> None:
    """Exact, fast, explainable k-nearest-neighbour classification.

    Start with: knnframe classify TABLE
    """


@contextmanager
def _refusing(code: int) -> Iterator[None]:
    """End with one message where the cause lies outside knnframe."""
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except (KnnframeError, MemoryError, OSError) as error:
        message = f"Error: {_message(error)}"
        # A reader gets it wrapped, and a log on one line.
        lines = terminal().wrapped(message) if sys.stderr.isatty() else [printable(message)]
        print(*lines, sep="\n", file=sys.stderr)
        sys.exit(code)


def _message(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return (
            "There is not enough memory for this job. Free some, or use fewer rows or columns. "
            "Rows given to --query are read in batches and take little."
        )
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command in this process, and give its exit code."""
    try:
        with speaks_in_flags.set(True):
            # On Windows, click would expand wildcards in every argument, and not only in paths.
            _program.main(arguments, "knnframe", windows_expand_args=False)
    except SystemExit as ending:
        return int(ending.code or 0)


def main() -> NoReturn:
    """Run the process's command."""
    # An exception, unlike the default, clears away a half-written report.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, Path(os.devnull).open("r+"))  # noqa: SIM115
    code = run()
    gc.freeze()  # all is written and closed, and a last search for cycles would take 0.25 s
    sys.exit(code)
