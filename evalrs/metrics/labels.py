"""Which slices each user or target is in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from evalrs.data.codes import ranges
from evalrs.lists.outcomes import owners_of

NO_SLICE = -1
MAX_SLICES = 1000  # what a result file holds


@dataclass(frozen=True, eq=False)
class Labels:
    """Row i is in the slice `names[codes[i]]`, or in none when its code is `NO_SLICE`.

    With `starts`, the slices overlap: row i is in each of `codes[starts[i]:starts[i + 1]]`.
    """

    codes: np.ndarray
    names: tuple[str, ...]
    starts: np.ndarray | None = None

    @property
    def rows(self) -> np.ndarray | slice:
        """An index that gives the row of each code."""
        return slice(None) if self.starts is None else owners_of(self.starts)

    @property
    def counts(self) -> np.ndarray:
        """The number of each row's codes."""
        return np.ones(len(self.codes), dtype=np.int64) if self.starts is None else np.diff(self.starts)

    def take(self, rows: np.ndarray | slice) -> "Labels":
        if self.starts is None:
            return Labels(self.codes[rows], self.names)
        counts = self.counts[rows]
        return Labels(self.codes[ranges(self.starts[:-1][rows], counts)], self.names, starts_of(counts))

    def crossed(self, other: "Labels") -> tuple[np.ndarray | slice, np.ndarray]:
        """The row and the cell, in a table of these slices by the other's, of each pair of slices that a row is in."""
        rows = self.rows
        theirs = other.take(self.rows)
        pairs = theirs.rows
        cells = self.codes[pairs] * len(other.names) + theirs.codes
        return pairs if isinstance(rows, slice) else rows[pairs], cells

    @classmethod
    def joined(cls, parts: Sequence["Labels"]) -> "Labels":
        """The rows of all parts, which have the same names."""
        overlap = any(part.starts is not None for part in parts)
        starts = starts_of(np.concatenate([part.counts for part in parts])) if overlap else None
        return cls(np.concatenate([part.codes for part in parts]), parts[0].names, starts)

    @classmethod
    def of(cls, values: Any, *, missing: str | None) -> "Labels":
        """A slice for each distinct value, in the order of their text. Blanks form the slice `missing`, if any."""
        codes, distinct = pd.factorize(pd.Series(values))
        texts = [_text(value) for value in distinct]
        if missing is not None and (codes < 0).any():
            codes = np.where(codes < 0, len(texts), codes)
            texts.append(missing)
        names = sorted(set(texts))
        position = {name: code for code, name in enumerate(names)}
        recode = np.array([*(position[text] for text in texts), NO_SLICE], dtype=np.int32)
        return cls(recode[codes], tuple(names))

    @classmethod
    def binned(cls, values: np.ndarray, edges: Sequence[float]) -> "Labels":
        """Bins closed on the left and named by their lower edge. What lies below the first edge joins its bin."""
        codes = np.maximum(np.searchsorted(edges, values, side="right") - 1, 0)
        return cls(np.where(pd.isna(values), NO_SLICE, codes).astype(np.int32), tuple(map(_text, edges)))


def starts_of(counts: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(counts))


def _text(value: Any) -> str:
    # One blank turns a column of whole numbers into floats, which must not rename its slices.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def quantile_codes(
    numbers: np.ndarray, bins: int, *, ties: Literal["average", "min"] = "average"
) -> np.ndarray:
    """Each number's bin, of `bins` that are equally full. Equal numbers share that of their middle or first rank."""
    _, distinct, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    places = np.cumsum(counts) - (counts if ties == "min" else counts / 2)
    return (places * bins // max(len(numbers), 1)).astype(np.int32)[distinct]
