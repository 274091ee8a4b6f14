"""A real PostgreSQL on loopback, as root or as any other user."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support import free_port, need_module, unavailable


@dataclass(frozen=True)
class Postgres:
    port: int

    def url(self, name="postgres"):
        return f"postgresql://board@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        import psycopg

        name = f"board_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


def _binaries():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        unavailable("PostgreSQL's initdb is neither on PATH nor in /usr/lib/postgresql")
    return found[-1].parent


@contextmanager
def postgres_server():
    need_module("psycopg")
    binaries, server = _binaries(), Postgres(free_port())
    # PostgreSQL refuses to run as root, and pytest's own folders are closed to other users.
    account = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="evalrs-postgres-") as folder, tempfile.TemporaryFile() as log:
        if account:
            os.chown(folder, account["user"], account["group"])
        how = {"cwd": folder, "stdout": log, "stderr": log, **account}
        create = ["-U", "board", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]
        subprocess.run([binaries / "initdb", "-D", "data", *create], check=True, **how)
        settings = ["-h", "127.0.0.1", "-p", str(server.port), "-k", "", "-F", "-c", "timezone=Asia/Tokyo"]
        process = subprocess.Popen([binaries / "postgres", "-D", "data", *settings], **how)
        try:
            _wait(server, process, log)
            yield server
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()


def _wait(server, process, log):
    import psycopg

    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        try:
            psycopg.connect(server.url()).close()
            return
        except psycopg.OperationalError:
            time.sleep(0.1)
    log.seek(0)
    raise RuntimeError(f"PostgreSQL did not start:\n{log.read().decode()[-2000:]}")
