"""What a task asks for, and what this machine has."""

import math
import numbers
import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalrs.errors import InputError
from evalrs.io.memory import total_memory

TASK_CPUS = "EVALRS_TASK_CPUS"  # set in workers only

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "LOKY_MAX_CPU_COUNT",
)
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *([kmgt])(i?)b?", re.IGNORECASE)
_LEAST_MEMORY = 10**6


@dataclass(frozen=True)
class Resources:
    """The resources that one task needs. They decide how many tasks run at once; memory is reserved, not enforced."""

    cpus: int = 1
    gpus: float = 0
    memory: int = 0  # bytes

    @classmethod
    def of(cls, cpus: Any, gpus: Any, memory: Any) -> "Resources":
        if not isinstance(gpus, int | float) or not 0 <= gpus < math.inf or (gpus > 1 and gpus % 1):
            raise InputError(f"gpus is {gpus!r}. Give a whole number, or a share of one GPU such as 0.5.")
        return cls(whole_number("cpus", cpus, least=1), gpus, _bytes(memory))

    def fitting(self, cpus: float, gpus: float, memory: float) -> int:
        """How many such tasks a machine holds."""
        counts = [cpus // self.cpus]
        if self.gpus:
            counts.append(gpus // self.gpus if self.gpus >= 1 else gpus * int(1 / self.gpus))
        if self.memory:
            counts.append(memory // self.memory)
        return int(min(counts))

    def __str__(self) -> str:
        return f"{self.cpus} CPU(s), {self.gpus:g} GPU(s)" + (
            f" and {self.memory / 1e9:.3g} GB" if self.memory else ""
        )


def whole_number(name: str, value: Any, *, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number from {least} up.")
    return int(value)


def local_slots(needs: Resources, workers: int | None) -> int:
    """Return how many tasks can run at once on this machine. `workers` may exceed the CPUs, since tasks may wait more
    than they compute, but not the GPUs or memory.
    """
    cpus = usable_cpus()
    memory = total_memory()
    gpus = len(visible_gpus()) if needs.gpus else 0
    if not needs.fitting(cpus, gpus, memory):
        raise InputError(
            f"Each task asks for {needs}, and this machine has {Resources(cpus, gpus, memory)}. Ask for less."
        )
    return needs.fitting(workers * needs.cpus if workers else cpus, gpus, memory)


def in_worker() -> bool:
    return TASK_CPUS in os.environ


def usable_cpus() -> int:
    """The task's CPUs inside a worker; elsewhere, those that affinity and a container's quota leave."""
    if in_worker():
        return int(os.environ[TASK_CPUS])
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        count = min(count, math.ceil(int(quota) / int(period)))
    return count


def visible_gpus() -> list[str]:
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in named.replace(" ", "").split(",") if name not in ("", "-1")]
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    return re.findall(r"^GPU (\d+):", listing, re.MULTILINE)


def gpus_of_slot(slot: int, needs: Resources) -> list[str]:
    gpus = visible_gpus()
    each = math.ceil(needs.gpus)
    return [gpus[(slot * each + offset) % len(gpus)] for offset in range(each)]


def thread_environment(cpus: int) -> dict[str, str]:
    return dict.fromkeys((TASK_CPUS, *_THREAD_VARIABLES), str(cpus))


def _bytes(memory: Any) -> int:
    if memory is None:
        return 0
    size = int(memory) if isinstance(memory, str) and memory.isdecimal() else memory
    if isinstance(size, str) and (found := _SIZE.fullmatch(size.strip())):
        size = float(found[1]) * (1024 if found[3] else 1000) ** ("kmgt".index(found[2].lower()) + 1)
    if not isinstance(size, int | float) or not _LEAST_MEMORY <= size < math.inf:
        raise InputError(f"memory is {memory!r}. Give a size with its unit, such as '4GB' or '512MiB'.")
    return int(size)
