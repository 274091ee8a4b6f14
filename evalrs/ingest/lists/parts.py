"""What users hand over, as things that the table reader can open."""

import os
import re
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evalrs.errors import InputError
from evalrs.io.json_lines import read_json_object
from evalrs.io.opening import as_frame, is_frame, open_table
from evalrs.io.roles import ColumnMap, find_roles, given_among, known_keys, name_key, role_mapping
from evalrs.io.source import Source
from evalrs.io.table import ReadOptions, Table, array_of, is_text
from evalrs.io.text import text_blocks
from evalrs.lists.comparable_ids import starts_of
from evalrs.notes import Note

TRUTH = "the truth"
PREDICTIONS = "the predictions"
TREC = "trec"
BEIR = "beir"
LIST_NAMES = (
    "items",
    "itemids",
    "list",
    "prediction",
    "predictions",
    "recs",
    "recommendations",
    "recommendeditems",
    "targets",
    "topk",
)
_QUERY = ("queryid", "qid", "impressionid", "slateid")
_TURNED_ROUND = ("user", "userid", "item", "itemid")
_MAX_FIELDS = 20
_NUMBER = {TRUTH: "relevance", PREDICTIONS: "score"}


@dataclass(frozen=True, eq=False)
class ListSource:
    """One file or frame of the truth or of the predictions."""

    content: Any
    side: str
    columns: dict[str, str | None] = field(default_factory=dict)
    options: ReadOptions = field(default_factory=ReadOptions)
    name: str = ""  # of the file that a frame was read from
    by_query: bool = False  # a column of queries is the key, even beside one of users
    names_its_keys: bool = True  # as a dict does not
    label: str = ""  # what messages call a frame, if not by its side
    is_ranked: bool = True  # as candidates are not
    convention: str = ""  # TREC or BEIR, where the truth or the lists are in that form

    @property
    def known(self) -> list[str | None]:
        """What a column may be called, beyond the usual names."""
        return [*self.columns.values(), *LIST_NAMES]

    @property
    def partitions(self) -> dict[str, str]:
        """What the folders above a file say of its rows, as in `model=als/part-0.parquet`."""
        folders = Path(str(self.content)).parent.parts if isinstance(self.content, Source) else ()
        return dict(folder.split("=", 1) for folder in folders if "=" in folder)

    def open(self, *, ragged: bool = False, **changes: Any) -> Table:
        options = replace(self.options, **changes)
        name = self.name or self.label or self.side
        return open_table(self.content, options=options, known=self.known, ragged=ragged, name=name)

    def first_lines(self) -> list[bytes]:
        """Return the first lines of a text file."""
        top = next(text_blocks(self.content, self.options.encoding, lambda _: None, size=1 << 16))
        return [line.strip() for line in top.data.split(b"\n")]

    def roles(self, names: Sequence[str], roles: Sequence[str], where: object) -> dict[str, str]:
        # One mapping serves both tables, which need not name a column alike; `score` refuses a name in neither.
        given = given_among(names, self.columns)
        given.pop("query", None)
        if self.by_query and (query := self.query_column(names)):
            given["user"] = query
        return find_roles(names, required=[], optional=roles, columns=given, where=where)

    def query_column(self, names: Sequence[str]) -> str | None:
        if (given := self.columns.get("query", "")) is None:
            return None
        return next(
            (name for key in (name_key(given), *_QUERY) for name in names if name_key(name) == key), None
        )

    def query_owners(self, names: Sequence[str]) -> dict[str, str]:
        """Return the "user" and then the "session" column among those beside the queries."""
        names = [name for name in names if name_key(name) not in (*_QUERY, "query")]
        part = replace(self, by_query=False)
        where = self.name or self.side
        session = part.roles(names, ["session"], where)
        return part.roles([name for name in names if name not in session.values()], ["user"], where) | session


def parts_of(
    given: Any,
    side: str,
    *,
    columns: ColumnMap | None = None,
    options: ReadOptions | None = None,
    label: str = "",
) -> list[ListSource]:
    if isinstance(given, str | os.PathLike):
        given = Source.of(given)
    contents = _files(given) if isinstance(given, Source) else [_as_table(given, side, label or side)]
    if not contents:
        raise InputError(f"{given} holds no table. Check the path.")
    named = not isinstance(given, Mapping | np.ndarray)
    options = options or ReadOptions()
    return [
        ListSource(content, side, roles_of(columns), options, names_its_keys=named, label=label)
        for content in contents
    ]


def roles_of(columns: ColumnMap | None) -> dict[str, str | None]:
    """Return `role_mapping`, with the role that only saved lists have. `{"query": "user"}` is a pair turned round."""
    pairs = dict(columns) if isinstance(columns, Mapping) else {}
    for key, name in pairs.items():
        if name_key(str(key)) in ("query", "queryid") and name_key(str(name)) not in _TURNED_ROUND:
            return role_mapping({name: pairs[name] for name in pairs if name != key}) | {
                "query": name or None
            }
    return role_mapping(columns)


def _files(source: Source) -> list[Source]:
    """The file itself, or all those of a zip or of a folder and its subfolders."""
    files = source.parts()
    if files is None:
        return [source]
    if source.content is None and source.path.is_dir():
        for folder in sorted([*source.folders(), *source.folders(partitions=True)], key=str):
            files += _files(folder)
    return files


def _as_table(given: Any, side: str, where: str) -> Any:
    """Convert lists or truth held in memory to a table."""
    number = _NUMBER[side]
    if isinstance(given, pd.Series):
        if given.index.nlevels == 1:
            return given.to_frame("item_id")
        named = find_roles([str(given.name)], required=[], optional=["item", "rank"], where=side)
        return given.to_frame() if named else given.to_frame(number)
    if isinstance(given, np.ndarray):
        if given.ndim not in (1, 2) or given.dtype.names:
            raise InputError(
                f"{where} is an array of the shape {given.shape}. Give a row of ids for each user."
            )
        if side == TRUTH and given.ndim == 2 and _mostly_zeros(given[:1000]):
            raise InputError(
                f"{where} is an array that holds mostly 0, which would be read as an item id. Give a matrix "
                "of relevance as scipy.sparse.csr_matrix(truth), or pad rows of ids with -1."
            )
        return (
            pd.DataFrame({"item_id": given})
            if given.ndim == 1
            else pd.DataFrame(given, copy=False).add_prefix("item_")
        )
    if side == TRUTH and hasattr(given, "tocoo"):
        cells = given.tocoo()
        stored = cells.data != 0
        return pa.table(
            {"user_id": cells.row[stored], "item_id": cells.col[stored], number: cells.data[stored]}
        )
    if isinstance(given, Mapping):
        return _from_mapping(given, side, where)
    if is_frame(given):
        return as_frame(given)
    raise InputError(
        f"{where} is a {type(given).__name__}. Give a path, a DataFrame, an array or a dict by user id."
    )


def from_json_object(part: ListSource, note: Callable[[Note], None]) -> ListSource:
    """A file that is one JSON object, as a table: a dict by user id, or what pandas writes by default."""
    source = part.content
    found = read_json_object(source, part.options.encoding, note) if isinstance(source, Source) else None
    if not found:
        return part
    keys = list(found)
    entries = list(found.values())
    nested = all(entry is None or isinstance(entry, dict | list) for entry in entries)
    named = not known_keys(part.known).isdisjoint(map(name_key, keys[:_MAX_FIELDS]))
    # Users who have one item each are spelled alike, as the columns of one row are not.
    alike = len({key.isdigit() for key in keys}) == len({type(entry) for entry in entries}) == 1
    if not nested and (named or not (alike or all(re.search(r"\d", key) for key in keys))):
        content = pa.table({key: array_of([entry]) for key, entry in found.items()})
    elif nested and len(keys) <= _MAX_FIELDS and _is_table(part, keys):
        try:
            content = pd.DataFrame(found, dtype=object).reset_index(drop=True)
        except ValueError as error:
            raise InputError(f"{source} holds no table ({error}). Write one object a line.") from error
    elif all(isinstance(entry, dict) for entry in entries) and _is_table(
        part, list(entries[0])[:_MAX_FIELDS]
    ):
        content = pd.DataFrame(entries, dtype=object)
    else:
        content = _from_mapping(found, part.side, source)
        part = replace(part, names_its_keys=False)
    return replace(part, content=content, name=str(source))


def _is_table(part: ListSource, keys: list[str]) -> bool:
    """Whether these keys name columns, and are not ids."""
    names = known_keys(part.known).intersection(map(name_key, keys))
    return len(names) > 1 or not names.isdisjoint(("userid", "queryid"))


def _mostly_zeros(rows: np.ndarray) -> bool:
    return rows.dtype.kind in "biuf" and rows.shape[1] > 2 and int(np.count_nonzero(rows)) < rows.size / 2


def _item_ids(items: list[Any]) -> pa.Array:
    ids = array_of(items)
    if is_text(ids.type) and pc.any(pc.is_in(ids, pa.array(["nan", "<NA>"], ids.type))).as_py():
        return array_of([None if pd.isna(item) is True else item for item in items])
    return ids


def _from_mapping(given: Mapping[Any, Any], side: str, where: object) -> pa.Table:
    """Convert a dict of lists or of scores by user to a table."""
    users = array_of(list(given))
    entries = list(given.values())
    graded = any(isinstance(entry, Mapping) for entry in entries)
    for position, (user, entry) in enumerate(given.items()):
        if not pd.api.types.is_list_like(entry):
            entry = entries[position] = [] if entry is None else [entry]
        if graded and len(entry) and not isinstance(entry, Mapping):
            raise InputError(f"{where}: user {user!r} has a list, and others a dict. Use one form for all.")
        if side == PREDICTIONS and isinstance(entry, Set):
            raise InputError(f"{where}: user {user!r} has a set, which has no order. Give a list.")
    entries = [entry if isinstance(entry, Mapping) else list(entry) for entry in entries]
    lengths = np.array([len(entry) for entry in entries], dtype=np.int64)
    if graded and side == TRUTH and lengths.any() and not lengths.all():
        no_target = {next(iter(entries[int(lengths.argmax())])): 0}  # a row, so that the user still counts
        entries = [entry or no_target for entry in entries]
        lengths = np.maximum(lengths, 1)
    items = _item_ids([item for entry in entries for item in entry])
    if not graded:
        return pa.table(
            {"user_id": users, "item_id": pa.LargeListArray.from_arrays(starts_of(lengths), items)}
        )
    numbers = array_of([value for entry in entries if entry for value in entry.values()])
    owners = users.take(np.repeat(np.arange(len(users)), lengths))
    return pa.table({"user_id": owners, "item_id": items, _NUMBER[side]: numbers})
