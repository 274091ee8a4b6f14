"""The `evalrs` command."""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from evalrs.errors import EvalRSError
from evalrs.io.hints import spelling_flags
from evalrs.io.wording import escape_unprintable
from evalrs.version import __version__

# Each is the Typer `app` of evalrs/cli/NAME.py, imported only when it runs, so that --help is quick.
COMMANDS = {
    "init": "Write a starter project for the challenge.",
    "inspect": "Show how your data is read, and train nothing.",
    "experiment": "Find which of several models is best, with a table and a report.",
    "evaluate": "Evaluate a baseline or your own model.",
    "queries": "Write a fold as files, for a model in another language.",
    "score": "Score saved lists against a truth file.",
    "estimate": "Estimate what a policy would earn, from a log with propensities.",
    "explore": "Randomise saved lists, and write each row's propensity.",
    "compare": "Compare saved results, user by user.",
    "report": "Write an HTML report of saved results.",
    "check": "Gate a release on floors and regressions.",
    "history": "Show each test over time, from a folder of saved results.",
    "tests": "List the tests that can be asked for by name.",
    "run": "Run an unmodified 2022 repository.",
    "upload": "Send a saved result to the leaderboard.",
    "verify": "Re-run an entry and say whether its score is plausible.",
    "board": "Host a leaderboard.",
    "task": "Score the other kinds of challenge.",
}


class LazyCommands(TyperGroup):
    """The group of commands, which imports a command only when it is used so that start-up stays fast."""

    listing = False

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.listing = True
        super().format_help(ctx, formatter)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        if self.listing:
            return TyperGroup(name=cmd_name, help=COMMANDS[cmd_name])
        command = typer.main.get_command(import_module(f"evalrs.cli.{cmd_name}").app)
        command.name = cmd_name
        return command


app = typer.Typer(
    cls=LazyCommands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"evalrs {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    """How good is a recommender, really? Accuracy, fairness and behaviour, each with its uncertainty."""


class _Terminated(BaseException):
    """The process was told to stop. It is not `SystemExit`, which we catch where a user's code calls `sys.exit`."""


@contextmanager
def _tidy_on_sigterm() -> Iterator[None]:
    """Unwind first, so that temporary folders and children go, and then die of the signal as usual."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM):
        yield  # the signal is someone else's
        return
    ours = os.getpid()

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if os.getpid() == ours:  # and not a forked worker
            raise _Terminated
        signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except _Terminated:
        signal.raise_signal(signal.SIGTERM)
        sys.exit(128 + signal.SIGTERM)  # the first process of a container outlives the signal
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def main(arguments: Sequence[str] | None = None) -> None:
    escape_unprintable()
    try:
        with _tidy_on_sigterm(), spelling_flags():
            app(args=arguments, prog_name="evalrs")
    except EvalRSError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
