"""Tasks on Ray: a cluster, the Ray that this process is connected to, or a private one."""

import logging
import signal
import socket
import sys
import threading
import time
from contextlib import ExitStack
from typing import Any

from evalrs.errors import EvalRSError, InputError
from evalrs.executors import ray_worker
from evalrs.executors.executor import Died, Ending, Pool, Shared, Task
from evalrs.executors.packing import Packed
from evalrs.executors.ray_node import LOOPBACK, LocalRay
from evalrs.executors.resources import Resources, local_slots, visible_gpus
from evalrs.executors.user_code import bare_packages, sources
from evalrs.executors.worker import pack_for_workers
from evalrs.extras import require
from evalrs.version import __version__

NODE_WAIT_SECONDS = 600  # for an autoscaler to bring a node that fits

_CONNECT_SECONDS = 10
_QUEUED = 16  # tasks beyond the slots show an autoscaler that there is demand


class RayPool(Pool):
    """A pool whose workers are Ray tasks."""

    def __init__(self, address: str | None, needs: Resources, workers: int | None) -> None:
        self._ray = ray = require("ray", extra="ray")
        self._needs = needs
        self._workers = workers
        self._values: dict[Shared, Any] = {}
        self._tasks: dict[Any, Task] = {}
        self._stranded_since: float | None = None
        with ExitStack() as stack:
            if ray.is_initialized():
                _check_same_cluster(ray, address)
            elif address is None:
                local = LocalRay([_room_for(local_slots(needs, workers), needs)])
                stack.callback(local.close)
                _connect(ray, local.address, stack)
            else:
                _connect(ray, address, stack)
            self.slots = max(1, min(self._fitting(), workers or sys.maxsize))
            self._setting = ray.put(
                ray_worker.WorkerSetup(__version__, needs.cpus, sources(), list(bare_packages()))
            )
            self._run = ray.remote(
                num_cpus=needs.cpus,
                num_gpus=needs.gpus,
                memory=needs.memory or None,
                max_retries=0,  # the executor counts the tries
            )(_as_task())
            self._cleanup = stack.pop_all()

    @property
    def capacity(self) -> int:
        return self._workers or self.slots + _QUEUED

    def put(self, shared: Shared, value: Any) -> None:
        self._values[shared] = self._ray.put(pack_for_workers(value, "What the tasks share"))

    def drop(self, shared: Shared) -> None:
        self._values.pop(shared, None)

    def start(self, task: Task) -> None:
        call = pack_for_workers((task.function, task.arguments), task.label)
        values = [self._values[shared] for shared in task.shared]
        self._tasks[self._run.remote(self._setting, call, list(self._values), task.shared, *values)] = task

    def wait(self) -> tuple[Task, Ending]:
        errors = self._ray.exceptions
        while not (ready := self._ray.wait(list(self._tasks), timeout=1, fetch_local=False)[0]):
            self._watch_for_a_node()
        task = self._tasks.pop(ready[0])
        try:
            return task, Packed(self._ray.get(ready[0])).copy()
        except (errors.RayTaskError, errors.RaySystemError) as error:
            raise EvalRSError(
                f"{task.label}: Ray could not run it. Each node needs the same Python, evalrs and libraries as "
                f"this machine. Ray said:\n{error}"
            ) from None
        except errors.RayError as error:  # the worker, its node or its answer is lost
            return task, Died(type(error).__name__)

    def cancel(self) -> None:
        while self._tasks:
            self._ray.cancel(self._tasks.popitem()[0], force=True)

    def close(self) -> None:
        with self._cleanup:
            self.cancel()
            self._values.clear()
            del self._setting

    def _fitting(self) -> int:
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        return sum(
            self._needs.fitting(*(node.get(name, 0) for name in ("CPU", "GPU", "memory"))) for node in nodes
        )

    def _watch_for_a_node(self) -> None:
        """Fail if no node can run a task, since Ray would wait for ever."""
        problem = f"No Ray node has {self._needs}"
        if self._fitting():
            self._stranded_since = None
        elif self._stranded_since is None:
            self._stranded_since = time.monotonic()
            print(f"{problem}. Waiting up to {NODE_WAIT_SECONDS} s for one.", file=sys.stderr, flush=True)
        elif time.monotonic() - self._stranded_since > NODE_WAIT_SECONDS:
            self._stranded_since = None
            raise InputError(f"{problem}. Add such a node, or ask for less for each task.")


def _room_for(slots: int, needs: Resources) -> dict[str, int]:
    room = {"num_cpus": slots * needs.cpus, "num_gpus": len(visible_gpus()) if needs.gpus else 0}
    return {**room, "memory": slots * needs.memory} if needs.memory else room


def _as_task() -> Any:
    # ray.remote marks the function that it is given, so each connection gets one of its own.
    def evalrs_task(*arguments: Any) -> Any:
        from evalrs.executors.ray_worker import run

        return run(*arguments)

    return evalrs_task


def _connect(ray: Any, address: str, cleanup: ExitStack) -> None:
    """Connect to Ray, and register what must be undone afterwards."""
    host, _, port = address.rpartition(":")
    on_loopback = host in (LOOPBACK, "localhost")
    # ray.init installs handlers of its own, and leaves them.
    cleanup.callback(setattr, sys, "excepthook", sys.excepthook)
    if (
        threading.current_thread() is threading.main_thread()
        and (handler := signal.getsignal(signal.SIGTERM)) is not None
    ):
        cleanup.callback(signal.signal, signal.SIGTERM, handler)
    cleanup.callback(ray.shutdown)
    try:
        if host:  # Ray takes minutes to give up on a wrong address
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        with ExitStack() as stack:
            if on_loopback:  # see ray_node.py
                constants = ray._private.ray_constants
                stack.callback(setattr, constants, "ENABLE_RAY_CLUSTER", constants.ENABLE_RAY_CLUSTER)
                constants.ENABLE_RAY_CLUSTER = False
            ray.init(address, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"Cannot connect to Ray at {address}: {error}\nGive the address that `ray start --head` printed, "
            "and run this on one of the cluster's machines."
        ) from error


def _check_same_cluster(ray: Any, address: str | None) -> None:
    current = ray.get_runtime_context().gcs_address
    if address not in (None, "auto", current) and _resolved(address) != _resolved(current):
        raise InputError(
            f"This process is connected to Ray at {current}, not {address}. Call ray.shutdown() first, "
            "or give no address."
        )


def _resolved(address: Any) -> tuple[str, str]:
    host, _, port = address.rpartition(":")
    try:
        return socket.gethostbyname(host), port
    except OSError:
        return host, port
