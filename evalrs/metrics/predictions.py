"""A model's lists, checked and aligned by user."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from evalrs.data.columns import USER
from evalrs.data.ids import ABSENT, Ids
from evalrs.errors import InputError

PAD = -1
MAX_K = 1000

_CURE = (
    "Return a DataFrame indexed by user id with one column for each rank, such as "
    "pd.DataFrame(lists, index=user_ids['user_id'])."
)


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row of item codes for each test user, best first, with `PAD` where there is no pick.

    An id outside a catalogue of n items has the code n + its position in `unknown_ids`.
    """

    codes: np.ndarray
    unknown_ids: np.ndarray
    faults: dict[str, int] = field(default_factory=dict)

    def ids(self, catalogue: np.ndarray) -> np.ndarray:
        """The lists in the user's own ids, padded with -1, or with None where ids are text."""
        padding = np.array([PAD], dtype=catalogue.dtype) if catalogue.dtype.kind == "i" else np.array([None])
        unknown = [self.unknown_ids] if len(self.unknown_ids) else []
        return np.concatenate([catalogue, *unknown, padding]).take(self.codes)


def align(frame: Any, users: np.ndarray, catalogue: Ids) -> Predictions:
    """Match what `predict` returned to `users` by id. A user without a row gets an empty list."""
    frame = _indexed_by_user(frame)
    rows = _positions(frame.index, users)
    asked = rows != ABSENT
    width = min(frame.shape[1], MAX_K)
    by_rank = np.empty((width, len(frame)), dtype=np.int32)
    strays = []
    for place in range(width):
        ids, blank = _as_ids(frame.iloc[:, place], catalogue, where=f"column {frame.columns[place]!r}")
        by_rank[place] = np.where(blank, PAD, catalogue.codes(ids))
        stray = np.flatnonzero((by_rank[place] == ABSENT) & ~blank & asked)
        strays.append((place * len(frame) + stray, ids[stray]))
    cells, stray_ids = (np.concatenate(part) for part in zip(*strays, strict=True))
    meant = ~_is_padding(stray_ids)
    cells, stray_ids = cells[meant], stray_ids[meant]
    stray_codes, unknown_ids = pd.factorize(stray_ids, sort=True)
    by_rank.ravel()[cells] = len(catalogue) + stray_codes
    codes = np.full((len(users), width), PAD, dtype=np.int32)
    codes[rows[asked]] = by_rank.T[asked]
    faults = {
        "missing_users": len(users) - int(asked.sum()),
        "surplus_users": int((~asked).sum()),
        "unknown_items": len(cells),
        "unordered_columns": int(_numbered_out_of_order(frame.columns)),
    }
    return Predictions(codes, np.asarray(unknown_ids), faults)


def _indexed_by_user(frame: Any) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"predict returned {type(frame).__name__}, not a DataFrame. {_CURE}")
    if USER in list(frame.columns):
        frame = frame.set_index(USER)
    if frame.index.nlevels == 1 and isinstance(frame.index, pd.MultiIndex):
        frame = frame.set_axis(frame.index.get_level_values(0))
    if frame.empty or frame.index.nlevels > 1:
        shape = f"{len(frame)} rows, {frame.shape[1]} columns and {frame.index.nlevels} index level(s)"
        raise InputError(f"predict returned a frame of {shape}. {_CURE}")
    return frame


def _positions(index: pd.Index, users: np.ndarray) -> np.ndarray:
    """The position in `users` of each row of the frame."""
    known = Ids(users)
    if isinstance(index[0], tuple) and len(index[0]) == 1:  # what index=user_ids.values gives
        index = pd.Index([entry[0] for entry in index])
    ids, blank = _as_ids(index.to_series(), known, where="the index")
    rows = np.where(blank, ABSENT, known.codes(ids))
    row_numbers = index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))
    # Row numbers match some user ids by chance, and would give those users another's list.
    if (rows == ABSENT).all() or (
        row_numbers and (rows == ABSENT).any() and (rows != ABSENT).sum() < len(users)
    ):
        raise InputError(
            f"predict returned a frame indexed by {ids[:3].tolist()}..., but was asked for the users "
            f"{users[:3].tolist()}... {_CURE}"
        )
    repeated = np.flatnonzero(np.bincount(rows[rows != ABSENT]) > 1)
    if len(repeated):
        raise InputError(
            f"predict returned several rows for user {users[repeated[:1]].tolist()[0]!r}. {_CURE}"
        )
    return rows


def _as_ids(column: pd.Series, known: Ids, *, where: str) -> tuple[np.ndarray, np.ndarray]:
    """The column in the type of `known`, and which of its cells are blank."""
    blank = column.isna().to_numpy()
    if not known.are_integers:
        return _as_text(column, blank, where), blank
    if column.dtype.kind not in "iuf":
        column = _as_numbers(column, blank, where)
    if column.dtype.kind == "f":
        return _whole(column, blank, where, largest=int(np.abs(known.values[[0, -1]]).max())), blank
    return (column.fillna(0) if blank.any() else column).to_numpy(dtype=np.int64), blank


def _as_numbers(column: pd.Series, blank: np.ndarray, where: str) -> pd.Series:
    filled = column.astype(object).where(~blank, PAD)
    try:
        numbers = pd.to_numeric(filled)
    except (ValueError, TypeError) as error:
        raise InputError(f"predict returned something other than ids in {where} ({error}). {_CURE}") from None
    if numbers.dtype.kind not in "iuf":
        raise InputError(f"predict returned {numbers.dtype} values, not ids, in {where}. {_CURE}")
    return numbers.fillna(PAD)


def _whole(column: pd.Series, blank: np.ndarray, where: str, *, largest: int) -> np.ndarray:
    values = np.where(blank, 0.0, column.to_numpy(dtype=np.float64, na_value=np.nan))
    broken = (values != np.floor(values)) | (np.abs(values) >= 2.0**63)
    if broken.any():
        raise InputError(f"predict returned {values[broken][0]} in {where}: a score, not an id? {_CURE}")
    exact_up_to = 2 ** (np.finfo(getattr(column.dtype, "numpy_dtype", column.dtype)).nmant + 1)
    if largest > exact_up_to and (np.abs(values) >= exact_up_to).any():
        raise InputError(
            f"predict returned {column.dtype} in {where}, which rounds ids above {exact_up_to:,} to other ids. "
            "Return integers, and pad with -1."
        )
    return values.astype(np.int64)


def _as_text(column: pd.Series, blank: np.ndarray, where: str) -> np.ndarray:
    if column.dtype.kind == "f":
        return _whole(column, blank, where, largest=2**63).astype(str).astype(object)
    values = np.where(blank, "", column.to_numpy(dtype=object))
    if pd.api.types.infer_dtype(values) == "string":
        return values
    if pd.api.types.is_list_like(first := values[blank.argmin()]):
        raise InputError(f"predict returned a {type(first).__name__} in each cell of {where}. {_CURE}")
    return values.astype(str).astype(object)


def _is_padding(ids: np.ndarray) -> np.ndarray:
    """Among ids that are not in the catalogue, those that 2022 models pad with."""
    return pd.Index(ids, dtype=ids.dtype).isin([-1, 0] if ids.dtype.kind == "i" else ["-1", "-1.0", ""])


def _numbered_out_of_order(labels: pd.Index) -> bool:
    numbers = pd.to_numeric(pd.Series([str(label) for label in labels]), errors="coerce")
    return bool(numbers.notna().all() and not numbers.is_monotonic_increasing)
