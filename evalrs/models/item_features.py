"""An item table as a sparse matrix of items by terms: its categories, words and ranges of numbers."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_ID_NAME = re.compile(r"(?:^|[\W_])(?:id|uuid|guid)$", re.IGNORECASE)
_TEXT_NAME = re.compile(r"(?:^|[\W_])(?:title|description|text|summary|abstract)(?:$|[\W_])", re.IGNORECASE)
_WORD = re.compile(r"\w\w+")
_LETTERS = re.compile(r"[^\W\d_]{2}")
_STEPS = 10  # between the lowest number of a column and its highest


def kind_of(column: pd.Series) -> str:
    """Return how a column is read: as "categories", "text" or "numbers"."""
    if _holds_ids(column) or column.dtype.kind == "b":
        return "categories"
    if column.dtype.kind in "iufmM":
        return "numbers"
    if _TEXT_NAME.search(str(column.name)) or _is_free_text(column.dropna()):
        return "text"
    return "categories"


def is_descriptive(column: pd.Series) -> bool:
    """Return whether a column is used by default. Ids, codes and constants say nothing of what items share."""
    cells = column.dropna()
    if _holds_ids(column) or cells.empty:
        return False
    n_distinct = cells.astype(str).nunique()
    if n_distinct == 1 and len(cells) == len(column):
        return False
    if n_distinct < len(cells) or column.dtype.kind in "bfmM" or kind_of(column) == "text":
        return True
    return column.dtype.kind not in "iu" and _categories(cells).nnz > len(cells)


def item_features(table: pd.DataFrame, kinds: dict[str, str], *, idf: bool) -> "csr_matrix":
    """Return a row of length 1 for each item, or an empty row for an item whose cells are all blank."""
    from scipy.sparse import hstack

    blocks = []
    for name, kind in kinds.items():
        # Each cell gets the same length, so that a long description does not drown the other columns.
        terms = unit_rows(_READERS[kind](table[name]))
        if idf:
            n_holders = np.bincount(terms.indices, minlength=terms.shape[1])
            weights = 1 + np.log((1 + len(table)) / (1 + n_holders))
            terms.data *= weights[terms.indices]
        blocks.append(terms)
    return unit_rows(hstack(blocks, format="csr"))


def unit_rows(matrix: Any) -> Any:
    """Return a dense or sparse matrix as float32, with each row that is not all zeros scaled to length 1."""
    from scipy.sparse import diags

    squares = matrix**2 if isinstance(matrix, np.ndarray) else matrix.power(2)
    lengths = np.sqrt(np.asarray(squares.sum(axis=1)).ravel())
    lengths[lengths == 0] = 1
    return (diags(1 / lengths) @ matrix).astype(np.float32)


def _holds_ids(column: pd.Series) -> bool:
    """Return whether a column is named as ids are. Only the values tell `imdbid` from a word such as `paid`."""
    name = str(column.name)
    if _ID_NAME.search(name):
        return True
    if not name.lower().endswith("id") or column.dtype.kind not in "iuf":
        return False
    return column.nunique() > 2 and bool((column.dropna() % 1 == 0).all())


def _is_free_text(cells: pd.Series) -> bool:
    """Return whether the cells are mostly distinct, and many are phrases that are not lists of categories."""
    texts = [cell for cell in cells.tolist() if isinstance(cell, str)]
    distinct = set(texts)
    if 2 * len(distinct) <= len(cells) or 2 * sum("|" in text for text in distinct) >= len(distinct):
        return False
    n_phrases = sum(1 for text in distinct if " " in text.strip() and _LETTERS.search(text))
    return 4 * n_phrases >= len(distinct)


def _categories(column: pd.Series) -> "csr_matrix":
    from evalrs.metrics.categories import memberships

    return memberships(column).sign()


def _words(column: pd.Series) -> "csr_matrix":
    """Count each cell's words of two characters or more, in lower case."""
    from scipy.sparse import csr_matrix

    texts = column.astype(object).where(column.notna(), "")
    vocabulary: dict[str, int] = {}
    codes: list[int] = []
    starts = [0]
    for text in texts.tolist():
        words = _WORD.findall(str(text).lower())
        codes.extend(vocabulary.setdefault(word, len(vocabulary)) for word in words)
        starts.append(len(codes))
    counts = csr_matrix((np.ones(len(codes)), codes, starts), shape=(len(column), len(vocabulary)))
    counts.sum_duplicates()
    return counts


def _numbers(column: pd.Series) -> "csr_matrix":
    """Share each number between the two deciles around it. Near numbers are then alike, in any unit or skew."""
    from scipy.sparse import csr_matrix

    rows = np.flatnonzero(column.notna())
    ranks = column.iloc[rows].rank().to_numpy(dtype=float)
    places = _STEPS * (ranks - 0.5) / max(len(rows), 1)
    below = places.astype(np.intp)
    upper_shares = places - below
    shares = np.concatenate([1 - upper_shares, upper_shares])
    cells = (np.tile(rows, 2), np.concatenate([below, below + 1]))
    matrix = csr_matrix((shares, cells), shape=(len(column), _STEPS + 1))
    matrix.eliminate_zeros()
    return matrix


_READERS: dict[str, Callable[[pd.Series], "csr_matrix"]] = {
    "categories": _categories,
    "text": _words,
    "numbers": _numbers,
}
