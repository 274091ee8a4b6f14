"""Events, with what is known of their users and items."""

import inspect
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from evalrs.data import filters
from evalrs.data.schema import Schema
from evalrs.data.sequences import with_bars
from evalrs.data.tables import USER, Columns, ItemVectors, Tables, gather
from evalrs.errors import InputError
from evalrs.notes import Note

_Dataset = TypeVar("_Dataset", bound="Dataset")


class Dataset:
    """Events, and optionally a user table, an item table and item vectors. Nothing here ever changes.

    Every frame that it hands out is the caller's own copy. A subclass may set `split`, `suite` and `seed`, which
    `evaluate` then uses unless it is told otherwise.
    """

    # What `evaluate` uses unless it is told otherwise. A challenge's own subclass sets them.
    split: Any = None
    suite: Any = None
    seed: Any = None
    _seed_was_picked = False  # and so gives way to that of a run that is resumed
    _official = False  # whether it is the very data that its suite's scores are anchored on
    _PARTS = ("events", "test", "users", "items", "vectors", "candidates", "negatives")
    _origin: Mapping[str, Any] | None = None  # the arguments of `read` that give it again, if all are files

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.columns = Columns.of(tables.column_names)

    @classmethod
    def read(
        cls: type[_Dataset],
        events: Any,
        *,
        test: Any = None,
        users: Any = None,
        items: Any = None,
        vectors: Any = None,
        candidates: Any = None,
        negatives: Any = None,
        train_vectors: bool = True,
        columns: Mapping[str, str | None] | None = None,
        drop_users: Sequence[str | int] | None = None,
        keep_users: Sequence[str | int] | None = None,
        drop_items: Sequence[str | int] | None = None,
        min_rating: float | None = None,
        core: int | None = None,
        name: str | None = None,
        separator: str | None = None,
        encoding: str | None = None,
        header: bool | Sequence[str] | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        time_unit: str | None = None,
        quotes: bool | None = None,
        item_lists: bool | None = None,
    ) -> _Dataset:
        """Read your own data. Each part is a frame or a path. Only a user column and an item column are needed.

        The options from `separator` on are worked out from the file. An error asks for one that is needed.

        Args:
            events: The log; or a folder or zip that holds it and the other parts.
            test: Held-out rows: the targets of the split `Given`.
            users: A row for each user.
            items: A row for each item.
            vectors: A vector for each item.
            candidates: The only items to rank: a list for each user or session, in any form that `evalrs.score`
                reads; or one list for all, such as what is in stock. Recommendations outside them are dropped.
            negatives: Like `candidates`, but each query's targets are added to its list.
            train_vectors: With no `vectors`, whether a test that needs them trains them on each fold's train rows.
            columns: Maps a role to a column whose name is not recognised, as in `{"user": "customer"}`, or to None.
                The roles are user, item, time, order, weight, relevance, session, event, impression, position,
                propensity, split, fold, title, artist, country and gender.
            drop_users: User ids whose rows are left out, such as a `"guest"` that stands for nobody; `""` for no id.
            keep_users: User ids that are one person each, though they look like "nobody".
            drop_items: Item ids whose rows are left out; `""` for no id.
            min_rating: Keep only the events with this rating or a higher one: see `rated_at_least`.
            core: Then keep only this k-core: see `core`.
            name: What results call the data. By default, the file's name.

        Examples:
            >>> evalrs.Dataset.read(pd.DataFrame({"customer": ["ann", "bob"], "sku": ["007", "7"]}))
            <Dataset frame: 2 events, 2 users, 2 items>
        """
        origin = _origin_of(dict(locals()))
        from evalrs.ingest.anonymous_users import ids_as_text
        from evalrs.ingest.inputs import Inputs, as_source
        from evalrs.ingest.reader import read_tables
        from evalrs.io.roles import event_role_mapping
        from evalrs.io.table import ReadOptions

        options = ReadOptions(
            separator=separator,
            encoding=encoding,
            header=header,
            decimal=decimal,
            date_format=date_format,
            time_unit=time_unit,
            quotes=quotes,
            item_lists=item_lists,
        )
        if candidates is not None and negatives is not None:
            raise InputError("Both candidates and negatives are given. Leave one of them out.")
        offered = candidates if negatives is None else negatives
        inputs = Inputs(
            events=as_source(events),
            test=as_source(test),
            users=as_source(users),
            items=as_source(items),
            vectors=as_source(vectors),
            columns=event_role_mapping(columns),
            options=options,
            drop_users=ids_as_text(drop_users, "drop_users"),
            drop_items=ids_as_text(drop_items, "drop_items"),
            keep_users=ids_as_text(keep_users, "keep_users"),
            has_candidates=offered is not None,
        )
        tables = read_tables(inputs, name=name, train_vectors=train_vectors)
        if offered is not None:
            from evalrs.ingest.lists.candidate_files import with_candidates

            tables = with_candidates(tables, offered, inputs, adds_targets=negatives is not None)
        if min_rating is not None:
            tables = filters.rated_at_least(tables, min_rating)
        if core is not None:
            tables = filters.k_core(tables, core)
        data = cls._of(tables)
        data._origin = origin if type(data) is Dataset else None
        return data

    @classmethod
    def _of(cls: type[_Dataset], tables: Tables) -> _Dataset:
        """Return an instance with these tables. A constructor that takes none reads its own data, and is not run."""
        first = next(iter(inspect.signature(cls).parameters), None)
        if first in ("tables", "args"):
            return cls(tables)
        data = cls.__new__(cls)
        Dataset.__init__(data, tables)
        return data

    def rated_at_least(self, rating: float) -> "Dataset":
        """The events with this rating or a higher one. The others are neither train rows nor targets.

        Examples:
            >>> ratings = pd.DataFrame({"user": [1, 1, 2], "item": [5, 6, 5], "stars": [4, 2, 3.5]})
            >>> evalrs.Dataset.read(ratings).rated_at_least(3.5)
            <Dataset frame: 2 events, 2 users, 1 items>
        """
        return self._with(filters.rated_at_least(self.tables, rating), min_rating=rating)

    def core(self, k: int) -> "Dataset":
        """The largest part in which each user has `k` different items, and each item `k` different users.

        Examples:
            >>> events = pd.DataFrame({"user": [1, 1, 2, 2, 3, 3], "item": [5, 6, 5, 6, 6, 7]})
            >>> evalrs.Dataset.read(events).core(2)
            <Dataset frame: 4 events, 2 users, 2 items>
        """
        return self._with(filters.k_core(self.tables, k), core=k)

    def _with(self, tables: Tables, **step: Any) -> "Dataset":
        """Return a plain `Dataset` of these tables, since a subclass may hold what it made of all the events."""
        data = Dataset(tables)
        for name in ("split", "suite", "seed", "_seed_was_picked"):
            setattr(data, name, getattr(self, name))
        if (
            self._origin and not {"core", *step} & self._origin.keys()
        ):  # `read` takes each once, the core last
            data._origin = {**self._origin, **step}
        return data

    def __len__(self) -> int:
        return len(self.tables.user_codes)

    def __repr__(self) -> str:
        tables = self.tables
        sizes = f"{len(self):,} events, {len(tables.user_ids):,} users, {len(tables.item_ids):,} items"
        return f"<{type(self).__name__} {tables.name}: {sizes}>"

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if not key.startswith("shared_")}

    @property
    def name(self) -> str:
        return self.tables.name

    @property
    def content_hash(self) -> str:
        return self.tables.content_hash

    @property
    def synthetic(self) -> bool:
        return self.tables.synthetic

    @property
    def schemas(self) -> tuple[Schema, ...]:
        """What each column of each file was taken for, the events first."""
        return self.tables.schemas

    @property
    def notes(self) -> tuple[Note, ...]:
        """What reading had to decide or skip."""
        return self.tables.notes

    def events(self, rows: np.ndarray | None = None) -> pd.DataFrame:
        """The events at the positions `rows`, or all of them."""
        tables = self.tables
        rows = np.arange(len(self)) if rows is None else rows
        with ThreadPoolExecutor(2) as threads:
            gathered = threads.map(partial(self.column, rows=rows), tables.column_names)
            index = rows.copy() if tables.row_index is None else gather(tables.row_index, rows)
            columns = dict(zip(tables.column_names, gathered, strict=True))
        return pd.DataFrame(columns, index=pd.Index(index, copy=False), copy=False)

    def column(self, name: str, rows: np.ndarray) -> np.ndarray:
        """One column of the events at the positions `rows`."""
        tables = self.tables
        if name == USER:
            return gather(tables.user_codes, rows, tables.user_ids.values)
        if name == self.columns.item:
            return gather(tables.item_codes, rows, tables.item_ids.values)
        return gather(tables.values[name], rows)

    def users(self) -> pd.DataFrame:
        """The user table, indexed by user id. Without one, a frame of no columns."""
        return self._table("users") if self.tables.sequences.get("users") else self.shared_users.copy()

    def items(self) -> pd.DataFrame:
        """The item table, indexed by item id. Without one, a frame of no columns."""
        return self._table("items") if self.tables.sequences.get("items") else self.shared_items.copy()

    def _table(self, side: str) -> pd.DataFrame:
        """Return the user or item table as the file has it."""
        tables = self.tables
        if load := tables.load_users if side == "users" else tables.load_items:
            return load()
        ids, name = (tables.user_ids, USER) if side == "users" else (tables.item_ids, self.columns.item)
        return pd.DataFrame(index=pd.Index(ids.values, name=name))

    def _guarded(self) -> AbstractContextManager[None]:
        """Return a context for a model's turn, in which a subclass can undo what the model changed."""
        return nullcontext()

    @property
    def shared_times(self) -> np.ndarray | None:
        """The time of each event, for the splits."""
        return self.tables.values[self.columns.time] if self.columns.time else None

    # The tests read these three. They are never handed to a model.

    @cached_property
    def shared_users(self) -> pd.DataFrame:
        return with_bars(self._table("users"), self.tables.sequences.get("users", {}))

    @cached_property
    def shared_items(self) -> pd.DataFrame:
        return with_bars(self._table("items"), self.tables.sequences.get("items", {}))

    @cached_property
    def shared_vectors(self) -> ItemVectors | None:
        return self.tables.load_vectors() if self.tables.load_vectors else None


def _origin_of(arguments: dict[str, Any]) -> dict[str, Any] | None:
    given = {key: value for key, value in arguments.items() if value is not None and key != "cls"}
    if given["train_vectors"]:
        del given["train_vectors"]
    for key in given.keys() & Dataset._PARTS:
        if not isinstance(given[key], str | os.PathLike):
            return None
        if os.path.exists(path := os.path.expanduser(given[key])):  # else a URL or a pattern
            given[key] = Path(path).absolute()
    return given
