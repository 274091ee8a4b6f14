"""The executors that have workers, and choosing one by name."""

import re
from typing import Any

from evalrs.errors import InputError
from evalrs.executors.executor import Executor, Pool, Serial
from evalrs.executors.resources import Resources, whole_number

_ADDRESS = re.compile(r"auto|(\[[0-9a-fA-F:]+\]|[\w.-]+):(?P<port>\d{1,5})")
_CHOICES = "Use serial, processes, processes:4 (for four workers), ray, or ray:HOST:PORT for a cluster."


class _WithWorkers(Executor):
    """An executor that runs tasks outside this process."""

    def __init__(self, workers: Any, cpus: Any, gpus: Any, memory: Any, retries: Any) -> None:
        self.workers = None if workers is None else whole_number("workers", workers, least=1)
        self.needs = Resources.of(cpus, gpus, memory)
        self.retries = whole_number("retries", retries, least=0)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.needs} for each task>"


class Processes(_WithWorkers):
    """Worker processes on this machine.

    Args:
        workers: The most tasks at once. By default, as many as fit.
        cpus: For each task, whose libraries get that many threads.
        gpus: For each task.
        memory: For each task, as in "4GB".
        retries: How often a task whose worker died is tried again.

    Examples:
        >>> with evalrs.executors.Processes(workers=1) as executor:
        ...     list(executor.map(abs, [-1, -2]))
        [1, 2]
    """

    def __init__(
        self,
        workers: int | None = None,
        *,
        cpus: int = 1,
        gpus: float = 0,
        memory: int | str | None = None,
        retries: int = 2,
    ) -> None:
        super().__init__(workers, cpus, gpus, memory, retries)

    def _new_pool(self) -> Pool:
        from evalrs.executors.process_pool import ProcessPool

        return ProcessPool(self.needs, self.workers)


class Ray(_WithWorkers):
    """An executor that runs Ray tasks. It has the options of `Processes`.

    Args:
        address: "HOST:PORT" of a cluster's head, or "auto". With none, the Ray that this process is connected to,
            else a private one on loopback.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        workers: int | None = None,
        cpus: int = 1,
        gpus: float = 0,
        memory: int | str | None = None,
        retries: int = 2,
    ) -> None:
        found = _ADDRESS.fullmatch(address) if isinstance(address, str) else None
        if address is not None and (not found or int(found["port"] or 0) > 65535):
            raise InputError(
                f"The Ray address is {address!r}. Give the HOST:PORT that `ray start --head` printed, or auto, "
                "and run this on one of the cluster's machines."
            )
        super().__init__(workers, cpus, gpus, memory, retries)
        self.address = address

    def _new_pool(self) -> Pool:
        from evalrs.executors.ray_pool import RayPool

        return RayPool(self.address, self.needs, self.workers)


def choose_executor(
    spec: Executor | str | None,
    *,
    workers: int | None = None,
    cpus: int | None = None,
    gpus: float | None = None,
    memory: int | str | None = None,
) -> Executor:
    """The executor that `--executor` or `executor=` names."""
    given: dict[str, Any] = {"workers": workers, "cpus": cpus, "gpus": gpus, "memory": memory}
    options = {name: value for name, value in given.items() if value is not None}
    kind, colon, detail = spec.strip().partition(":") if isinstance(spec, str) else ("", "", "")
    kind = kind.lower()
    if spec is None or isinstance(spec, Executor) or (kind == "serial" and not colon):
        if options:
            raise InputError(
                f"Setting {' and '.join(options)} needs an executor with workers, chosen by name: processes or ray."
            )
        return spec if isinstance(spec, Executor) else Serial()
    if kind == "processes" and not colon:
        return Processes(**options)
    if kind == "processes" and detail.isdecimal():
        if options.setdefault("workers", int(detail)) != int(detail):
            raise InputError(f"The executor is {spec!r}, but workers is {workers}. Give the number once.")
        return Processes(**options)
    if kind == "ray":
        return Ray((spec if detail.startswith("//") else detail) if colon else None, **options)
    raise InputError(f"The executor is {spec!r}. {_CHOICES}")
