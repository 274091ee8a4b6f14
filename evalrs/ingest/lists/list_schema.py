"""What each column of a table of lists or of targets is."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa

from evalrs.errors import InputError
from evalrs.ingest.lists.parts import TRUTH, ListSource
from evalrs.io.roles import roles_line, run_role
from evalrs.io.table import Table

NUMBERED = re.compile(r"(\D*)(\d{1,9})(?:\.0+)?(\D*)")
NOT_ITEMS = re.compile(r"score|prob|sim(?!ilar(?!it))|dist|rating|weight|conf", re.IGNORECASE)


@dataclass(eq=False)
class ScanSummary:
    """What reading a table has come upon."""

    rows: int = 0
    warnings: dict[str, str] = field(default_factory=dict)  # one of each kind
    labels: set[tuple[str, str | None]] = field(default_factory=set)  # some values of each run label


@dataclass(frozen=True, eq=False)
class ListSchema:
    """Long, with an `item` column, whose cells may be whole lists; or wide, with a column for each place."""

    part: ListSource
    table: Table
    user: str
    item: str | None = None
    numbers: dict[str, str] = field(default_factory=dict)  # the columns of rank, score or relevance
    places: tuple[str, ...] = ()
    parallel: tuple[str, ...] = ()  # the columns that have a number for each item of a list
    trec: bool = False
    blank_is_no: bool = False  # in a relevance column of yes and no
    frame: pd.DataFrame | None = None
    users_are_row_numbers: bool = False
    names_its_keys: bool = False  # as users, sessions or queries
    other_ids: Callable[[], pa.Array] | None = None  # the items of the other table, should a cell be in doubt
    seen: ScanSummary = field(default_factory=ScanSummary)

    @property
    def side(self) -> str:
        return self.part.side

    @property
    def names_queries(self) -> bool:
        return self.part.by_query and self.user == self.part.query_column(self.table.names)

    @property
    def is_long(self) -> bool:
        return bool(self.numbers) and not self.parallel

    @property
    def form(self) -> str:
        if self.trec:
            return "TREC's columns"
        roles = self.numbers if self.is_long or self.side == TRUTH else ()
        return " and ".join(f"a {role} column" for role in roles) or "only users and items"

    @property
    def unused(self) -> list[str]:
        used = {self.user, self.item, *self.numbers.values(), *self.places}
        return [name for name in self.table.names if name not in used]

    @property
    def run_labels(self) -> list[str]:
        """The columns that are named like a model or a fold."""
        return list(filter(run_role, self.unused))

    @property
    def ties_as_trec(self) -> bool:
        return self.trec or bool(self.part.convention)

    def refusal(self, text: str) -> InputError:
        return InputError(f"{self.table}: {text}")

    def warn(self, kind: str, text: str) -> None:
        # Results keep their warnings and are shared, so the folders above the file are left out.
        self.seen.warnings.setdefault(kind, f"{self.table.short_name}: {text}")

    def described(self, where: str, *, key_role: str = "user", **query_owners: str) -> str:
        """Which column was taken for what. `key_role` says what the lists are keyed by, unless that is queries."""
        roles = {"query" if self.part.by_query and self.names_queries else key_role: self.user} | query_owners
        if self.item is not None:
            roles["item"] = self.item
        else:
            roles |= {"first place": self.places[0], "last place": self.places[-1]}
        return roles_line(
            where, roles | self.numbers, [name for name in self.unused if name not in query_owners.values()]
        )
