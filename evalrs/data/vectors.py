"""Item vectors, for the tests that ask how near a pick was."""

from dataclasses import dataclass

import numpy as np

NO_VECTOR = -1


@dataclass(frozen=True)
class ItemVectors:
    """`matrix[rows[code]]` is the float32 vector of the item with that code, unless `rows[code]` is -1.

    An all-zero or non-finite vector has no direction, so `of` gives it no row.
    """

    matrix: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, codes: np.ndarray, n_items: int) -> "ItemVectors":
        """`matrix[i]` belongs to the item `codes[i]`; a negative code is an id outside the catalogue."""
        matrix = np.asarray(matrix, dtype=np.float32)
        usable = (codes >= 0) & np.isfinite(matrix).all(axis=1) & matrix.any(axis=1)
        rows = np.full(n_items, NO_VECTOR, dtype=np.int32)
        rows[codes[usable]] = np.flatnonzero(usable)
        return cls(matrix, rows)

    def rows_of(self, codes: np.ndarray) -> np.ndarray:
        """The row of each code; `NO_VECTOR` also for padding and for ids outside the catalogue."""
        known = (codes >= 0) & (codes < len(self.rows))
        return np.where(known, self.rows.take(codes, mode="clip"), NO_VECTOR)
