"""The progress of a run: a bar in a terminal, and now and then a line in a log or a notebook."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from evalrs.io.wording import count, printable, say

SECONDS_BETWEEN_LINES = 30

_advance: ContextVar[Callable[[int], None]] = ContextVar("advance", default=lambda queries: None)


def query_counter() -> Callable[[int], None]:
    """Return the function that `predict` calls, from any thread, with each number of queries that it has answered."""
    return _advance.get()


class RunProgress:
    """Counts trained folds. This one shows nothing, for a quiet run and for workers."""

    @staticmethod
    def of(total: int, *, verbose: bool) -> "RunProgress":
        if not verbose or not total:
            return RunProgress()
        return _Bar(total) if sys.stderr.isatty() else _Lines(total)

    def __enter__(self) -> "RunProgress":
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def step(self, text: str) -> None:
        """Show what is being done now."""

    @contextmanager
    def predicting(self, text: str, n_queries: int) -> Iterator[Callable[[int], None]]:
        """Yield the function that is told how many queries have been answered in all."""
        yield lambda answered: None

    def finished(self, left: int) -> None:
        """Count a fold. How many are `left` changes, since a model that does not vary is trained only twice."""

    def interrupt(self) -> None:
        """Clear the line for a message."""


class _Lines(RunProgress):
    """Progress as occasional lines, for a log or a notebook."""

    def __init__(self, total: int) -> None:
        self._done = 0
        self._total = total
        self._began = self._last_line = time.monotonic()

    def step(self, text: str) -> None:
        now = time.monotonic()
        if now - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = now
            done = f"{self._done:,} of {count(self._total, 'fold')} done after {now - self._began:.0f} s"
            say(f"{done}. {text}".rstrip())

    @contextmanager
    def predicting(self, text: str, n_queries: int) -> Iterator[Callable[[int], None]]:
        self.step(text)
        yield lambda answered: self.step(f"{text}, {answered:,} of {n_queries:,}")

    def finished(self, left: int) -> None:
        self._done += 1
        self._total = self._done + left
        self.step("")


class _Bar(RunProgress):
    """Progress as a bar, for a terminal."""

    def __init__(self, total: int) -> None:
        from rich import progress
        from rich.console import Console

        self._done = 0
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(bar_width=24),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=4,
            redirect_stdout=sys.stdout.isatty(),  # what a model prints then goes above the bar
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("Making the folds", total=total)

    def __enter__(self) -> "RunProgress":
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.stop()

    def step(self, text: str) -> None:
        self._update(description=printable(text), refresh=True)

    @contextmanager
    def predicting(self, text: str, n_queries: int) -> Iterator[Callable[[int], None]]:
        def show(answered: int) -> None:
            share = min(answered / n_queries, 1)
            description = f"{printable(text)}, {min(answered, n_queries):,} of {n_queries:,}"
            self._update(description=description, completed=self._done + 0.5 + 0.45 * share)

        self._update(completed=self._done + 0.5)
        self.step(text)
        yield show

    def finished(self, left: int) -> None:
        self._done += 1
        self._update(
            completed=self._done, total=self._done + left, description=f"{count(left, 'fold')} to go"
        )

    def interrupt(self) -> None:
        print("\r\x1b[2K", end="", file=sys.stderr)

    def _update(self, **fields: Any) -> None:
        self._bar.update(self._task, **fields)


@contextmanager
def counting_queries(show: Callable[[int], None], answered: int) -> Iterator[None]:
    """Count progress during one call of `predict`, before which `answered` queries were done."""
    counts = [answered]

    def advance(queries: int) -> None:
        counts.append(queries)  # atomic, unlike +=
        show(sum(counts))

    token = _advance.set(advance)
    try:
        yield
    finally:
        _advance.reset(token)
