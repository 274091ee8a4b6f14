"""Numbers and the challenge's slices, in the words of a page."""

import math
import re
from collections.abc import Sequence

from evalrs.suites.challenge import ACTIVITY_EDGES, ARTIST_EDGES, TRACK_EDGES, K

NO_VALUE = "–"

# Test -> what it slices by, and the lower edges that name its bins of plays.
_SLICINGS: dict[str, tuple[str, Sequence[int]]] = {
    "MRED_COUNTRY": ("country", ()),
    "MRED_USER_ACTIVITY": ("user activity", ACTIVITY_EDGES),
    "MRED_TRACK_POPULARITY": ("item popularity", TRACK_EDGES),
    "MRED_ARTIST_POPULARITY": ("artist popularity", ARTIST_EDGES),
    "MRED_GENDER": ("gender", ()),
}
_NAMED_SLICING = re.compile(r"(?:\w+\((.{1,500}?)(?::[-+./\deq]+)?\)|PopularityGini)(?:@(\d+))?")


def number(value: float | None, *, signed: bool = False) -> str:
    """Three significant digits, or the whole part if that is longer."""
    if value is None or not math.isfinite(value):
        return NO_VALUE
    if value == 0:
        return "0"
    size = math.floor(math.log10(abs(value)))
    shape = f",.{_short_of(1, value, max(0, 2 - size))}f" if -6 <= size < 9 else ".2e"
    return format(value, f"{'+' if signed else ''}{shape}").replace("-", "−")


def percent(share: float | None) -> str:
    if share is None:
        return NO_VALUE
    if 0 < share < 0.01:
        return f"{100 * share:.{1 - math.floor(math.log10(max(100 * share, 1e-6)))}f}%"
    return f"{share:.{_short_of(100, 100 * share, 1)}%}"


def points(difference: float | None) -> str:
    """A difference of two shares, in percentage points."""
    return number(None if difference is None else 100 * difference, signed=True)


def p_text(p_value: float | None) -> str:
    if p_value is None:
        return ""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(words: Sequence[str], most: int = 8) -> str:
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def slicing_title(test: str) -> str:
    if test in _SLICINGS:
        return _SLICINGS[test][0]
    parts = _NAMED_SLICING.fullmatch(test)
    if not parts:
        return test
    return (parts[1] or "popularity quintile") + (
        f" at k = {parts[2]}" if parts[2] not in (None, str(K)) else ""
    )


def slice_title(test: str, name: str) -> str:
    if test == "MRED_COUNTRY" and name == "NaN":
        return "not given"
    edges = _SLICINGS[test][1] if test in _SLICINGS else ()
    for place, edge in enumerate(edges):
        if name == str(edge):
            if place == len(edges) - 1:
                return f"{edge:,}+ plays"
            return f"{edge:,}–{edges[place + 1] - 1:,} plays" if place else f"under {edges[1]:,} plays"
    return name


def _short_of(whole: int, value: float, places: int) -> int:
    """Enough decimal places that nearly all does not read as all."""
    while value < whole <= round(value, places) and places < 7:
        places += 1
    return places
