"""Connections, transactions and migrations."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config as AlembicConfig
from alembic.util import CommandError

from evalrs.errors import EvalRSError, InputError
from evalrs.extras import require
from evalrs.hosting.board.store.schema import metadata

MIGRATION_LOCK = 0x6576616C  # any number that no other program on the server uses


class DatabaseUnavailable(EvalRSError):
    """The database is down, locked or full. Trying again later may work."""


class Database:
    """The board's SQLite or PostgreSQL database."""

    def __init__(self, url: str) -> None:
        address = _address(url)
        self.name = address.set(query={}).render_as_string(hide_password=True)
        self.is_sqlite = address.get_backend_name() == "sqlite"
        waiting = {"timeout": 30} if self.is_sqlite else {"connect_timeout": 10}
        self.engine = sa.create_engine(
            address,
            connect_args=waiting,
            pool_size=10,
            max_overflow=40,
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,
        )
        # SQLite has one writer. Threads that queue here are served at once; its own waiting is by polling.
        self._writer = threading.Lock() if self.is_sqlite else nullcontext()
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _set_up_sqlite)

    @contextmanager
    def _transaction(self, sqlite_begin: str, isolation: str) -> Iterator[sa.Connection]:
        """Open a transaction, and turn a database failure into a clear error."""
        try:
            with self.engine.connect() as connection:
                if self.is_sqlite:
                    connection.exec_driver_sql(sqlite_begin)
                else:
                    connection.execution_options(isolation_level=isolation)
                yield connection
                connection.commit()
        except sa.exc.DatabaseError as error:
            if type(error) not in (sa.exc.OperationalError, sa.exc.DatabaseError):
                raise
            raise DatabaseUnavailable(
                f"Cannot use the database {self.name}: {_reason(error)}. "
                "Check that it is running and has space."
            ) from error

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent snapshot."""
        with self._transaction("BEGIN", "REPEATABLE READ") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """All or nothing, and on disk when the block ends."""
        with self._writer, self._transaction("BEGIN IMMEDIATE", "READ COMMITTED") as connection:
            yield connection

    def migrate(self) -> None:
        """Bring the schema up to date, or refuse one that a newer release made."""
        with self.writing() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            try:
                command.upgrade(alembic_settings(connection), "head")
            except CommandError as error:
                raise InputError(
                    f"The database {self.name} belongs to a newer evalrs or to another program ({error}). "
                    "Upgrade evalrs, or name an empty database."
                ) from error
            except sa.exc.ProgrammingError as error:
                raise InputError(
                    f"Cannot make the board's tables in {self.name}: {_reason(error)}. "
                    "Name an empty database that this user owns."
                ) from error

    def close(self) -> None:
        self.engine.dispose()


def alembic_settings(connection: sa.Connection) -> AlembicConfig:
    settings = AlembicConfig(attributes={"connection": connection})
    settings.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
    return settings


def _reason(error: sa.exc.DBAPIError) -> str:
    return str(error.orig).strip().splitlines()[0]


def _address(url: str) -> sa.URL:
    if url.startswith("sqlite:///"):
        return sa.URL.create("sqlite", database=url.removeprefix("sqlite:///"))  # a path may hold ? or %
    try:
        address = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        address = None
    if address is None or address.get_backend_name() not in ("postgres", "postgresql"):
        raise InputError("The database must be a URL like postgresql://user:password@host/name, or empty.")
    require("psycopg", extra="server")
    return address.set(drivername="postgresql+psycopg")


def _set_up_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # we say BEGIN ourselves
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def copy_rows(source: Database, target: Database) -> None:
    """One snapshot of `source`, which writers need not wait for."""
    with source.reading() as reading, target.writing() as writing:
        for table in metadata.sorted_tables:
            if writing.execute(table.select().limit(1)).first():
                raise InputError(f"The database {target.name} already holds a board. Name an empty one.")
            rows = reading.execute(table.select().execution_options(yield_per=1000))
            for batch in rows.mappings().partitions():
                writing.execute(table.insert(), [dict(row) for row in batch])
            if not target.is_sqlite and table.autoincrement_column is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, "id")
                writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.id))))
