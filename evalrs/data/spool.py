"""Columns that grow on disk batch by batch, so that memory does not grow with them."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from evalrs.data.ids import Ids

BLOCK = 1 << 20

_INT32 = np.iinfo(np.int32)
_MAX_FLAGS = 1 << 26


def narrowed(values: np.ndarray) -> np.ndarray:
    """Integers as int32 if they all fit, else as int64. Other values as they are."""
    if values.dtype.kind not in "iu" or values.dtype == np.int32:
        return values
    low, high = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    if low >= _INT32.min and high <= _INT32.max:
        return values.astype(np.int32)
    return values.astype(np.int64, copy=False) if high < 1 << 63 else values


class Spool:
    """A file of raw values. Its type widens when a batch needs that."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.dtype = np.dtype(np.int32)
        self.length = 0

    def append(self, values: np.ndarray) -> None:
        values = narrowed(values)
        dtype = np.promote_types(self.dtype, values.dtype) if self.length else values.dtype
        if self.length and dtype != self.dtype:
            self.rewrite(lambda block: block.astype(dtype))
        self.dtype = dtype
        with self.path.open("ab") as file:
            file.write(np.ascontiguousarray(values, dtype).view(np.uint8).data)
        self.length += len(values)

    def blocks(self) -> Iterator[np.ndarray]:
        with self.path.open("rb") as file:
            while block := file.read(BLOCK * self.dtype.itemsize):
                yield np.frombuffer(block, self.dtype)

    def rewrite(self, change: Callable[[np.ndarray], np.ndarray]) -> None:
        scratch, dtype = self.path.with_suffix(".new"), self.dtype
        with scratch.open("wb") as file:
            for block in map(change, self.blocks()):
                file.write(block.view(np.uint8).data)
                dtype = block.dtype
        scratch.replace(self.path)
        self.dtype = dtype


class IdSpool(Spool):
    """Ids, all integers or all text, which become codes once every id is known."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._texts: dict[str, int] = {}

    def append(self, values: np.ndarray) -> None:
        if values.dtype.kind in "OU":
            codes, distinct = pd.factorize(values)
            numbers = [self._texts.setdefault(text, len(self._texts)) for text in distinct]
            values = np.array([*numbers, -1], np.int32)[codes]  # a missing text has the code -1
        super().append(values)

    def distinct(self) -> np.ndarray:
        if self._texts:
            return np.array(list(self._texts), dtype=object)
        seen = np.zeros(_MAX_FLAGS, bool)  # untouched pages take no memory
        top, others = 0, [np.empty(0, self.dtype)]
        for block in self.blocks():
            if block.min() >= 0 and (high := int(block.max())) < _MAX_FLAGS:
                seen[block] = True
                top = max(top, high)
                continue
            others.append(pd.unique(block))
            if sum(map(len, others)) > 2 * len(others[0]):
                others = [pd.unique(np.concatenate(others))]
        return pd.unique(np.concatenate([np.flatnonzero(seen[: top + 1]).astype(self.dtype), *others]))

    def encode(self, ids: Ids) -> None:
        """Replace each id by its code in `ids`."""
        if self._texts:
            self.rewrite(np.append(ids.codes(self.distinct()), np.int32(-1)).take)
        else:
            self.rewrite(ids.codes)
