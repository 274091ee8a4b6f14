"""Reading from memory-mapped columns without keeping them in this process's memory."""

import mmap
from typing import Any

import numpy as np

_STEP = 1 << 20


def gather(column: np.ndarray, rows: np.ndarray, meanings: np.ndarray | None = None) -> np.ndarray:
    """`column[rows]`; with `meanings`, the entries of that which those codes stand for."""
    values = np.empty(len(rows), (column if meanings is None else meanings).dtype)
    for start in range(0, len(rows), _STEP):
        part = column.take(rows[start : start + _STEP])
        values[start : start + _STEP] = part if meanings is None else meanings.take(part)
        release(column)
    return values


def release(column: np.ndarray) -> None:
    """Unmap the pages of a read-only mapped column. They stay in the system's cache, and return when read."""
    owner: Any = column
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and memoryview(owner).readonly and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)
