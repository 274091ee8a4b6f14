"""Ray nodes that listen on loopback only, and contact no other host."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

import psutil

from evalrs.errors import EvalRSError
from evalrs.executors.children import Children
from evalrs.executors.resources import usable_cpus

LOOPBACK = "127.0.0.1"

_ENVIRONMENT = {
    # Ray's switch for a single machine. Without it, 127.0.0.1 is replaced by the address that routes to 8.8.8.8.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
_TOKEN = "RAY_AUTH_TOKEN"
_FREE_PORTS = ("min-worker-port", "max-worker-port", "dashboard-agent-listen-port")
_LARGEST_STORE = 2 << 30  # what does not fit goes to disk
_LONGEST_FOLDER = 16  # Ray's sockets lie below it, and their paths may have 103 characters
_START_SECONDS = 120


class LocalRay:
    """A head node, to which others can be added. `close` ends them all.

    Until then this process holds a new token, without which Ray lets none of the machine's other users in.
    """

    def __init__(self, *, cpus: int | None = None, store_bytes: int | None = None) -> None:
        too_long = os.name == "posix" and len(tempfile.gettempdir()) > _LONGEST_FOLDER
        self._children = Children("/tmp" if too_long else None)
        self._store_bytes = store_bytes or min(_LARGEST_STORE, psutil.virtual_memory().total // 8)
        self._nodes = 0
        self._earlier_token = os.environ.get(_TOKEN)
        _use_token(secrets.token_hex(32))
        head = ["--head", "--port=0", "--include-dashboard=false", "--no-monitor"]
        try:
            self._start(
                [*head, f"--temp-dir={self._children.folder}"], usable_cpus() if cpus is None else cpus, {}
            )
            self.address = (self._children.folder / "ray_current_cluster").read_text().strip()
        except BaseException:
            self.close()
            raise

    def add_node(self, *, cpus: int, env: Mapping[str, str], cwd: Path) -> int:
        """Returns the id of the process that the node's processes descend from."""
        return self._start([f"--address={self.address}"], cpus, env, cwd)

    def close(self) -> None:
        _use_token(self._earlier_token)
        self._children.close()

    def _start(
        self, options: Iterable[str], cpus: int, env: Mapping[str, str], cwd: Path | None = None
    ) -> int:
        self._nodes += 1
        log, ready = (self._children.folder / f"node-{self._nodes}.{end}" for end in ("log", "ready"))
        common = [
            f"--node-ip-address={LOOPBACK}",
            f"--num-cpus={cpus}",
            f"--object-store-memory={self._store_bytes}",
            "--disable-usage-stats",
            *(f"--{name}=0" for name in _FREE_PORTS),
        ]
        with log.open("wb") as output:
            node = self._children.start(
                f"{__name__}:serve",
                [ready, *options, *common],
                env={**_ENVIRONMENT, "RAY_TMPDIR": str(self._children.folder), **env},
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + _START_SECONDS
        while not ready.exists():
            if node.poll() is not None or time.monotonic() > deadline:
                said = log.read_text(errors="replace")[-1500:].strip()
                raise EvalRSError(
                    f"Ray did not start. The processes executor needs no Ray. Ray said:\n{said}"
                )
            time.sleep(0.05)
        return node.pid


def _use_token(token: str | None) -> None:
    if token is None:
        os.environ.pop(_TOKEN, None)
    else:
        os.environ[_TOKEN] = token
    if loader := getattr(sys.modules.get("ray._raylet"), "AuthenticationTokenLoader", None):
        loader.instance().reset_cache()


def serve(ready: str, *options: str) -> None:
    """A node's program: `ray start`, without the API server."""
    from ray._private.node import Node
    from ray.scripts.scripts import start

    # That server starts even with no dashboard, and asks the clouds' metadata addresses where it is even with
    # usage statistics off. Ray has no option against either, and tasks do not need the server.
    if not hasattr(Node, "start_api_server"):
        raise SystemExit(
            "This version of Ray is unknown to evalrs. Start Ray yourself, and pass its address."
        )
    Node.start_api_server = lambda *_, **__: None
    start.main(list(options), standalone_mode=False)
    Path(ready).touch()
    while True:  # as the leader of the node's session
        time.sleep(3600)
