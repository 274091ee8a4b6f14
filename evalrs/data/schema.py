"""What was decided about a table before its rows were read."""

from dataclasses import dataclass, field

EVENT_PARTS = ("events", "validation", "test")


@dataclass(frozen=True)
class Schema:
    """The meaning of each column of one table of a data set.

    Attributes:
        part: "events", "validation", "test", "users" or "items".
        file: The table's name, without the folders above it.
        roles: The table's column for each role that has one.
        columns: For each name that the data set keeps a column under, the table's own name for it.
    """

    part: str = "events"
    file: str = ""
    roles: dict[str, str] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)

    def kept_name(self, column: str) -> str | None:
        """Return the data set's name for a column of the table. Of two, it is the one without a role of its own."""
        kept = [name for name, own in self.columns.items() if own == column]
        return kept[-1] if kept else None
