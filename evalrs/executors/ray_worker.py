"""What runs in a Ray worker, which may have none of the driver's files."""

import hashlib
import importlib
import os
import pickle
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evalrs.errors import InputError
from evalrs.executors.executor import Raised, Shared
from evalrs.executors.packing import Packed, pack
from evalrs.executors.resources import thread_environment
from evalrs.executors.user_code import declare_packages
from evalrs.executors.worker import perform
from evalrs.version import __version__


@dataclass(frozen=True)
class WorkerSetup:
    """What a Ray worker needs before it can run a task, including the source of the user's modules."""

    version: str
    cpus: int
    sources: dict[str, bytes]
    bare_packages: list[str]


def run(
    setting: WorkerSetup, call: Packed, alive: list[Shared], keys: list[Shared], *values: Packed
) -> list[np.ndarray]:
    if setting.version != __version__:
        message = (
            f"A Ray node has evalrs {__version__}, and this machine {setting.version}. Install the same."
        )
        return pack(Raised(InputError(message), "")).parts
    _limit_threads(setting.cpus)
    _install(setting)
    return perform(call, dict(zip(keys, values, strict=True)).__getitem__, alive).parts


def _limit_threads(cpus: int) -> None:
    from threadpoolctl import threadpool_limits

    os.environ.update(thread_environment(cpus))  # for libraries that are not loaded yet
    threadpool_limits(cpus)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(cpus)
    if "pyarrow" in sys.modules:
        sys.modules["pyarrow"].set_cpu_count(cpus)


def _install(setting: WorkerSetup) -> None:
    """Put the user's source files where imports find them. They lie in Ray's session folder, and go with it."""
    import ray

    digest = hashlib.sha256(pickle.dumps(sorted(setting.sources.items()))).hexdigest()[:16]
    folder = Path(ray._private.worker._global_node.get_session_dir_path(), f"evalrs-code-{digest}")
    if str(folder) in sys.path:
        return
    if not folder.exists():
        scratch = Path(tempfile.mkdtemp(dir=folder.parent))
        for name, text in setting.sources.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(text)
        try:
            scratch.rename(folder)
        except OSError:  # another worker was first
            shutil.rmtree(scratch, ignore_errors=True)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    declare_packages({name: [str(folder / name)] for name in setting.bare_packages})
