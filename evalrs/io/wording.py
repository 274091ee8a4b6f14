"""Numbers, and users' text, as every table, page and terminal shows them."""

import datetime
import io
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

NO_VALUE = "-"
# Invisible, but part of a word in Persian and in Indic scripts, and of emoji for families and for regions' flags.
JOINERS = re.compile("[\u200c\u200d\U000e0020-\U000e007f]")


def number(value: float | None, decimals: int = 5, *, signed: bool = False) -> str:
    """Format a number with `decimals` places under 10, one fewer for each further digit, and at least two significant
    digits.
    """
    if value is None or not math.isfinite(value):
        return NO_VALUE
    sign = "+" if signed else ""
    size = math.floor(math.log10(abs(value))) if value else 0
    if not -6 < size < 9:
        return f"{value:{sign}.1e}"
    places = max(decimals - max(size, 0), 1 - size, 0)
    return f"{value + 0.0:{sign}.{_short_of(1, value, places)}f}"


def typeset(value: float | None, decimals: int = 5, *, signed: bool = False) -> str:
    """Format a number for a page, which has a real minus sign."""
    text = number(value, decimals, signed=signed)
    return "–" if text == NO_VALUE else text.replace("-", "−")


def percent(share: float | None) -> str:
    if share is None:
        return typeset(None)
    if 0 < share < 0.01:
        return f"{100 * share:.{1 - math.floor(math.log10(max(100 * share, 1e-6)))}f}%"
    return f"{share:.{_short_of(100, 100 * share, 1)}%}"


def lift_text(lift: float | None) -> str:
    """Return a relative change, such as "+6.2%"."""
    if lift is None or not math.isfinite(lift):
        return ""
    return f"{lift + 0.0:+.1%}" if abs(lift) < 1 else f"{lift:+.0%}"


def typeset_lift(lift: float | None) -> str:
    """Format a lift for a page, which has a real minus sign."""
    return lift_text(lift).replace("-", "−")


def time_text(seconds: float) -> str:
    """A date and a time, unless the number cannot be one."""
    if not 1e8 < seconds < 1e11:
        return f"{seconds:.15g}"
    return f"{datetime.datetime.fromtimestamp(float(seconds), datetime.timezone.utc):%Y-%m-%d %H:%M:%S}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun if n == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return f"{noun[:-1]}ies" if noun.endswith(("ry", "ty")) else f"{noun}s"


def about(text: str, noun: str) -> str:
    """One of our own sentences about users, for sessions, items or queries."""
    return re.sub(r"\buser(s?)\b", lambda found: plural(noun) if found[1] else noun, text)


def listed(words: Sequence[str], most: int = 8, *, conjunction: str = "and") -> str:
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return f" {conjunction} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def spans(places: Sequence[int]) -> str:
    """[1, 2, 3, 7] as "1–3, 7"."""
    runs: list[list[int]] = []
    for place in places:
        if runs and place == runs[-1][1] + 1:
            runs[-1][1] = place
        else:
            runs.append([place, place])
    return ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in runs)


def printable(text: str) -> str:
    """Return one line, without the characters that steer a terminal or that a database or XML refuses."""
    return "".join(
        character if character.isprintable() or JOINERS.match(character) else " " for character in text
    )


def excerpt(text: str, *, limit: int = 2000) -> str:
    """The start of a stranger's text, as printable lines."""
    return "\n".join(map(printable, text[:limit].split("\n"))) + ("…" if len(text) > limit else "")


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text[:1] in ("\t", "\r") else text


def _short_of(whole: int, value: float, places: int) -> int:
    while value < whole <= round(value, places) and places < 7:
        places += 1
    return places


def say(message: str) -> None:
    """One line on standard error, in one piece, since workers share the stream."""
    print(f"{printable(message)}\n", end="", file=sys.stderr, flush=True)


def show(text: object) -> None:
    """Print to standard output. A reader that has left, as `head` does, must not stop the saving that follows."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say_warnings(warnings: Iterable[str]) -> None:
    """Print warnings to standard error, for a command whose standard output is data. Call it before the data is
    printed.
    """
    for text in warnings:
        say(f"Warning: {text}")


@contextmanager
def byte_progress(label: str, total: int | None, *, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show a bar, and yield the function that moves it on by a number of bytes."""
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task(label, total=total, completed=done)
        yield lambda count: bar.advance(task, count)


def escape_unprintable() -> None:
    """Make standard output print what its encoding lacks as an escape, as stderr does, and not raise."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        sys.stdout.reconfigure(errors="backslashreplace")


def without_passwords(text: str) -> str:
    """Drop the user and the password from each URL in `text`."""
    return re.sub(r"(?<=://)[^/]*@", "", text)
