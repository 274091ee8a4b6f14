"""Oddities in a model's lists. They are counted and reported, never refused."""

from collections.abc import Mapping

import numpy as np

from evalrs.data.candidates import Candidates
from evalrs.data.tables import gather
from evalrs.io.wording import plural
from evalrs.lists.outcomes import PAD, owners_of
from evalrs.lists.truth import Truth
from evalrs.notes import INFO, WARNING, Note

_MESSAGES = {
    "missing_users": "{count:,} test {rows} got no list; each is a miss.",
    "surplus_users": "{count:,} lists are for {rows} {who} were not asked for; they are ignored.",
    "no_candidates": "{count:,} test cases have no candidates; each is a miss.",
    "outside_targets": "{count:,} targets are not among their candidates; each is a miss.",
    "outside_picks": (
        "{count:,} recommendations are not among their candidates; "
        "they were dropped before the lists were cut."
    ),
    "short_lists": "{count:,} lists have fewer than {depth} recommendations.",
    "repeats": "{count:,} recommendations repeat an earlier recommendation; only the first can be a hit.",
    "heard_items": "{count:,} recommendations are in the user's own train rows.",
    "unknown_items": "{count:,} recommendations are not in the catalogue.",
    "zero_padded_lists": "{count:,} lists end in a run of 0, which is a real item here and is scored. Pad with -1.",
    "unordered_columns": "The columns are not in the order of their numbers. Recommendations are ranked left to right.",
    "score_columns": "Columns of scores beside the recommendations are not used.",
    "fractional_ranks": "The ranks are fractions, and the lowest is put first. If they are scores, name them score.",
    "reordered_lists": "Lists are put in the order of the scores or ranks beside them, which is not their own.",
    "unused_numbers": "Lists keep their own order, not that of the numbers beside them. To go by those, name them score.",
    "tied_ranks": "Several items of a list have one rank. If the rows are of several models, return only one's.",
    "tied_targets": (
        "{count:,} targets have the same score as another item of their list. AUC counts a tie as a half; "
        "the other metrics keep the list's order, in which tied items go by id."
    ),
    "matrix": "The rows are read as item ids, but may be a score for each item. If so, return the best items' ids.",
    "unfit_numbers": "Scores or ranks that are not one for each item of a list are not used.",
    "unsplit_cells": "Cells that may hold several ids are read as one id each. If they are lists, name them items.",
}
# These leave the numbers as the model's author meant them. Each of the others may be a slip.
HARMLESS = ("surplus_users", "score_columns", "reordered_lists", "outside_picks")


def describe_faults(counts: Mapping[str, int], depth: int = 100, row: str = "user") -> list[Note]:
    """Return a note for each fault that was counted, with the fault's name as its code."""
    words = {"rows": plural(row), "who": "who" if row == "user" else "that", "depth": depth}
    return [
        Note(message.format(count=counts[name], **words), name, INFO if name in HARMLESS else WARNING)
        for name, message in _MESSAGES.items()
        if counts.get(name)
    ]


def count_list_faults(lists: np.ndarray, *, depth: int, zero_code: int) -> dict[str, int]:
    """Count the faults of each kind in the lists. `zero_code` is the code of the item with id 0, or negative when there
    is none.
    """
    ordered = np.sort(lists, axis=1)
    zero_padded = (lists[:, -2:] == zero_code).sum(axis=1) == 2
    return {
        "short_lists": int(((lists[:, :depth] != PAD).sum(axis=1) < depth).sum()),
        "repeats": int(((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != PAD)).sum()),
        "zero_padded_lists": int(zero_padded.sum()) if zero_code >= 0 else 0,
    }


def count_candidate_faults(
    lists: np.ndarray, truth: Truth, candidates: Candidates, *, depth: int, missing: int
) -> dict[str, int]:
    """A list that has all of a few candidates is not short, and nor is one of the `missing`."""
    lengths = candidates.lengths
    of_target = candidates[owners_of(truth.starts)]
    outside = ~of_target.hold(truth.items[:, None])[:, 0] & (of_target.lengths > 0)
    short = (lists[:, :depth] != PAD).sum(axis=1) < np.minimum(lengths, depth)
    return {
        "no_candidates": int((lengths == 0).sum()),
        "outside_targets": int(outside.sum()),
        "short_lists": max(0, int(short.sum()) - missing),
    }


def count_seen(lists: np.ndarray, users: np.ndarray, train_users: np.ndarray, train_items: np.ndarray) -> int:
    """Recommendations that stand in their user's train rows. `users` holds the user code of each list."""
    if not len(train_items):
        return 0
    span = int(max(lists.max(), train_items.max())) + 2
    picked = np.zeros(span, dtype=bool)
    picked[lists] = True  # padding marks the spare last place
    rows = np.flatnonzero(gather(picked, train_items))
    if not len(rows):
        return 0
    seen = np.sort(train_users[rows].astype(np.int64) * span + train_items[rows])
    # With both sides in order, the search walks through memory once.
    recommended = (users.astype(np.int64)[:, None] * span + np.sort(lists, axis=1)).ravel()
    if 2 * len(seen) < len(recommended) and (users[1:] > users[:-1]).all():  # look for the few among the many
        seen = seen[np.append(True, seen[1:] != seen[:-1])]
        return int(
            (np.searchsorted(recommended, seen, side="right") - np.searchsorted(recommended, seen)).sum()
        )
    return int((seen.take(np.searchsorted(seen, recommended), mode="clip") == recommended).sum())
