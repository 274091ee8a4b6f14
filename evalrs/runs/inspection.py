"""What a run would read, and how it would split it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.data.role_columns import column_of
from evalrs.data.schema import EVENT_PARTS, Schema
from evalrs.data.tables import IS_TEST, USER
from evalrs.errors import InputError
from evalrs.ingest.preview import SHOWN_VALUES, columns_table
from evalrs.io.roles import IMPRESSION_ROLES
from evalrs.io.table import python_text
from evalrs.io.text_table import TextTable, to_terminal
from evalrs.io.wording import count, printable, time_text
from evalrs.notes import Note, infos_among, warning, warnings_among
from evalrs.runs.provenance import sizes_of
from evalrs.splits.built_in import fold_of
from evalrs.splits.choice import choose_split
from evalrs.splits.split import Split

_ROWS_TO_SHOW = 1000


@dataclass(frozen=True)
class Inspection:
    """A data set with the split that a run would use. `split` is None if no default suits the data."""

    dataset: Dataset
    split: Split | None
    split_lines: list[str]
    notes: list[Note]

    @classmethod
    def of(cls, dataset: Dataset, named: Split | None, seed: int) -> "Inspection":
        """Describe a data set, and the split that a run would use on it."""
        split = None
        try:
            choice = choose_split(named, dataset)
            split = choice.split
            fold = fold_of(split, dataset, 0, seed)
        except InputError as error:
            if named is not None:
                raise
            return cls(dataset, split, [], [*dataset.notes, warning("no_split", error.message)])
        rows = f"{count(len(fold.train_rows), 'train row')} and {count(len(fold.test_rows), 'held-out row')}"
        lines = [
            f"Split: {split} ({choice.reason}).",
            f"Fold 1 of {split.n_folds} has {rows}.",
        ]
        return cls(dataset, split, lines, [*choice.notes, *fold.notes])

    @property
    def _schemas(self) -> tuple[Schema, ...]:
        """The data's own; or, for data that was generated, one in which each column goes by its name."""
        columns = self.dataset.columns
        roles = {"user": USER, "item": columns.item, "time": columns.time, "weight": columns.weight}
        named = {role: name for role, name in roles.items() if name}
        return self.dataset.schemas or (Schema("events", self.dataset.name, named),)

    @property
    def roles(self) -> dict[str, str]:
        """The column of the events' file for each role, with those that only some splits use."""
        schema = self._schemas[0]
        kept = {}
        for role in ("session", "event", *IMPRESSION_ROLES):
            with suppress(InputError):  # a split that needs the role says so
                kept[role] = column_of(
                    role, self.dataset.tables, baskets=getattr(self.split, "_baskets", False)
                )
        return schema.roles | {role: schema.columns.get(name, name) for role, name in kept.items() if name}

    def to_dict(self) -> dict[str, Any]:
        tables = self.dataset.tables
        return {
            "events": len(self.dataset),
            "users": len(tables.user_ids),
            "items": len(tables.item_ids),
            "roles": self.roles,
            "split": None if self.split is None else re.split(r"[:(]", str(self.split))[0],
        }

    def to_text(self) -> str:
        lines = [f"{self.dataset.name} has {sizes_of(self.dataset)}."]
        if (times := self.dataset.shared_times) is not None:
            lines.append(f"Time: {time_text(times.min())} to {time_text(times.max())}.")
        lines += self.split_lines
        lines += [f"note: {note}" for note in infos_among(self.notes)]
        lines += [f"Warning: {note}" for note in warnings_among(self.notes)]
        tables = to_terminal([self._table(schema) for schema in self._schemas])
        return "\n".join([tables, "", *map(printable, lines)]).lstrip()

    def _table(self, schema: Schema) -> TextTable:
        rows = self._first_rows(schema)
        columns = schema.columns or {name: name for name in rows}
        values: dict[str, list[str]] = {}
        for kept, name in columns.items():
            if kept in rows:
                spell = time_text if kept == self.dataset.columns.time else python_text
                distinct = rows[kept].dropna().drop_duplicates().head(SHOWN_VALUES).tolist()
                values.setdefault(name, [str(spell(value)) for value in distinct])
        return columns_table(schema.file, values, self.roles if schema.part == "events" else schema.roles)

    def _first_rows(self, schema: Schema) -> pd.DataFrame:
        """Return some rows of a part, as they were read."""
        dataset = self.dataset
        if schema.part not in EVENT_PARTS:
            table = dataset.users() if schema.part == "users" else dataset.items()
            return table.head(_ROWS_TO_SHOW).reset_index()
        if schema.part == "events":
            return dataset.events(np.arange(min(len(dataset), _ROWS_TO_SHOW)))
        # The validation rows are the last of train.
        is_test = dataset.tables.values.get(IS_TEST, np.zeros(len(dataset))) == 1
        rows = (
            np.flatnonzero(is_test)[:_ROWS_TO_SHOW]
            if schema.part == "test"
            else np.flatnonzero(~is_test)[-1:]
        )
        return dataset.events(rows)
