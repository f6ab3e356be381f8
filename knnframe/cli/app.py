"""The commands, their exit codes, and the process around them."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from knnframe.allocator import reuse_memory, share_memory
from knnframe.cli import flags
from knnframe.cli.flags import Flag, Request
from knnframe.errors import KnnframeError, speaks_in_flags
from knnframe.version import __version__

BAD_DATA, BAD_USAGE, INTERRUPTED = 1, 2, 130

_SHARED = [*flags.LOADING, *flags.OUTPUT]
COMMANDS = {
    "classify": (
        "Score a labelled table, or classify new rows, and write a report.",
        [flags.LABEL, *flags.QUERIES, *flags.SETTINGS, *flags.SPLITS, flags.SCHEDULER, *_SHARED],
    ),
    "tune": (
        "Compare values of k, scales, metrics and weights, best first.",
        [flags.LABEL, *flags.TUNING, *_SHARED],
    ),
    "audit": (
        "List the rows whose label their neighbours contradict.",
        [flags.LABEL, *flags.SETTINGS, *_SHARED],
    ),
}
_INPUTS = (
    "INPUT is a labelled table, or - for standard input. Several files, or a folder of them, "
    "are a class each."
)
_HELP = {"help_option_names": ["--help", "-h"]}

# Plain help keeps square brackets as text, and spares the import of rich.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"knnframe {__version__}")
        raise typer.Exit


@app.callback()
def _knnframe(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Exact, fast, explainable k-nearest-neighbour classification.

    Start with: knnframe classify TABLE
    """


class _AsTyped(TyperCommand):
    """Takes a complete command's values as the parser found them.

    Each `Flag` checks its own text. Typer would first import pydantic, to confirm that it is text.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        typed: Any = self.make_parser(ctx).parse_args(list(args))[0]
        wants_help = typed.keys() - {parameter.name for parameter in self.params}
        if wants_help or not (isinstance(typed["inputs"], tuple) and typed["inputs"]):
            return super().parse_args(ctx, args)
        ctx.params.update(typed)
        return []


def _add_command(name: str, purpose: str, taken: Sequence[Flag]) -> None:
    def command(inputs: list[str], **typed: Any) -> None:
        with _refusing(BAD_USAGE):
            request = Request.of(name, inputs, taken, typed)
        with _refusing(BAD_DATA):
            jobs = _import_jobs()
            with _refusing(BAD_USAGE):
                jobs.check_loading(request)
            jobs.perform(name, request)

    argument = typer.Argument(metavar="INPUT", hidden=True)
    inputs = Parameter("inputs", Parameter.KEYWORD_ONLY, default=argument, annotation=list[str])
    command.__signature__ = Signature([inputs, *map(_parameter, taken)])  # type: ignore[attr-defined]
    texts: dict[str, Any] = {"help": f"{purpose}\n\n{_INPUTS}", "short_help": purpose}
    app.command(name, cls=_AsTyped, context_settings=_HELP, **texts)(command)


def _parameter(flag: Flag) -> Parameter:
    kind: Any = bool if flag.metavar is None else list[str] if flag.is_repeatable else str
    spelling = flag.spelling + f"/--no-{flag.name}" * flag.has_opposite
    default = False if kind is bool and not flag.has_opposite else None
    meaning = flag.help if flag.default is None else f"{flag.help} Default: {flag.default}."
    info = typer.Option(default, spelling, metavar=flag.metavar, help=meaning, show_default=False)
    return Parameter(flag.name, Parameter.KEYWORD_ONLY, default=info, annotation=kind)


for _name, (_purpose, _taken) in COMMANDS.items():
    _add_command(_name, _purpose, _taken)


def _import_jobs() -> Any:
    """Import pandas and the library. What imports make is never garbage, so it is set aside."""
    from knnframe.cli import jobs

    if not gc.isenabled():
        gc.freeze()
        gc.enable()
    return jobs


@contextmanager
def _refusing(code: int) -> Iterator[None]:
    """End with one message where the cause lies outside knnframe."""
    try:
        yield
    except (KnnframeError, MemoryError, OSError) as error:
        from knnframe.cli.terminal import complain

        complain(_message(error))
        raise typer.Exit(code) from None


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
    first = next(iter(sys.argv[1:] if arguments is None else arguments), None)
    # Before a command, the program's own absent --help would have typer import pydantic too.
    settings = {"help_option_names": []} if first in COMMANDS else _HELP
    before = speaks_in_flags.set(True)
    try:
        app(arguments, prog_name="knnframe", **settings)
    except SystemExit as ending:
        return int(ending.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        speaks_in_flags.reset(before)
    return 0


def _tune_process() -> None:
    """Make the process-wide choices that a library must leave to its host."""
    # Arrow's own allocator clears huge pages for each thread, and shares none with NumPy.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # OpenBLAS's idle threads would spin on a core for much of the imports.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    reuse_memory()
    share_memory()
    gc.disable()  # until the imports are done


def main() -> NoReturn:
    """Run the process's command, and end the process."""
    # An exception, unlike the default, clears away a half-written report.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, Path(os.devnull).open("r+"))  # noqa: SIM115
    _tune_process()
    code = run()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # All is written and closed. Taking pandas apart would add a tenth to a small job's time.
    os._exit(code)
