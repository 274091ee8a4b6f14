"""A hidden split as the board keeps it, and the writing and reading of its file."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from evalrs.challenge.dataset import open_data
from evalrs.data.candidates import Candidates
from evalrs.data.dataset import Dataset
from evalrs.data.event_roles import changed, with_roles
from evalrs.data.tables import USER
from evalrs.errors import EvalRSError
from evalrs.hosting.tasks.recsys.about import FORMAT_VERSION, UNREADABLE, About, located, read_about
from evalrs.hosting.tasks.recsys.new_ids import Key
from evalrs.hosting.tasks.recsys.visible import known_items, seen_items
from evalrs.io.files import atomic_path
from evalrs.lists.queries import Queries
from evalrs.lists.truth import Truth
from evalrs.splits.split import Fold

Arrays = Mapping[str, np.ndarray]

_QUERY_ARRAYS = ("ids", "users", "units", "starts", "stops", "rounds", "shown")
_CANDIDATE_ARRAYS = ("lists", "starts", "items", "unknown_ids")
_TRUTH_ARRAYS = ("ids", "starts", "items", "gains", "rows", "row_owners")


@dataclass(frozen=True, eq=False)
class HiddenSplit:
    """A fold whose users, sessions or items are each in the public or in the private part."""

    fold: Fold
    is_public: np.ndarray  # for each query of the fold's truth
    items: np.ndarray  # the codes of the items that a list can name, beside the candidates
    seed: int
    key: Key | None  # if teams got new ids

    @property
    def asked(self) -> Queries:
        """The queries of both parts, and any that are published but not scored."""
        return self.fold.test_queries

    @cached_property
    def public(self) -> Fold:
        return self._part(self.is_public)

    @cached_property
    def private(self) -> Fold:
        return self._part(~self.is_public)

    def _part(self, kept: np.ndarray) -> Fold:
        truth = self.fold.test_truth.where(kept)
        dataset = self.fold.dataset
        if dataset.tables.candidates is not None:  # the queries have theirs, and a fold would make them again
            dataset = changed(dataset, candidates=None)
        return Fold(dataset, 0, self.fold.train_rows, _rows_of(truth), queries=self.asked, truth=truth)


def _rows_of(truth: Truth) -> np.ndarray:
    return np.empty(0, np.intp) if truth.rows is None else truth.rows


def write_split(reference: Path, split: HiddenSplit, about: About) -> None:
    """Store the queries and the truth whole. They are never drawn again, so no later version can score others."""
    queries = split.asked
    arrays = {"train": split.fold.train_rows, "is_public": split.is_public, "items": split.items}
    arrays |= _arrays_of(queries, "query", _QUERY_ARRAYS)
    arrays |= _arrays_of(split.fold.test_truth, "truth", _TRUTH_ARRAYS)
    arrays["context"] = _as_parquet(queries.columns)
    if queries.candidates:
        arrays |= _arrays_of(queries.candidates, "candidate", _CANDIDATE_ARRAYS)
        arrays["features"] = _as_parquet(queries.candidates.features)
    if split.key:
        arrays |= split.key.as_arrays(split.fold.dataset)
    with atomic_path(reference) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, about=about.model_dump_json(), **arrays)  # type: ignore[arg-type]


def _arrays_of(owner: object, prefix: str, names: tuple[str, ...]) -> dict[str, np.ndarray]:
    arrays = {}
    for name in names:
        values = getattr(owner, name)
        if values is not None:
            arrays[f"{prefix}_{name}"] = values.astype(str) if values.dtype == object else values
    return arrays


def _as_parquet(columns: Arrays) -> np.ndarray:
    """Return columns as the bytes of a Parquet file, since NumPy would pickle text that has gaps."""
    return np.frombuffer(pd.DataFrame(dict(columns)).to_parquet(index=False), dtype=np.uint8)


@contextmanager
def organizers_fault(reference: Path) -> Iterator[None]:
    """Keep a fault in the split from being an `InputError`, which a team would be shown."""
    try:
        yield
    except UNREADABLE as error:
        raise EvalRSError(f"Cannot open the hidden split {reference}: {error}") from error


def open_split(reference: Path) -> HiddenSplit:
    """Open a split of any format, with its data."""
    with organizers_fault(reference):
        return _open(reference, reference.stat().st_ctime_ns)


@lru_cache(maxsize=1)
def _open(reference: Path, changed_at: int) -> HiddenSplit:
    """Load a hidden split, and refuse it if its data has changed."""
    about = read_about(reference)
    dataset = open_data(located(about.data, reference), seed=about.seed)
    if dataset.content_hash != about.data_hash:
        raise ValueError(f"{about.data} has changed since the split was made. Put the old data back.")
    with np.load(reference) as archive:
        stored = {name: _as_in_memory(values) for name, values in archive.items() if name != "about"}
    key = Key.stored_in(stored) if about.new_ids else None
    if about.format == FORMAT_VERSION:
        fold = _stored_fold(stored, about, dataset)
        return HiddenSplit(fold, stored["is_public"], stored["items"], about.seed, key)

    if about.key == "user":
        fold, public_ids = _earlier_fold_of_users(stored, dataset)
    else:
        fold, public_ids = _earlier_fold_of_queries(stored, about.unit, dataset)
    items = np.arange(len(dataset.tables.item_ids))
    if about.key == "query" and not fold.test_queries.candidates:
        items = known_items(fold, seen_items(fold))
    is_public = pd.Index(fold.test_truth.ids).isin(public_ids)
    return HiddenSplit(fold, is_public, items, about.seed, key)


def _as_in_memory(values: np.ndarray) -> np.ndarray:
    return values.astype(object) if values.dtype.kind == "U" else values


def _stored_fold(stored: Arrays, about: About, dataset: Dataset) -> Fold:
    """Rebuild the fold that a hidden split stores."""
    if about.roles:
        dataset = with_roles(dataset, *about.roles, baskets=about.baskets)
    if dataset.tables.candidates is not None:  # the stored ones hold
        dataset = changed(dataset, candidates=None)
    candidates = None
    if about.has_candidates:
        lists, starts, items, unknown_ids = (stored[f"candidate_{name}"] for name in _CANDIDATE_ARRAYS)
        candidates = Candidates(lists, starts, items, unknown_ids, _from_parquet(stored["features"]))
    queries = Queries(
        **{name: stored[f"query_{name}"] for name in _QUERY_ARRAYS},  # type: ignore[arg-type]
        unit=about.unit,
        key=about.key,
        columns=_from_parquet(stored["context"]),
        attrs=about.attrs,
        candidates=candidates,
    )
    arrays = {name: stored[f"truth_{name}"] for name in _TRUTH_ARRAYS if f"truth_{name}" in stored}
    truth = Truth(**arrays, skips_empty=about.skips_empty)
    return Fold(dataset, 0, stored["train"], _rows_of(truth), queries=queries, truth=truth)


def _from_parquet(content: np.ndarray) -> dict[str, np.ndarray]:
    table = pd.read_parquet(io.BytesIO(content.tobytes()))
    return {name: table[name].to_numpy() for name in table}


def _earlier_fold_of_users(stored: Arrays, dataset: Dataset) -> tuple[Fold, np.ndarray]:
    """Return the fold and its public ids, from formats 1 to 4, which kept the test rows of each part."""
    fold = Fold(dataset, 0, stored["train"], np.append(stored["public"], stored["private"]))
    return fold, dataset.column(USER, stored["public"])


def _earlier_fold_of_queries(stored: Arrays, unit: str, dataset: Dataset) -> tuple[Fold, np.ndarray]:
    """Return the fold and its public ids, from formats 2 to 4, which kept the query of each target."""
    ids = stored["ids"]
    users = stored["users"]
    starts = stored["starts"]
    units = ids if unit == "item" else dataset.tables.user_ids.values[users]
    queries = Queries(
        ids, users, units, starts, stored["stops"], np.zeros_like(starts), stored["shown"], unit
    )
    owners = ids[stored["owners"]]
    if len(stored["test"]):
        truth = Truth.of(dataset, stored["test"], owners)
    else:
        truth = Truth.of_targets(owners, stored["targets"], stored.get("gains"))
    fold = Fold(dataset, 0, stored["train"], stored["test"], queries=queries, truth=truth)
    return fold, owners[stored["is_public"]]
