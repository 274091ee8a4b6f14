"""Histories and lists by the categories of their items. A mix is a sparse matrix of users by categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

SEPARATOR = "|"
SMOOTHING = 0.01
MAX_MISCALIBRATION = -float(np.log2(SMOOTHING))


def memberships(column: pd.Series) -> sparse.csr_matrix:
    """Items by categories. An item of several ("Drama|War", or a list) is shared equally among them."""
    return memberships_and_names(column)[0]


def memberships_and_names(column: pd.Series) -> tuple[sparse.csr_matrix, pd.Index]:
    owners, codes, categories = _parts(column, SEPARATOR)
    shares = 1 / np.bincount(owners, minlength=len(column))[owners]
    return sparse.csr_matrix((shares, (owners, codes)), shape=(len(column), len(categories))), categories


def spread(column: pd.Series, *, split_text: bool = True) -> tuple[pd.Series, np.ndarray | None]:
    """Each cell's distinct categories end to end, with a blank for a cell of none, and where each cell's begin.

    A column with no cell of several is returned as it is, with None.
    """
    separator = SEPARATOR if split_text else None
    if not _has_several(column, separator):
        return column, None
    owners, codes, categories = _parts(column, separator)
    width = len(categories) + 1
    empty = np.flatnonzero(np.bincount(owners, minlength=len(column)) == 0)
    owners, codes = np.divmod(np.unique(np.append(owners * width + codes, empty * width + width - 1)), width)
    values = pd.Series([*categories, None], dtype=object, name=column.name).take(codes)
    return values.reset_index(drop=True), np.searchsorted(owners, np.arange(len(column) + 1))


def mix(items: sparse.csr_matrix, categories: sparse.csr_matrix) -> sparse.csr_matrix:
    """Each category's share of each user's items. A user with no item in any category has an empty row."""
    counts = (items @ categories).tocsr()
    counts.data /= np.repeat(_row_sums(counts), np.diff(counts.indptr))
    return counts


def impurity(shares: sparse.csr_matrix) -> np.ndarray:
    """1 − Σ share², the chance that two draws differ in category; NaN for an empty row."""
    # Rounded, since the order of a sum must not make equal mixes differ, and so correlate with something.
    return np.where(np.diff(shares.indptr) > 0, np.round(1 - _row_sums(shares.power(2)), 12), np.nan)


def miscalibration(history: sparse.csr_matrix, recommended: sparse.csr_matrix) -> np.ndarray:
    """KL(p ‖ 0.99 q + 0.01 p) in bits, for the history's mix p and the list's q (Steck, RecSys 2018).

    From 0 to log2(100), which an empty list gets. NaN for an empty history.
    """
    if not history.nnz:
        return np.full(history.shape[0], np.nan)
    wanted = history.tocoo()
    recommended.sort_indices()
    given = np.asarray(recommended[wanted.row, wanted.col]).ravel()
    terms = wanted.data * np.log2(wanted.data / ((1 - SMOOTHING) * given + SMOOTHING * wanted.data))
    divergence = np.bincount(wanted.row, weights=terms, minlength=history.shape[0])
    return np.where(np.diff(history.indptr) > 0, np.maximum(divergence, 0), np.nan)


def tree_paths(levels: Sequence[pd.Series]) -> np.ndarray:
    """Return each row's path down from the root as codes, padded with −1.

    `levels` run from the root to the leaves, and a cell may hold several ("Rock > Punk", or a list). A path
    ends at its first blank.
    """
    steps = []
    whole = np.ones(len(levels[0]), dtype=bool)
    for level in levels:
        owners, codes, _ = _parts(level, ">")
        whole &= np.bincount(owners, minlength=len(level)) > 0
        steps.append((owners[whole[owners]], codes[whole[owners]]))
    owners, codes = (np.concatenate(part) for part in zip(*steps, strict=True))
    depths = pd.Series(owners).groupby(owners).cumcount().to_numpy(dtype=np.int64)
    paths = np.full((len(whole), depths.max(initial=0) + 1), -1)
    paths[owners, depths] = codes
    return paths


def tree_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The edges between the ends of two paths, row by row; NaN where either is empty."""
    shared = np.logical_and.accumulate((first == second) & (first >= 0), axis=1).sum(axis=1)
    edges = (first >= 0).sum(axis=1) + (second >= 0).sum(axis=1) - 2 * shared
    return np.where((first[:, 0] >= 0) & (second[:, 0] >= 0), edges, np.nan)


def _has_several(column: pd.Series, separator: str | None) -> bool:
    if column.dtype.kind in "biufmM":
        return False
    try:
        cells = column.dropna().unique().tolist()
    except (TypeError, NotImplementedError):  # lists cannot be hashed
        return True
    return any(
        bool(separator and separator in cell) if isinstance(cell, str) else pd.api.types.is_list_like(cell)
        for cell in cells
    )


def _parts(column: pd.Series, separator: str | None) -> tuple[np.ndarray, np.ndarray, pd.Index]:
    """The row and the code of each part of each cell, and the part that each code stands for."""

    def split(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        return [part.strip() or None for part in (cell.split(separator) if separator else [cell])]

    parts = column.reset_index(drop=True)
    if not pd.api.types.is_numeric_dtype(parts):
        parts = parts.astype(object).map(split).explode()
    codes, distinct = pd.factorize(parts)
    return parts.index.to_numpy()[codes >= 0], codes[codes >= 0], distinct


def _row_sums(matrix: sparse.csr_matrix) -> np.ndarray:
    return np.asarray(matrix.sum(axis=1)).ravel()
