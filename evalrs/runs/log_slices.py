"""Which columns of a log can slice an estimate.

A slice must be settled before the items are chosen. A column that follows from the item or from the reward picks
other rows under each policy, so that their values could not be compared.
"""

from collections.abc import Sequence

import numpy as np

from evalrs.errors import InputError
from evalrs.ingest.dates import dates_and_ids
from evalrs.ingest.logged.log import Log
from evalrs.io.roles import name_key, names_an_outcome
from evalrs.io.wording import listed
from evalrs.metrics.labels import Labels
from evalrs.notes import Note, info
from evalrs.results.slice_attributes import BLANK, MAX_VALUES, OTHER, label

POSITION = "position"
_ENOUGH_ROWS = 10  # of a slice or an item, to show that a column follows from it
_CHANCE = 1e-6


def slice_labels(log: Log, by: Sequence[str] | None) -> tuple[dict[str, Labels], list[Note]]:
    """Return each row's slice in the columns `by`, or in all that can slice, with notes on the others."""
    known = [*([POSITION] if log.n_places > 1 else []), *log.other_columns]
    found = {}
    left_out: dict[str, list[str]] = {}
    for name in known if by is None else [_named(name, known, log) for name in by]:
        if name == POSITION:
            found[name] = _positions(log)
            continue
        column = log.column(name)
        if by is None and dates_and_ids(column.to_frame()):
            continue
        labels = label(column)
        if labels is None or labels.starts is not None:
            why = "it has several values in a cell"
        elif len(labels.names) < 2 or set(labels.names) <= {OTHER, BLANK}:
            why = "it makes no groups"
        else:
            why = _why_not_context(log, name, labels)
        if labels is not None and not why:
            found[name] = labels
        elif by is not None:
            raise InputError(
                f"{log.table} cannot be sliced by {name!r}, since {why}. Name a column of the user or the request."
            )
        else:
            left_out.setdefault(why, []).append(repr(name))
    notes = [
        info("no_slices", f"There are no slices by {listed(names, conjunction='or')}, since {why}.")
        for why, names in left_out.items()
    ]
    return found, notes


def _named(name: str, known: Sequence[str], log: Log) -> str:
    for column in known:
        if name_key(column) == name_key(name):
            return column
    choices = f"It can be sliced by {listed(known, 12)}" if known else "Add that column to the log"
    raise InputError(f"{log.table} has no column {name!r} to slice by. {choices}.")


def _positions(log: Log) -> Labels:
    """The positions far down share a slice."""
    places = log.logged_places[: MAX_VALUES + 1]
    names = [str(place + log.first_position) for place in places]
    if len(log.logged_places) > len(places):
        names[-1] += " and below"
    codes = np.minimum(np.searchsorted(places, np.arange(log.n_places)), len(places) - 1)
    return Labels(codes.astype(np.int8)[log.places], tuple(names))


def _why_not_context(log: Log, name: str, labels: Labels) -> str:
    if names_an_outcome(name) or _follows_the_reward(log, labels):
        return "it follows from the reward"
    if len(log) >= _ENOUGH_ROWS * len(log.items.ids) and _is_function_of(log.items.codes, labels):
        return "it follows from the item"
    if "impression" in log.keys and not _is_function_of(log.keys["impression"].codes, labels):
        return "it varies within an impression"
    return ""


def _follows_the_reward(log: Log, labels: Labels) -> bool:
    """Return whether all rows of a slice have a reward, beyond any chance, as with the time spent after a click."""
    is_rewarded = log.rewards != 0
    rows = np.bincount(labels.codes)
    rewarded = np.bincount(labels.codes[is_rewarded], minlength=len(rows))
    return bool(((rewarded == rows) & (is_rewarded.mean() ** rows < _CHANCE)).any())


def _is_function_of(codes: np.ndarray, labels: Labels) -> bool:
    one_label = np.empty(int(codes.max()) + 1, dtype=labels.codes.dtype)
    one_label[codes] = labels.codes
    return bool((one_label[codes] == labels.codes).all())
