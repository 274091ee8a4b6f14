"""Reading from memory-mapped columns without keeping them in this process's memory."""

import mmap
from typing import Any

import numpy as np


def gather(column: np.ndarray, rows: np.ndarray) -> np.ndarray:
    values = column.take(rows)
    release(column)
    return values


def release(column: np.ndarray) -> None:
    """Unmap the pages of a read-only mapped column. They stay in the system's cache, and return when read."""
    owner: Any = column
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and memoryview(owner).readonly and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)
