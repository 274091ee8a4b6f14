"""Tables with a column for each item, whose numbers could pass for rows of ids."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.errors import InputError
from evalrs.ingest.lists.forms import matrix_hint
from evalrs.ingest.lists.list_cells import are_printed_lists, names_one_item, undivided
from evalrs.ingest.lists.list_schema import ListSchema
from evalrs.ingest.lists.parts import LIST_NAMES, TRUTH
from evalrs.ingest.lists.text_lists import entries_of
from evalrs.io.numbers import to_numbers
from evalrs.io.roles import name_key
from evalrs.io.table import FIRST_ROWS, Batch, Cells, first_rows, is_list, matches
from evalrs.lists.comparable_ids import joined, read_ids
from evalrs.lists.outcomes import PAD, owners_of

_CELLS_TO_LOOK_AT = 50_000
_BINARY = r"(?i)[01](?:\.0*)?|true|false"


def some_ids(schema: ListSchema) -> pa.Array:
    """Return values of the first rows that are item ids beyond doubt."""
    with suppress(InputError):
        if top := _top(schema):
            if schema.item is None:
                return joined([read_ids(top[name], missing_ok=True) for name in schema.places]).drop_null()
            if _plainly_lists(top[schema.item], schema):
                return read_ids(entries_of(top[schema.item])[1], missing_ok=True).drop_null()
            top = first_rows(schema.table, [schema.item], _CELLS_TO_LOOK_AT) or top
            ids = read_ids(top[schema.item], missing_ok=True).drop_null()
            sure = schema.numbers or names_one_item(schema.item) or pa.types.is_integer(ids.type)
            return ids if sure else undivided(ids)
    return pa.array([], pa.int64())


def check_truth(schema: ListSchema, targets: pa.Array) -> None:
    """Stop at a matrix of relevance. `targets` are all the ids that were read from it."""
    if schema.numbers or (grid := _grid(schema)) is None:
        return
    repeating = _share_of_rows(_repeats(grid))
    if _are_binary(targets) and np.isin([0, 1], grid).all():
        if grid.shape[1] > 2 and repeating > 0.5:
            raise _refusal(schema, "only 0 and 1")
        _doubt(schema, "only 0 and 1")
    elif schema.other_ids and (repeating > 0.5 or _share_of_rows(_inner_gaps(grid)) > 0.5):
        _weigh(schema, grid, schema.other_ids())
        if schema.places and _share_of_rows(_repeats(_without_last_run(grid)) | _inner_gaps(grid)) > 0.5:
            _doubt(schema, "repeats or gaps")
    if (
        "matrix" not in schema.seen.warnings
        and _share_of_rows((grid[:, 1:] == 0) & (grid[:, :-1] == 0)) > 0.1
    ):
        raise schema.refusal(
            f"its rows repeat 0, which would be a target. Pad rows with -1. {matrix_hint(schema)}"
        )


def check_lists(schema: ListSchema, targets: pa.Array) -> None:
    """Stop at a matrix of scores."""
    targets = targets[:_CELLS_TO_LOOK_AT]
    width = len(schema.places) or FIRST_ROWS * 10
    if not schema.numbers and _have_columns(targets, schema, width) and (grid := _grid(schema)) is not None:
        _weigh(schema, grid, targets)


def may_be_scores(codes: np.ndarray, n_items: int, depth: int) -> bool:
    """Whether lists, cut at `depth`, have a place for each item, and yet are no ranking of the items."""
    width = codes.shape[1]
    if width < max(4, min(0.9 * n_items, depth)):
        return False
    top = codes[: max(20, _CELLS_TO_LOOK_AT // width)]
    grid = np.where(top == PAD, np.nan, top)
    return _share_of_rows(_repeats(_without_last_run(grid))) > 0.5 or bool((top >= n_items).mean() > 0.5)


def _weigh(schema: ListSchema, grid: np.ndarray, ids: pa.Array) -> None:
    """A matrix has a column for each of the other table's `ids`, and few of them among its values.

    It also repeats itself, as lists do only in their padding.
    """
    width = grid.shape[1]
    if not _have_columns(ids, schema, width):
        return
    values = grid[~np.isnan(grid)]
    if not pa.types.is_integer(ids.type):
        raise _refusal(schema, "numbers, under the names of items")
    if (values != np.rint(values)).any():
        raise _refusal(schema, "fractions")
    gaps = _inner_gaps(grid)
    wanted = ids.unique().to_numpy()
    repeating = _share_of_rows(_repeats(grid) | gaps)
    beyond_padding = _share_of_rows(_repeats(_without_last_run(grid)) | gaps)
    sparse = set(values) == {0, 1} or (values == 0).mean() > 0.6
    unlike_ids = np.isin(wanted, values).mean() < 0.5 or (sparse and wanted.max() > 1)
    large_enough = schema.places and width > 3 and len(grid) > 1
    if large_enough and unlike_ids and repeating > 0.8 and beyond_padding > 0.4:
        raise _refusal(schema, "the same few numbers again and again")
    if width > 2 and (repeating > 0.5 or (values > width).mean() > 0.5):
        _doubt(schema, "what may be a number for each item")


def _have_columns(ids: pa.Array, schema: ListSchema, width: int) -> bool:
    """Whether nearly all of `ids` could stand for columns, by number or by name."""
    if not len(ids):
        return False
    if pa.types.is_integer(ids.type):
        return bool((ids.to_numpy() <= width).mean() > 0.9)
    return bool(pc.mean(pc.is_in(ids, pa.array(schema.places, ids.type))).as_py() > 0.9)


def _top(schema: ListSchema) -> Batch | None:
    names = schema.places or [str(schema.item)]
    return first_rows(schema.table, names, min(FIRST_ROWS, max(20, _CELLS_TO_LOOK_AT // len(names))))


def _plainly_lists(cells: Cells, schema: ListSchema) -> bool:
    if is_list(cells.values.type) or schema.parallel:
        return True
    if not cells.are_text or schema.numbers:
        return False
    decided = schema.table.decided.get((cells.name, "holds lists"))
    return bool(decided or name_key(cells.name) in LIST_NAMES or are_printed_lists(cells))


def _grid(schema: ListSchema) -> np.ndarray | None:
    """The first rows, if they are lists of numbers; with NaN for padding."""
    with suppress(InputError):
        if (top := _top(schema)) is None:
            return None
        if schema.item is None:
            grid = np.column_stack([to_numbers(top[name], missing_ok=True) for name in schema.places])
        elif _plainly_lists(top[schema.item], schema):
            starts, entries = entries_of(top[schema.item])
            owners = owners_of(starts[: max(2, np.searchsorted(starts, _CELLS_TO_LOOK_AT))])
            if not len(owners):
                return None
            places = np.arange(len(owners)) - starts[owners]
            grid = np.full((owners[-1] + 1, places.max() + 1), np.nan)
            grid[owners, places] = to_numbers(entries, missing_ok=True)[: len(owners)]
        else:
            return None
        return np.where(grid == -1, np.nan, grid) if grid.shape[1] > 1 else None
    return None


def _are_binary(ids: pa.Array) -> bool:
    return all(matches(some.cast(pa.string()), _BINARY).all() for some in (ids[:100], ids))


def _repeats(grid: np.ndarray) -> np.ndarray:
    return np.diff(np.sort(grid, axis=1), axis=1) == 0


def _inner_gaps(grid: np.ndarray) -> np.ndarray:
    return np.isnan(grid[:, :-1]) & ~np.isnan(grid[:, 1:])


def _without_last_run(grid: np.ndarray) -> np.ndarray:
    """Rows may be padded with 0, or with their last item."""
    in_run = np.logical_and.accumulate((grid == grid[:, -1:])[:, ::-1], axis=1)[:, ::-1]
    return np.where(np.column_stack([np.zeros(len(grid), bool), in_run[:, :-1]]), np.nan, grid)


def _share_of_rows(marks: np.ndarray) -> float:
    return float(marks.any(axis=1).mean())


def _hint(schema: ListSchema) -> str:
    number = "relevance" if schema.side == TRUTH else "score"
    if schema.places:
        return matrix_hint(schema)
    return f"If they are rows of a matrix, give lists of ids as items, and these beside them as {number}."


def _refusal(schema: ListSchema, what: str) -> InputError:
    return InputError(f"{schema.table}: its rows hold {what}, so they are no lists of ids. {_hint(schema)}")


def _doubt(schema: ListSchema, what: str) -> None:
    """A wide truth has no reason to repeat itself. Lists do, in their padding or where a model is poor."""
    if schema.side == TRUTH and schema.places and len(schema.places) > 2:
        raise _refusal(schema, what)
    schema.warn("matrix", f"its rows are read as lists of ids, but hold {what}. {_hint(schema)}")
