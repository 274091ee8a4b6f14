"""Which column of a log has which role. One mapping of `columns` serves the log and all that is joined to it."""

from collections.abc import Sequence

from evalrs.errors import InputError
from evalrs.ingest.outcome_columns import some_values
from evalrs.ingest.preview import showing_columns
from evalrs.io.flags import FLAGS
from evalrs.io.hints import column_option, columns_option
from evalrs.io.roles import (
    LOG_ROLES,
    ColumnMap,
    find_roles,
    given_among,
    name_key,
    names_an_outcome,
    role_mapping,
)
from evalrs.io.table import Table
from evalrs.io.wording import listed

KEYS = ("impression", "user")  # the finer first
ROLES_OF_A_LOG = ("item", "reward", "propensity", "propensity_prefix", "position", *KEYS)
_ROLES = (*ROLES_OF_A_LOG, "time", "rank", "score", "probability", "prediction")


def given_roles(columns: ColumnMap | None) -> dict[str, str | None]:
    """Return `columns` as role -> name."""
    given = role_mapping(columns, LOG_ROLES)
    for role in given:
        if role not in _ROLES:
            raise InputError(
                f"{columns_option()} has the role {role!r}. Here the roles are {listed(_ROLES)}."
            )
    return given


def refuse_unknown_columns(given: ColumnMap, tables: Sequence[Table]) -> None:
    """Refuse a name that is in none of the tables, since a slip would leave its role to a guess."""
    known = {name_key(name) for table in tables for name in table.names}
    for role, name in given.items():
        if name and name_key(name) not in known:
            with showing_columns(tables[0], ROLES_OF_A_LOG, {}):
                raise InputError(
                    f"{columns_option()} gives {name!r} as the {role}, but there is no such column in "
                    f"{listed([str(table) for table in tables], conjunction='or')}. Check its spelling."
                )


def roles_in(table: Table, roles: Sequence[str], given: ColumnMap) -> dict[str, str]:
    """Return the column of each of `roles` that the table has. A name that it lacks is another table's."""
    own = {role: name for role, name in given_among(table.names, given).items() if role in roles}
    taken = {name_key(name) for role, name in given.items() if name and role not in roles}
    # In a log, the column that orders the lists is the position.
    taken -= {name_key(given.get("rank") or "")}
    names = [name for name in table.names if name_key(name) not in taken or name in own.values()]
    return find_roles(names, required=[], optional=roles, columns=own, where=table, nested=table.leaves)


def infer_log_roles(table: Table, given: ColumnMap) -> dict[str, str]:
    """Return the column of each role in a log."""
    with showing_columns(table, ROLES_OF_A_LOG, given):
        roles = roles_in(
            table, ROLES_OF_A_LOG, {role: given[role] for role in given if role in ROLES_OF_A_LOG}
        )
        if "item" not in roles:
            raise InputError(f"{table}: found no item column. Name it, as in {column_option('item')}.")
        if "propensity" not in roles:
            raise InputError(
                f"{table} has no propensity: the probability with which that item was shown at that position. If "
                f"a column has it, pass {column_option('propensity')}. It cannot be had from counts afterwards. To "
                "get it, randomise your lists with `evalrs explore`, serve those, and log the propensity of each row."
            )
        if "reward" not in roles:
            roles["reward"] = _outcome(table, [name for name in table.names if name not in roles.values()])
    return roles


def _outcome(table: Table, names: Sequence[str]) -> str:
    """Return the one column of yes and no that is named like an outcome, such as `purchased`."""
    outcomes = [name for name in names if names_an_outcome(name)]
    if len(outcomes) == 1:
        values = some_values([table], outcomes, lambda name, some: some <= FLAGS)
        if values[outcomes[0]] <= FLAGS:
            return outcomes[0]
    choices = listed([column_option("reward", name) for name in outcomes or ["NAME"]], 4, conjunction="or")
    raise InputError(f"{table}: found no column called click or reward. Name the reward with {choices}.")
