"""The lists of several models or folds, saved as if they were one run's.

Scoring only says whom to suspect. A few of those users are then read again, with all their columns.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from evalrs.errors import InputError
from evalrs.ingest.lists.forms import infer_list_schema
from evalrs.ingest.lists.list_cells import holds_lists
from evalrs.ingest.lists.list_schema import ListSchema
from evalrs.ingest.lists.parts import ListSource
from evalrs.ingest.lists.rank_accumulator import RankAccumulator
from evalrs.ingest.lists.rows import batches
from evalrs.io.flags import few_values
from evalrs.io.hints import column_option
from evalrs.io.numbers import to_numbers
from evalrs.io.roles import run_role
from evalrs.io.source import Source
from evalrs.io.table import as_text, derived, first_rows
from evalrs.io.wording import listed
from evalrs.lists.comparable_ids import read_ids

_SUSPECTS = 200
_ROWS_TO_LOOK_AT = 5000
_MAX_RUNS = 20
_USER = " user"
_ITEM = " item"
_RANK = " rank"
_SCORE = " score"
_FILE = " file"  # no column starts so
_OURS = [_USER, _ITEM, _RANK, _SCORE]


def check_one_run(
    parts: Sequence[ListSource], first: ListSchema, accumulator: RankAccumulator, where: str
) -> None:
    """Refuse a long table in which some column tells a user's lists apart."""
    if not first.is_long or (len(parts) == 1 and (first.trec or not first.unused)):
        return
    if first.part.columns.get("model", "") is None:
        return
    _refuse_a_column_of_runs(parts, first, accumulator, where)
    if "rank" not in first.numbers:
        _refuse_a_file_for_each_run(parts, accumulator, where)


def _refuse_a_column_of_runs(
    parts: Sequence[ListSource], first: ListSchema, accumulator: RankAccumulator, where: str
) -> None:
    """Refuse lists that have a column which tells several models or folds apart."""
    ranked = "rank" in first.numbers
    suspects = accumulator.anomalies["repeats"] | (accumulator.anomalies["ties"] & ranked)
    if not (ranked or suspects.any()) and (
        _has_several_labels(parts, accumulator) or _may_be_even(first, accumulator)
    ):
        suspects = accumulator.scattered if accumulator.scattered.any() else ~accumulator.missing
    users = np.flatnonzero(suspects)
    users = users[:: len(users) // _SUSPECTS + 1]
    if not len(users):
        return
    numbers = sorted({*accumulator.shard_of[users].tolist(), *accumulator.to_read_again})
    rows = _rows_of(
        users, (infer_list_schema(parts[number]) for number in numbers), accumulator
    ).drop_duplicates()
    own = [name for name in _OURS if name in rows]
    columns = [name for name in rows if name not in own and _divides(rows, name, own)]
    sure, possible = (_by_ranks if ranked else _by_scores)(rows, columns)
    sure = ["run"] if first.trec and "run" in columns else sure  # a tag names nothing else
    if sure:
        raise _refusal(where, rows, sure, accumulator)
    if possible:
        raise InputError(
            f"{where}: the rows of one {accumulator.truth.noun} differ in {_named(possible[:1])}. "
            "If that tells models or "
            f"folds apart, score each on its own. If the rows are one list, pass {column_option('model', None)}."
        )


def _refuse_a_file_for_each_run(
    parts: Sequence[ListSource], accumulator: RankAccumulator, where: str
) -> None:
    """The files of one table differ only in their numbers. Those such as als.csv and bpr.csv share no user."""
    files = [parts[number].content for number in sorted(accumulator.to_read_again)]
    names = {
        re.sub(r"\d+", "", file.file_name): file.short_name
        for file in files
        if isinstance(file, Source) and not file.is_part
    }
    if len(names) > 1:
        raise InputError(
            f"{where}: a {accumulator.truth.noun} has scored rows in several "
            f"files, such as {listed(list(names.values()), 4)}. "
            f"Score each model on its own. If the rows are one list, pass {column_option('model', None)}."
        )


def name_the_run(parts: Sequence[ListSource], accumulator: RankAccumulator, user: object, where: str) -> None:
    """Where `user` has two whole lists, refuse by the column that tells them apart, if one does."""
    schemas = [infer_list_schema(part) for part in parts]
    rows = _rows_of(accumulator.truth.positions(pa.array([user])), schemas, accumulator)
    columns = [name for name in rows if name != _FILE and rows[name].nunique() > 1]
    found = list(filter(run_role, columns))
    # A row with one item may just lack its rank, and differ from the next in its title.
    if not found and (schemas[0].places or _lists(schemas[0])):
        found = [name for name in columns if rows[name].is_unique and not name.startswith("column ")][:1]
    if found:
        raise _refusal(where, rows, found, accumulator)


def _lists(schema: ListSchema) -> bool:
    top = first_rows(schema.table, [str(schema.item)])
    return top is not None and holds_lists(top[str(schema.item)], schema)


def _has_several_labels(parts: Sequence[ListSource], accumulator: RankAccumulator) -> bool:
    labels = {label for shard in accumulator.shards.values() for label in shard.seen.labels}
    labels |= {label for part in parts for label in part.partitions.items() if run_role(label[0])}
    return any(count > 1 for count in Counter(name for name, _ in labels).values())


def _may_be_even(schema: ListSchema, accumulator: RankAccumulator) -> bool:
    """Whether the first rows give cause to read again, for a run's label of an unknown name."""
    top = first_rows(schema.table, [schema.user, *schema.unused], _ROWS_TO_LOOK_AT) if schema.unused else None
    names = [name for name in schema.unused if top and len(few_values(top[name])) <= _MAX_RUNS]
    if top is None or not names or accumulator.scattered.any():
        return bool(names)
    rows = pd.DataFrame({name: as_text(top[name].values).to_pandas() for name in [schema.user, *names]})
    rows = rows.rename(columns={schema.user: _USER}).fillna("")
    whole = rows[rows[_USER] != rows[_USER].iloc[-1]]  # the last user's rows may go on
    return any(_is_even(whole if len(whole) else rows, name) for name in names)


def _is_even(rows: pd.DataFrame, name: str) -> bool:
    """Whether nearly every user has a list of one length under each of the column's values."""
    if (values := rows[name].nunique()) < 2:
        return False
    sizes = rows.groupby([_USER, name]).size().groupby(level=_USER)
    return bool(((sizes.size() == values) & (sizes.min() == sizes.max()) & (sizes.min() > 1)).mean() >= 0.9)


def _share_tied(rows: pd.DataFrame, number: str) -> float:
    """The share of users with two items of one rank or score. One item's rows, as from a join, are no tie."""
    tied = rows.drop_duplicates([_USER, number, _ITEM]).duplicated([_USER, number])
    return float(tied.groupby(rows[_USER]).any().mean())


def _rows_of(users: np.ndarray, schemas: Iterable[ListSchema], accumulator: RankAccumulator) -> pd.DataFrame:
    """Read all the rows of some users."""
    frames = []
    for schema in schemas:
        spare = {"run": "tag"} if schema.trec else {name: name for name in schema.unused}
        numbers = {f" {role}": name for role, name in schema.numbers.items()} if schema.is_long else {}
        texts = {_ITEM: str(schema.item), **spare} if schema.is_long else spare
        labels = {**schema.part.partitions, _FILE: schema.table.name}
        for batch in batches(schema, [schema.user, *texts.values(), *numbers.values()]):
            positions = accumulator.truth.positions(read_ids(batch[schema.user]))
            kept = np.flatnonzero(np.isin(positions, users))
            if not len(kept):
                continue
            found = {_USER: positions[kept], **labels}
            for key, name in texts.items():
                found[key] = as_text(batch[name].values.take(kept)).to_pylist()
            for key, name in numbers.items():
                cells = derived(batch[name], batch[name].values.take(kept), int)
                found[key] = to_numbers(cells, missing_ok=True, infinite_ok=True)
            frames.append(pd.DataFrame(found))
    rows = pd.concat(frames, ignore_index=True)
    rows = rows[[*(name for name in rows if name != _FILE), _FILE]]
    return rows.fillna({name: "" for name in rows if name not in (_USER, _RANK, _SCORE)})


def _divides(rows: pd.DataFrame, name: str, own: list[str]) -> bool:
    """Whether the column parts some user's rows into lists that are not copies of one another."""
    if not run_role(name) and name != _FILE and rows[name].nunique() > len(rows) / 2:
        return False  # a title, say
    lists = rows.groupby(_USER)[name].transform("nunique")
    return bool((rows.groupby(own, dropna=False)[name].transform("nunique") < lists).any())


def _by_ranks(rows: pd.DataFrame, columns: list[str]) -> tuple[list[str], list[str]]:
    """Each run's list starts at the top, as the genres among tied items do not."""
    if not (tied := _share_tied(rows, _RANK)):
        return [], []
    top = rows.groupby(_USER)[_RANK].min().clip(lower=1)
    telling = [
        name
        for name in columns
        if rows.groupby([_USER, name])[_RANK].min().le(top, level=_USER).mean() >= 0.9
    ]
    if named := list(filter(run_role, telling)):
        return named, []
    for names in [*([name] for name in telling), telling] if telling and tied > 0.5 else ():
        keys = [_USER, *names]
        if not rows.duplicated([*keys, _RANK]).any() and rows.groupby(keys).size().mean() >= 2:
            return names, []
    return [], telling


def _by_scores(rows: pd.DataFrame, columns: list[str]) -> tuple[list[str], list[str]]:
    """One list gives an item one score, though it may take its items from several models or folds."""
    sure = list[str]()
    possible = list[str]()
    pairs = rows.groupby([_USER, _ITEM])
    rescored = pairs[_SCORE].transform("nunique") > 1
    for name in columns:
        shared = pairs[name].transform("nunique") > 1
        twice = (shared & rescored).any()
        if run_role(name):
            (sure if twice else possible).append(name)
        elif twice and not rows.duplicated([_USER, name, _ITEM]).any():
            sizes = rows.groupby([_USER, name]).size()
            (sure if sizes.min() == sizes.max() > 1 else possible).append(name)
        elif name != _FILE and _is_even(rows, name) and (not shared.any() or _share_tied(rows, _SCORE)):
            possible.append(name)
    return list(filter(run_role, sure)) or sure[:1], possible


def _named(columns: list[str]) -> str:
    return listed(["their file" if name == _FILE else repr(name) for name in columns])


def _refusal(where: str, rows: pd.DataFrame, columns: list[str], accumulator: RankAccumulator) -> InputError:
    position = rows.groupby(_USER)[columns[0]].nunique().idxmax()
    values = rows.loc[rows[_USER] == position, columns[0]].unique()
    shown = [repr(value[-40:]) for value in values]
    return InputError(
        f"{where}: {accumulator.truth.noun} {accumulator.truth.users[int(position)].as_py()!r} "
        "has several lists, told apart by "
        f"{_named(columns)} ({listed(shown, 4)}). Score each on its own, in a file or folder that has only its rows."
    )
