"""Finding the columns of the roles that a split resolves: session, impression and event."""

from evalrs.data.tables import USER, Tables
from evalrs.errors import InputError
from evalrs.io.roles import BASKET_NAMES, find_roles, name_key

SESSION = "session_id"
EVENT = "event_type"
IMPRESSION = "impression_id"
OWN_NAMES = {"session": SESSION, "event": EVENT, "impression": IMPRESSION}


def column_of(role: str, tables: Tables, *, baskets: bool = False) -> str | None:
    """Return the column of such a role. It is `USER` where a session or an impression stood in for the user."""
    names = {name: name for name in tables.values} | {tables.user_name: USER}
    of_baskets = [name for name in names if baskets and name_key(name) in BASKET_NAMES.split()]
    among = of_baskets if of_baskets and role == "session" else list(names)
    if role in tables.roles:
        wanted = tables.roles[role]
        if wanted and name_key(wanted) == name_key(tables.user_name):
            return USER
        return kept_column(tables, wanted) if wanted else None
    found = find_roles(among, required=[], optional=[role], where=tables.name)
    return names[found[role]] if role in found else None


def has_column(role: str, tables: Tables) -> bool:
    """Return whether one or more columns could have such a role."""
    try:
        return column_of(role, tables) is not None
    except InputError:
        return True


def kept_column(tables: Tables, wanted: str) -> str | None:
    """Return the name that a column of the events' file is kept under. It may have another role too."""
    own = tables.schemas[0].columns if tables.schemas else {}
    kept = [name for name in tables.values if name_key(own.get(name, name)) == name_key(wanted)]
    kept = kept or [name for name in tables.values if name_key(name) == name_key(wanted)]
    return kept[-1] if kept else None
