"""A private Ray that listens on loopback only, and contacts no other host."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from evalrs.errors import EvalRSError
from evalrs.executors.children import Children
from evalrs.io.files import write_atomic

LOOPBACK = "127.0.0.1"

_ENVIRONMENT = {
    # Ray's switch for a single machine. Without it, 127.0.0.1 is replaced by the address that routes to 8.8.8.8.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
_TOKEN = "RAY_AUTH_TOKEN"
_LARGEST_STORE = 2 << 30  # what does not fit goes to disk
_LONGEST_FOLDER = 16  # Ray's sockets lie below it, and their paths may have 103 characters
_START_SECONDS = 180


class LocalRay:
    """A node for each of `nodes`, the head first, with resources as in `{"num_cpus": 2}`. `close` ends them.

    Until then this process holds a new token, which keeps the machine's other users out where Ray checks one.
    """

    def __init__(
        self,
        nodes: Sequence[Mapping[str, Any]],
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        too_long = os.name == "posix" and len(tempfile.gettempdir()) > _LONGEST_FOLDER
        self._children = Children("/tmp" if too_long else None)
        self._earlier_token = os.environ.get(_TOKEN)
        try:
            _use_token(secrets.token_hex(32))
            started = self._start(nodes, env or {}, cwd)
        except BaseException:
            self.close()
            raise
        self.address: str = started["address"]
        self.raylets: list[int] = started["raylets"]  # each node's workers are children of its raylet

    def close(self) -> None:
        _use_token(self._earlier_token)
        self._children.close()

    def _start(self, nodes: Sequence[Mapping[str, Any]], env: Mapping[str, str], cwd: Path | None) -> Any:
        """Start a private Ray in a child process, and wait for it."""
        folder = self._children.folder
        log = folder / "start.log"
        ready = folder / "started.json"
        with log.open("wb") as output:
            child = self._children.start(
                f"{__name__}:serve",
                [ready, json.dumps(nodes)],
                env={**_ENVIRONMENT, "RAY_TMPDIR": str(folder), **env},
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + _START_SECONDS
        while not ready.exists():
            if child.poll() is not None or time.monotonic() > deadline:
                said = log.read_text(errors="replace")[-1500:].strip()
                raise EvalRSError(
                    f"Ray did not start. The processes executor needs no Ray. Ray said:\n{said}"
                )
            time.sleep(0.05)
        return json.loads(ready.read_text())


def serve(ready: str, nodes: str) -> None:
    """The program that starts the nodes, and leads their session."""
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # Ray's API server starts even with no dashboard, and asks the clouds' metadata addresses where it is even
    # with usage statistics off. Ray has no option against either, and tasks do not need the server.
    if not hasattr(Node, "start_api_server"):
        raise SystemExit(
            "This version of Ray is unknown to evalrs. Start Ray yourself, and pass its address."
        )
    Node.start_api_server = lambda *_, **__: None
    common = {
        "node_ip_address": LOOPBACK,
        "include_dashboard": False,
        "no_monitor": True,
        "dashboard_agent_listen_port": 0,
        "object_store_memory": min(_LARGEST_STORE, psutil.virtual_memory().total // 8),
    }
    cluster = Cluster(shutdown_at_exit=False)
    started = [cluster.add_node(**{**common, **node}) for node in json.loads(nodes)]
    raylets = [node.all_processes["raylet"][0].process.pid for node in started]
    write_atomic(ready, json.dumps({"address": cluster.address, "raylets": raylets}))
    while True:
        time.sleep(3600)


def _use_token(token: str | None) -> None:
    if token is None:
        os.environ.pop(_TOKEN, None)
    else:
        os.environ[_TOKEN] = token
    if loader := getattr(sys.modules.get("ray._raylet"), "AuthenticationTokenLoader", None):
        loader.instance().reset_cache()
