"""A table's rows, a block at a time."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.errors import InputError
from evalrs.ingest.lists.aligned_columns import graded, ordered_by
from evalrs.ingest.lists.list_cells import holds_lists
from evalrs.ingest.lists.list_schema import ListSchema
from evalrs.ingest.lists.parts import BEIR, TRUTH
from evalrs.ingest.lists.ranks import refuse_fractions
from evalrs.ingest.lists.text_lists import entries_of
from evalrs.io import typed
from evalrs.io.flags import to_grades
from evalrs.io.numbers import to_numbers
from evalrs.io.table import Batch, Cells, as_text, derived, is_text, to_mask
from evalrs.lists.blocks import ColumnBlock, ListBlock, MatrixBlock, RaggedBlock, RowBlock, as_ragged
from evalrs.lists.comparable_ids import are_equal, joined, like, read_ids
from evalrs.lists.outcomes import owners_of

BLOCK_CELLS = 1 << 19


def read_blocks(schema: ListSchema, depth: int | None = None) -> Iterator[ListBlock | RowBlock]:
    """Yield the file in blocks: of rows for a long table, and otherwise of lists. Wide lists are cut at `depth`."""
    if schema.part.convention != BEIR:
        return _blocks(schema, depth)
    blocks = map(_without_the_query, _blocks(schema, None))
    return (block for block in blocks if len(block.users))


def _without_the_query(block: ListBlock | RowBlock) -> RaggedBlock | RowBlock:
    """BEIR drops a document whose id is the query's, since some of its queries are in the corpus."""
    rows = block if isinstance(block, RowBlock) else as_ragged(block)
    queries = like(rows.users, rows.items).take(owners_of(rows.starts))
    kept = np.flatnonzero(~are_equal(queries, rows.items))
    starts = np.searchsorted(kept, rows.starts)
    if isinstance(rows, RaggedBlock):
        return RaggedBlock(rows.users, starts, rows.items.take(kept))
    users = rows.users.filter(pa.array(np.diff(starts) > 0))
    return RowBlock(
        users, np.unique(starts), rows.items.take(kept), tuple(column[kept] for column in rows.numbers)
    )


def _blocks(schema: ListSchema, depth: int | None) -> Iterator[ListBlock | RowBlock]:
    """Yield the blocks of one file, by the reader that suits its form."""
    if schema.item is None:
        yield from _wide(schema, schema.places[:depth])
        return
    tags = ["tag"] if schema.trec and "score" in schema.numbers else []
    labels = schema.run_labels if schema.is_long and set(schema.numbers) == {"score"} else []
    for batch in batches(schema, [schema.user, schema.item, *schema.numbers.values(), *tags, *labels]):
        if tags:
            _one_run(batch["tag"])
        for name in labels + tags:
            values = batch[name].values
            some = as_text(values.take(_runs(values)[:-1])).unique()[:2]
            schema.seen.labels.update((name, value) for value in some.to_pylist())
        if not holds_lists(batch[schema.item], schema):
            long = schema.numbers or schema.side == TRUTH
            yield _long_block(batch, schema) if long else _single(batch, schema.user, schema.item)
        elif schema.is_long and schema.side != TRUTH:
            name = next(iter(schema.numbers.values()))
            raise batch[schema.item].error(
                0, f", a whole list. Lists are read in their order: remove {name!r}."
            )
        else:
            yield _listed(batch, schema)


def read_alike(schemas: Sequence[ListSchema], depth: int | None) -> Iterator[ListBlock | RowBlock]:
    """The blocks of several files, which must be of one form."""
    for schema in schemas:
        for block in read_blocks(schema, depth):
            if schema.form != schemas[0].form:
                raise other_form(schema.table, schema.form, schemas[0].table, schemas[0].form)
            yield block


def _wide(schema: ListSchema, places: tuple[str, ...]) -> Iterator[ListBlock]:
    """Yield the blocks of a table with a column for each rank."""
    step = max(1, BLOCK_CELLS // len(places))
    done = 0
    matrix = integer_matrix(schema, places)
    for batch in batches(schema, [schema.user] if matrix is not None else [schema.user, *places]):
        users = read_ids(batch[schema.user])
        if matrix is not None:
            for start in range(0, len(users), 4 * step):
                some = users.slice(start, 4 * step)
                yield MatrixBlock(some, matrix.iloc[done + start : done + start + len(some)].to_numpy())
            done += len(users)
            continue
        columns = [read_ids(batch[name], missing_ok=True) for name in places]
        for start in range(0, len(users), step):
            yield ColumnBlock(users.slice(start, step), joined([ids.slice(start, step) for ids in columns]))


def _long_block(batch: Batch, schema: ListSchema) -> RowBlock:
    """Convert a batch of a long table to a block of rows."""
    cells = batch[schema.user]
    starts = _runs(cells.values)
    users = read_ids(derived(cells, cells.values.take(starts[:-1]), lambda run: int(starts[run])))
    items = read_ids(batch[str(schema.item)], missing_ok=schema.side != TRUTH)
    blank = to_mask(items.is_null()) if items.null_count else None
    numbers = []
    for role, name in schema.numbers.items():
        spare = role == "score" and "rank" in schema.numbers  # it only settles tied ranks
        if role == "relevance":
            numbers.append(to_grades(batch[name], blank_is_no=schema.blank_is_no))
            continue
        values = to_numbers(batch[name], missing_ok=spare or blank is not None, infinite_ok=role == "score")
        if role == "rank" and not pa.types.is_integer(batch.arrays[name].type):
            refuse_fractions(values, schema)
        values = -values if role == "score" else values
        if spare:
            values[np.isnan(values)] = np.inf
        elif blank is not None:
            batch[name].refuse(
                np.isnan(values) & ~blank, ", but must be a number. Fill it in, or delete the row."
            )
            values = np.where(np.isnan(values), np.inf, values)
        numbers.append(values)
    return RowBlock(users, starts, items, tuple(numbers))


def _runs(values: pa.Array) -> np.ndarray:
    """Where each run of equal values starts, and the last ends."""
    if values.null_count or not (
        pa.types.is_integer(values.type) or is_text(values.type) or values.type == pa.float64()
    ):
        return np.arange(len(values) + 1)
    changes = pc.indices_nonzero(pc.not_equal(values[1:], values[:-1])) if len(values) > 1 else []
    return np.concatenate([[0], np.asarray(changes, dtype=np.int64) + 1, [len(values)]])


def _one_run(tags: Cells) -> None:
    starts = _runs(tags.values)[:-1]
    tags = derived(tags, tags.values.take(starts), lambda run: int(starts[run]))
    text = tags.text().fill_null("")
    first = tags.table.decided.setdefault((tags.name, "run"), text[0].as_py())
    tags.refuse(
        pc.not_equal(text, first), f", but the run above is {first!r}. Give each run a file of its own."
    )


def _single(batch: Batch, user: str, item: str) -> RaggedBlock:
    return RaggedBlock(
        read_ids(batch[user]), np.arange(len(batch) + 1), read_ids(batch[item], missing_ok=True)
    )


def _listed(batch: Batch, schema: ListSchema) -> RaggedBlock | RowBlock:
    starts, entries = entries_of(batch[str(schema.item)], ordered=schema.side != TRUTH)
    lists = RaggedBlock(read_ids(batch[schema.user]), starts, read_ids(entries, missing_ok=True))
    for role, name in schema.numbers.items():
        if role == "relevance":
            return graded(lists, batch[name], schema)
        if schema.part.is_ranked:
            lists = ordered_by(lists, batch[name], role, schema)
    return lists


class SeveralRows(InputError):
    """A user has two lists."""

    user: object


def several_rows(where: object, user: object, noun: str = "user") -> SeveralRows:
    error = SeveralRows(
        f"{where}: {noun} {user!r} has several rows, and nothing to order them by. Give each {noun} one row, or "
        f"name the columns {noun}_id, item_id and rank (or score)."
    )
    error.user = user
    return error


def other_form(where: object, form: str, first: object, first_form: str) -> InputError:
    return InputError(f"{where} has {form}, but {first} has {first_form}. Save all the files one way.")


def batches(schema: ListSchema, names: Sequence[str]) -> Iterator[Batch]:
    """The table's batches, whose rows are counted."""
    schema.seen.rows = 0
    for batch in _batches(schema, names):
        schema.seen.rows += len(batch)
        yield batch


def _batches(schema: ListSchema, names: Sequence[str]) -> Iterator[Batch]:
    """Yield the table's batches, with nothing copied if each column holds plain numbers or Arrow's strings."""
    table = schema.table
    frame = schema.frame
    columns = {} if frame is None else {name: _uncopied(_column(schema, frame, name)) for name in names}
    if frame is None or any(column is None for column in columns.values()):
        yield from table.batches(names)
        return
    step = max(1, typed.BATCH_CELLS // max(5, len(names)))  # more rows would outgrow the processor's cache
    for start in range(0, len(frame), step):
        arrays = {name: _cut(column, start, step) for name, column in columns.items()}
        yield Batch(table, arrays, partial(_place, str(table), start))


def integer_matrix(schema: ListSchema, places: tuple[str, ...]) -> pd.DataFrame | None:
    """The places of a frame, if they are plain integers side by side, which need no check."""
    if (frame := schema.frame) is None:
        return None
    names = schema.table.names[-frame.shape[1] :]
    first = names.index(places[0]) if places[0] in names else 0
    if tuple(names[first : first + len(places)]) != places:
        return None
    kinds = set(frame.dtypes.iloc[first : first + len(places)])
    if not all(isinstance(kind, np.dtype) and kind.kind in "iu" and kind != np.uint64 for kind in kinds):
        return None
    if not all(kind.isnative for kind in kinds):
        return None
    return frame if len(places) == len(names) else frame.iloc[:, first : first + len(places)]


def _place(name: str, start: int, row: int) -> str:
    return f"{name}, row {start + row + 1}"


def _column(schema: ListSchema, frame: pd.DataFrame, name: str) -> pd.Series | pd.Index | None:
    place = schema.table.names.index(name) - (len(schema.table.names) - frame.shape[1])
    if place >= 0:
        return frame.iloc[:, place]
    return frame.index if frame.index.nlevels == 1 else None


def _uncopied(column: pd.Series | pd.Index | None) -> np.ndarray | pa.ChunkedArray | None:
    if column is None:
        return None
    if isinstance(column.dtype, np.dtype):
        plain = column.dtype.isnative and (column.dtype.kind == "i" or column.dtype in ("f4", "f8"))
        return column.to_numpy() if plain else None
    if getattr(column.dtype, "storage", None) != "pyarrow":
        return None
    text = column.array.__arrow_array__()
    return text if is_text(text.type) else None


def _cut(column: np.ndarray | pa.ChunkedArray, start: int, length: int) -> pa.Array:
    if isinstance(column, np.ndarray):
        return pa.array(column[start : start + length])
    chunks = column.slice(start, length).chunks
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
