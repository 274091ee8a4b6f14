"""Lists of grades, scores or ranks beside a list of items."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.errors import InputError
from evalrs.ingest.lists.list_schema import ListSchema
from evalrs.ingest.lists.parts import LIST_NAMES
from evalrs.ingest.lists.text_lists import entries_of
from evalrs.io.flags import to_grades
from evalrs.io.hints import column_option
from evalrs.io.numbers import are_numbers, to_numbers
from evalrs.io.roles import name_key, plain_name
from evalrs.io.table import Batch, Cells, is_list, to_mask
from evalrs.lists.blocks import RaggedBlock, RowBlock, order_within
from evalrs.lists.comparable_ids import PADDING_ID, like, taken, tie_order
from evalrs.lists.outcomes import owners_of
from evalrs.notes import info

# Lists go by more names than columns of numbers do: plurals, and the `rating` of Spark's ALS.
LIST_ROLES = {
    "rank": re.compile(r"(item|rec)?(rank|position)s?"),
    "score": re.compile(
        r"(item|rec|model|pred|predicted)?(score|logit|confidence|proba?|(probabilit|similarit)(y|ie))s?"
        r"|(pred|predicted)?ratings?|preds?"
    ),
    "relevance": re.compile(r"(item|true)?(relevance|rel|gain|grade|label|(relevance)?score)s?"),
}
# These may as well be what users gave, or where the items were shown before.
DOUBTFUL_ORDER = re.compile(r"ratings?|(item)?positions?|pos|ranking")
_LOWEST_FIRST = re.compile(r"rank|pos|dist")
_IDS = re.compile(r"(.*_)?ids?|items|candidates")


def parallel_columns(top: Batch, item: str, others: Sequence[str]) -> tuple[str, ...]:
    """Return those of `others` that hold a number for each item of a list, in most of the first rows."""
    items = top[item]
    found = []
    listed = is_list(items.values.type) or name_key(item) in LIST_NAMES
    for name in others if listed or items.are_text else ():
        if name not in top.arrays:
            continue
        cells = top[name]
        if is_list(cells.values.type) or (cells.are_text and (listed or _starts_lists(cells))):
            with suppress(InputError):  # no lists of numbers
                starts, numbers = _number_lists(cells)
                fit = np.diff(starts) == np.diff(entries_of(items)[0])
                if 2 * fit.sum() >= len(fit) and not np.isnan(numbers).all():
                    found.append(name)
    return tuple(found)


def _starts_lists(cells: Cells) -> bool:
    return bool(
        pc.any(pc.match_substring_regex(cells.values, r"[\d\]][ ,;|\]]")).as_py()
    ) and not are_numbers(cells)


def graded(lists: RaggedBlock, cells: Cells, schema: ListSchema) -> RowBlock:
    """A truth's lists without their padding. A cell has a grade for each item, or else one for them all."""
    real = ~_is_padding(lists.items)
    if cells.name in schema.parallel or is_list(cells.values.type):
        starts, entries = entries_of(cells)
        cells.refuse(
            np.diff(starts) != lists.lengths,
            ", which is not one grade for each item. Make the two lists match.",
        )
        grades = (
            to_grades(entries, missing_ok=True, blank_is_no=schema.blank_is_no) if len(real) else np.empty(0)
        )
        entries.refuse(np.isnan(grades) & real, " for an item, but must be a number. Fill it in.")
    else:
        grades = np.repeat(to_grades(cells, blank_is_no=schema.blank_is_no), lists.lengths)
    starts = np.searchsorted(np.flatnonzero(real), lists.starts)
    return RowBlock(lists.users, starts, lists.items.filter(pa.array(real)), (grades[real],))


def ordered_by(lists: RaggedBlock, cells: Cells, role: str, schema: ListSchema) -> RaggedBlock:
    """Return the lists in the order of their ranks or scores. Tied items are ordered by id, as in a long table."""
    starts, numbers = _number_lists(cells)
    problem = f", which is not one number for each item. Correct it, or pass {column_option(role, None)}."
    cells.refuse(np.diff(starts) != lists.lengths, problem)
    keys = numbers
    if role == "score":
        keys = -numbers
        lists = replace(lists, scores=numbers.copy())
    with_last = np.ones(len(keys) + 1, dtype=bool)  # whether an item and the one before are of one list
    with_last[lists.starts] = False
    if not (with_last[1:-1] & ~(keys[1:] > keys[:-1])).any():
        return lists
    owners = owners_of(lists.starts)
    padding = _is_padding(lists.items)
    cells.refuse(np.bincount(owners, np.isnan(keys) & ~padding, len(lists.users)) > 0, problem)
    keys = np.where(padding, 0, keys)
    order = order_within(lists.starts, [padding, keys] if padding.any() else [keys])
    sorted_keys = keys[order]
    if (sorted_keys != keys).any() or (padding[order] != padding).any():
        first = "highest" if role == "score" else "lowest"
        schema.warn(
            "reordered_lists",
            f"lists are put in the order of {cells.name!r}, the {first} first. To keep the order of their items, "
            f"pass {column_option(role, None)}.",
        )
    with_last[1:-1] &= (sorted_keys[1:] == sorted_keys[:-1]) & ~padding[order][1:]
    tied = np.flatnonzero(with_last[:-1] | with_last[1:])
    if len(tied):
        ids = tie_order(lists.items.take(order[tied]), trec=schema.ties_as_trec)
        order[tied] = order[tied][np.lexsort((ids, np.cumsum(~with_last[tied])))]
        schema.table.note(
            info(
                "list_ties", f"{schema.table.short_name}: items that tie in {cells.name!r} are ordered by id."
            )
        )
    scores = None if lists.scores is None else lists.scores[order]
    return RaggedBlock(lists.users, lists.starts, taken(lists.items, order), scores)


def are_fractions(ranks: np.ndarray) -> np.ndarray:
    """Tied items may share a rank such as 1.5, but no rank is 0.9."""
    halves = ranks * 2
    return ((np.rint(halves) != halves) | (halves == 1)) & ~np.isnan(ranks)


def may_be_scores(cells: Cells) -> bool:
    """Return whether lists of numbers that are called ranks hold fractions, or do not count from the top."""
    numbers = _number_lists(cells)[1]
    return bool(are_fractions(numbers).any() or not 0 <= np.nanmin(numbers) <= 1)


def contradict_their_order(scores: np.ndarray) -> bool:
    """Return whether scores, a row for each list, rise anywhere or mostly tie."""
    with np.errstate(invalid="ignore"):
        return _rise_or_tie(np.diff(scores).ravel())


def _rise_or_tie(steps: np.ndarray) -> bool:
    """Where most tie, the list is in the order in which it was written, and not in one that a model chose."""
    steps = steps[~np.isnan(steps)]
    return bool((steps > 0).any() or 2 * (steps == 0).sum() > len(steps))


def refuse_other_orders(schema: ListSchema, top: Batch) -> None:
    """Refuse unused numbers that would put the first lists in another order, or are fractions called ranks."""
    for name in schema.parallel:
        if not _IDS.fullmatch(plain_name(name)) and _disagrees(top[name]):
            raise schema.refusal(
                f"the numbers in {name!r} disagree with the order of the lists, or tie. To put their highest first, pass "
                f"{column_option('score', name)}; their lowest, {column_option('rank', name)}. To keep the lists' own "
                f"order, pass {column_option('score', None)}."
            )


def _disagrees(cells: Cells) -> bool:
    starts, numbers = _number_lists(cells)
    if LIST_ROLES["rank"].fullmatch(name_key(cells.name)) and are_fractions(numbers).any():
        return True
    steps = np.diff(numbers)[np.diff(owners_of(starts)) == 0]
    return _rise_or_tie(-steps if _LOWEST_FIRST.search(name_key(cells.name)) else steps)


def _number_lists(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    starts, entries = entries_of(cells)
    return starts, to_numbers(entries, missing_ok=True, infinite_ok=True) if starts[-1] else np.empty(0)


def _is_padding(items: pa.Array) -> np.ndarray:
    return ~to_mask(pc.not_equal(items, like(PADDING_ID, items)[0]))
