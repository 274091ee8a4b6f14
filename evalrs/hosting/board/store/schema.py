"""The tables as they are today. Any change here needs a migration in migrations/versions."""

from datetime import datetime, timezone
from typing import Any

import sqlalchemy as sa
from sqlalchemy import JSON, Boolean, Double, Integer, LargeBinary, Text


class Moment(sa.TypeDecorator[datetime]):
    """Stored as UTC with no zone, because SQLite would drop the zone without converting."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.astimezone(timezone.utc).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value and value.replace(tzinfo=timezone.utc)


def _required(name: str, *definition: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *definition, nullable=False, **options)


def _key(name: str, *definition: Any) -> sa.Column[Any]:
    return sa.Column(name, *definition, primary_key=True)


metadata = sa.MetaData()

teams = sa.Table(
    "teams",
    metadata,
    _key("id", Text),
    _required("name", Text),
    _required("name_key", Text, unique=True),
    _required("email", Text, index=True),
    _required("created_at", Moment),
    _required("banned", Boolean, default=False),
)

tokens = sa.Table(
    "tokens",
    metadata,
    _key("digest", Text),
    sa.Column("team_id", Text, sa.ForeignKey("teams.id")),  # null for the organizer's
    _required("created_at", Moment),
)

entries = sa.Table(
    "entries",
    metadata,
    _key("id", Integer),
    _required("team_id", Text, sa.ForeignKey("teams.id")),
    _required("phase", Text),
    _required("arrived_at", Moment),
    _required("status", Text),
    _required("digest", Text),
    _required("file_name", Text),
    sa.Column("fault", Text),
    _required("chosen", Boolean, default=False),
    sa.Column("origin_id", Integer),
    _required("kept", Boolean),
    _required("attempts", Integer, default=0),
    sa.Column("merit", Double),  # the public ranking metric, signed so that more is better
    _required("label", Text, server_default=""),
    sa.Column("cause", Text),
    sa.Index("ix_entries_team", "team_id", "phase", "arrived_at"),
    sa.Index("ix_entries_digest", "team_id", "digest"),
    sa.Index("ix_entries_status", "status", "phase"),
)

scores = sa.Table(
    "scores",
    metadata,
    _key("entry_id", Integer, sa.ForeignKey("entries.id")),
    _key("part", Text),
    _required("summary", JSON),
    _required("draws", LargeBinary),
    _required("details", JSON),
)

# One row per team and phase, so that showing the board never reads the other entries.
standings = sa.Table(
    "standings",
    metadata,
    _key("phase", Text),
    _key("team_id", Text, sa.ForeignKey("teams.id")),
    _required("entry_id", Integer, sa.ForeignKey("entries.id")),
    _required("entries", Integer),
    _required("stamp", Text),  # new whenever the row, or its entry's score, may have changed
)

# What each phase's stored scores and standings were computed under.
rules = sa.Table("rules", metadata, _key("phase", Text), _required("digest", Text), _required("counts", Text))

# The close for which the organizer has let the private ranking be seen. One row at most.
reveals = sa.Table("reveals", metadata, _key("closed_at", Moment))

principals = sa.Table(
    "principals", metadata, _key("team_id", Text, sa.ForeignKey("teams.id")), _required("arn", Text)
)

finals = sa.Table(
    "finals",
    metadata,
    _key("id", Integer),
    _required("team_id", Text, sa.ForeignKey("teams.id"), index=True),
    sa.Column("url", Text),
    sa.Column("digest", Text),
    _required("arrived_at", Moment),
)

verdicts = sa.Table(
    "verdicts",
    metadata,
    _key("entry_id", Integer, sa.ForeignKey("entries.id")),
    sa.Column("final_id", Integer, sa.ForeignKey("finals.id")),
    _required("verdict", JSON),
    _required("report", JSON),
    _required("created_at", Moment),
)

outbox = sa.Table(
    "outbox",
    metadata,
    _key("id", Integer),
    _required("team_id", Text, sa.ForeignKey("teams.id"), index=True),
    _required("subject", Text),
    sa.Column("body", Text),  # null for a mail with a token, which is made as it is sent
    _required("created_at", Moment),
    _required("attempts", Integer, default=0),
    sa.Column("due_at", Moment, index=True),  # null once sent, or refused for good
    sa.Column("error", Text),
)

bucket_objects = sa.Table(
    "bucket_objects", metadata, _key("fingerprint", Text), _required("taken_at", Moment)
)

audit = sa.Table(
    "audit",
    metadata,
    _key("id", Integer),
    _required("at", Moment),
    _required("actor", Text),
    _required("action", Text),
)
