"""The columns of the user and item tables, and of the queries, as a few labels each, the same in all folds."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from evalrs.data.dataset import Dataset
from evalrs.ingest.dates import dates_and_ids
from evalrs.io.wording import plural
from evalrs.metrics.categories import spread
from evalrs.metrics.labels import Labels, quantile_codes
from evalrs.results.record import FoldRecord
from evalrs.results.result import Result

HISTORY = "history length"
POPULARITY = "target popularity"
BLANK = "(blank)"
OTHER = "(other)"
_UNITS = {HISTORY: "event", POPULARITY: "train user", "query popularity": "train user", "length": "item"}
BINS = 5
MAX_NUMBERS = 12  # a column of more distinct numbers is binned
MAX_VALUES = 40  # rarer values are pooled
MIN_ROWS = 10


def add_slice_attributes(result: Result, dataset: Dataset | None) -> None:
    """Fill each fold's attributes. Without the data, those that a fold has are kept."""
    folds = result.folds
    unit = folds[0].unit
    users = _counted(HISTORY, [fold.history_lengths for fold in folds]) if unit == "user" else {}
    targets = _counted(POPULARITY, [fold.target_popularity for fold in folds])
    ids = _joined([fold.units for fold in folds])
    codes = _joined([fold.targets for fold in folds])
    if dataset is not None and ids is not None and codes is not None and result.catalogue is not None:
        table, prefix = (dataset.shared_items, "query ") if unit == "item" else (dataset.shared_users, "")
        users = {**{prefix + name: labels for name, labels in _of_table(table, ids)}, **users}
        targets = {
            **dict(_of_table(dataset.shared_items, result.catalogue[codes])),
            **targets,
        }
        result.dates_and_ids = [
            *(prefix + name for name in dates_and_ids(table)),
            *dates_and_ids(dataset.shared_items),
        ]
    users |= {f"query {name}" if name in users else name: labels for name, labels in _of_queries(folds)}
    user_start = target_start = 0
    for fold in folds:
        user_end = user_start + fold.test_users
        target_end = target_start + (0 if fold.outcomes is None else len(fold.outcomes.ranks))
        fold.user_attributes = {**fold.user_attributes, **_part(users, user_start, user_end)}
        fold.target_attributes = {**fold.target_attributes, **_part(targets, target_start, target_end)}
        user_start = user_end
        target_start = target_end


def with_unit(attribute: str, name: str, resampled_unit: str) -> str:
    """Return the name of a bin with what it counts, where that is known."""
    unit = _UNITS.get(attribute)
    if unit == "train user" and resampled_unit != "user":  # the data may have sessions and no users
        unit = "train history"
    return f"{name} {unit if name == '1' else plural(unit)}" if unit and name[:1].isdigit() else name


def label(column: pd.Series) -> Labels | None:
    """Quantile bins for numbers and dates, else the commonest categories. None for vectors and nested lists."""
    ordered = column.dtype.kind in "iufM" and not _is_id(column.name)
    if ordered and (column.head(1000).nunique() > MAX_NUMBERS or column.nunique() > MAX_NUMBERS):
        return _binned(column, ties="min")
    if _holds_vectors(column):
        return None
    try:
        column, starts = spread(column)
        codes, values = pd.factorize(column, sort=ordered)
    except (TypeError, NotImplementedError):
        return None
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    kept = np.argsort(-counts, kind="stable")[:MAX_VALUES]
    kept = np.sort(kept) if ordered else kept[counts[kept] >= MIN_ROWS]
    recode = np.full(len(values) + 1, len(kept))
    recode[kept] = np.arange(len(kept))
    recode[-1] = len(kept) + 1
    labels = _labels(recode[codes], [*(_text(value) for value in values.take(kept)), OTHER, BLANK])
    return replace(labels, starts=starts)


def _holds_vectors(column: pd.Series) -> bool:
    lists = (cell for cell in column.head(100) if isinstance(cell, list | tuple | np.ndarray))
    return any(isinstance(part, float | np.floating) and part % 1 > 0 for cell in lists for part in cell)


def _joined(parts: Sequence[Any]) -> np.ndarray | None:
    return None if any(part is None for part in parts) else np.concatenate(parts)


def _counted(name: str, parts: Sequence[np.ndarray | None]) -> dict[str, Labels]:
    """Label counts with the bins of the slicings `activity:q5` and `popularity:q5`."""
    counts = _joined(parts)
    return {} if counts is None else {name: _binned(pd.Series(counts))}


def _part(attributes: Mapping[str, Labels], start: int, end: int) -> dict[str, Labels]:
    return {name: labels.take(slice(start, end)) for name, labels in attributes.items()}


def _of_table(table: pd.DataFrame, ids: np.ndarray) -> Iterator[tuple[str, Labels]]:
    """Yield the labels of a side table's columns. Of two that make the same groups, such as an artist's name and id,
    only the more readable is used.
    """
    if table.columns.empty:
        return
    rows = table.index.get_indexer(ids)
    seen = set()
    for name in sorted(table.columns, key=_is_id):
        labels = label(pd.Series(_take(table[name], rows), name=name))
        if labels is not None and _tells_apart(labels):
            groups = zlib.crc32(pd.factorize(labels.codes)[0].astype(np.uint8).tobytes())
            if groups not in seen:
                seen.add(groups)
                yield str(name), labels


def _of_queries(folds: Sequence[FoldRecord]) -> Iterator[tuple[str, Labels]]:
    for name in folds[0].query_facts or ():
        values = _joined([(fold.query_facts or {}).get(name) for fold in folds])
        if values is not None and (labels := label(pd.Series(values, name=name))) and _tells_apart(labels):
            yield name, labels


def _tells_apart(labels: Labels) -> bool:
    return len(labels.names) > 1 and bool(set(labels.names) - {OTHER, BLANK})


def _take(column: pd.Series, rows: np.ndarray) -> Any:
    return column.array.take(rows, allow_fill=bool((rows < 0).any()))


def _is_id(name: object) -> bool:
    return str(name).lower().endswith("_id")


def _binned(column: pd.Series, ties: Literal["average", "min"] = "average") -> Labels:
    """Each bin is named by its lowest and highest value. Equal values share a bin."""
    known = column.notna().to_numpy()
    dates = column.dtype.kind == "M"
    values = column[known].to_numpy(dtype="datetime64[s]" if dates else np.float64)
    bins = quantile_codes(values, BINS, ties=ties)
    ordered = np.sort(values)
    sizes = np.bincount(bins)
    stops = np.cumsum(sizes[sizes > 0])
    bottoms = ordered[np.r_[0, stops[:-1]]]
    tops = ordered[stops - 1]
    codes = np.full(len(column), len(tops))
    codes[known] = (np.cumsum(sizes > 0) - 1)[bins]
    ends = np.r_[bottoms, tops]
    digits = next((n for n in range(4, 17) if len({_text(end, n) for end in ends}) == len(set(ends))), 17)
    spans = [dict.fromkeys(_text(end, digits) for end in pair) for pair in zip(bottoms, tops, strict=True)]
    return _labels(codes, [*(" to ".join(span) for span in spans), BLANK])


def _labels(codes: np.ndarray, names: Sequence[str]) -> Labels:
    """Return labels without the names that no row has. Values that read the same are one group."""
    used = np.bincount(codes, minlength=len(names)) > 0
    distinct = list(dict.fromkeys(name for name, is_used in zip(names, used, strict=True) if is_used))
    recode = np.array([distinct.index(name) if name in distinct else 0 for name in names], dtype=np.int32)
    return Labels(recode[codes], tuple(distinct))


def _text(value: Any, digits: int = 12) -> str:
    if isinstance(value, float | np.floating):
        return str(int(value)) if float(value).is_integer() else f"{value:.{digits}g}"
    return str(value).removesuffix("T00:00:00").removesuffix(" 00:00:00")[:200]
