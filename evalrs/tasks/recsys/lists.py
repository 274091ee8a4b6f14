"""A team's lists for the hidden split: a row for each user, or a row for each pick."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from evalrs.data.table.cells import Batch, Table
from evalrs.data.table.ids import same_kind, to_ids
from evalrs.data.table.numbers import to_numbers
from evalrs.data.table.reader import open_table
from evalrs.data.table.roles import find_roles
from evalrs.data.table.source import Source
from evalrs.errors import InputError
from evalrs.suites.challenge import K

MAX_UNPACKED_BYTES = 512 << 20
MAX_CELLS = 50_000_000
_FORMS = "Send user_id and one column for each place, or the columns user_id, item_id and rank (or score)."


def open_lists(path: Path) -> tuple[Table, dict[str, str]]:
    """The table and its columns' roles. This reads only the start of the file."""
    table = open_table(Source.of(path, limit=MAX_UNPACKED_BYTES), ragged=True)
    if len(table.names) < 2:
        raise InputError(f"{table} has a single column. {_FORMS}")
    optional = ["user", "item", "rank", "score"] if table.has_header and len(table.names) <= 5 else ["user"]
    roles = find_roles(table.names, required=[], optional=optional, where=table)
    roles.setdefault("user", table.names[0])
    if "item" in roles and len(table.names) > 2 and not {"rank", "score"} & roles.keys():
        raise InputError(f"{table} has an item column but no rank or score. {_FORMS}")
    return table, roles


def read_lists(path: Path) -> pd.DataFrame:
    """Indexed by user, with a column for each of the first 100 places."""
    table, roles = open_lists(path)
    names = list(roles.values()) if "item" in roles else [roles["user"], *_places(table, roles["user"])]
    cells = 0
    for batch in table.batches(names):  # a small compressed file can hold very many
        cells += len(batch) * len(names)
        if cells > MAX_CELLS:
            raise InputError(f"{table} has over {MAX_CELLS:,} cells. Send {K} picks for each test user only.")
    if not cells:
        raise InputError(f"{table} has no rows. {_FORMS}")
    rows = table.read(names)
    users = to_ids(rows[roles["user"]]).to_pandas()
    if "item" in roles:
        return _from_picks(rows, users, roles)
    rows[roles["user"]].refuse(users.duplicated().to_numpy(), f", who has a row already. {_FORMS}")
    picks = same_kind([to_ids(rows[name], missing_ok=True) for name in names[1:]])
    columns = {place: ids.to_pandas(integer_object_nulls=True) for place, ids in enumerate(picks)}
    return pd.DataFrame(columns).set_axis(pd.Index(users))


def _places(table: Table, user: str) -> list[str]:
    """Left to right, unless they are all numbered: a sorted header puts 10 before 2."""
    names = [name for name in table.names if name != user]
    if table.has_header and table.names[0] != user:
        names = [name for name in names if name not in ("column 1", "Unnamed: 0")]  # a saved row index
    numbers = [re.fullmatch(r"\D*(\d{1,9})", name) for name in names]
    if all(numbers):
        names = [found[0] for found in sorted(filter(None, numbers), key=lambda found: int(found[1]))]
    elif any(numbers):
        odd = names[numbers.index(None)]
        raise InputError(f"{table} has the column {odd[:40]!r} among numbered places. Remove it.")
    return names[:K]


def _from_picks(rows: Batch, users: pd.Series, roles: dict[str, str]) -> pd.DataFrame:
    """Tied scores are ordered by item id. With neither rank nor score, rows are in order."""
    picks = pd.DataFrame({"user": users, "item": to_ids(rows[roles["item"]]).to_pandas()})
    if "rank" in roles:
        picks["order"] = to_numbers(rows[roles["rank"]])
    else:
        picks["order"] = -to_numbers(rows[roles["score"]]) if "score" in roles else np.arange(len(picks))
    picks = picks.sort_values(["order", "item"])
    picks["place"] = picks.groupby("user").cumcount()
    picks = picks[picks["place"] < K].astype({"item": object})
    if picks["user"].nunique() * (picks["place"].max() + 1) > MAX_CELLS:
        raise InputError(f"{rows.table} has lists for too many users. Send those of test_users.csv only.")
    return picks.pivot(index="user", columns="place", values="item").rename_axis(index=None)
