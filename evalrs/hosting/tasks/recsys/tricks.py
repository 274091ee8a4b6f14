"""Trying to beat a hidden split with no model, from the published files alone, before a team does."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from evalrs.challenge.nine import K
from evalrs.data.tables import CANDIDATES, ITEMS, QUERY, TIME, USER, Columns
from evalrs.hosting.tasks.recsys.hidden_split import HiddenSplit
from evalrs.hosting.tasks.recsys.parts import context_on, read_lists
from evalrs.hosting.tasks.recsys.published import Files
from evalrs.hosting.tasks.recsys.visible import has_own_candidates
from evalrs.ingest.lists.parts import PREDICTIONS, parts_of
from evalrs.io.wording import number
from evalrs.lists.queries import Queries
from evalrs.models.popular import Popular

CUT_OFFS = (1, 10, K)
MAX_QUERIES = 20_000
SURE = 3  # standard errors. Several tricks are tried at several cut-offs, and none should win by chance.

NEW_IDS = "Set new_ids = true in challenge.toml"
NO_ITEM_TABLE = (
    "Give the data no item table, or one with only the items that were known before the test period"
)
REAL_CANDIDATES = "Give only the candidates that users really saw, or none"


@dataclass(frozen=True)
class Trick:
    """A way of making lists from the published files alone."""

    name: str
    hint: str
    lists: np.ndarray | list[np.ndarray]  # one for each query that is asked


@dataclass(frozen=True)
class Leak:
    """A trick that beat popularity, with the two hit rates at the cut-off `k`."""

    trick: str
    hint: str
    k: int
    hit_rate: float
    popular: float

    def __str__(self) -> str:
        rates = f"HR@{self.k} {number(self.hit_rate, 3)} against {number(self.popular, 3)}"
        return f"{self.trick} beats popularity, with {rates}"


@dataclass(frozen=True)
class Published:
    """The teams' files, as a team would read them."""

    train: pd.DataFrame
    items: np.ndarray
    asked: pd.DataFrame  # a sample, if there are many
    seen: (
        pd.Index
    )  # the items of train and of all queries. To list one of these is to recommend, not to cheat.

    @classmethod
    def of(cls, files: Files, queries: Queries) -> "Published":
        train = files["train.parquet"]
        item = Columns.of(train.columns).item
        asked = files["test_users.csv"] if queries.plain else files["queries.parquet"].to_pandas()
        seen = pd.Index(train[item].unique())
        if ITEMS in asked and queries.unit != "item":  # similar items are asked about every published item
            seen = seen.union(pd.Index(np.concatenate(asked[ITEMS].to_numpy())).unique().astype(seen.dtype))
        asked = asked[:: math.ceil(len(asked) / MAX_QUERIES)].copy()
        asked.attrs.update(queries.attrs)
        return cls(train, files["items.parquet"][item].to_numpy(), asked, seen)

    @cached_property
    def train_items(self) -> pd.Series:
        return self.train[Columns.of(self.train.columns).item]

    def frame(self, lists: np.ndarray | list[np.ndarray]) -> pd.DataFrame:
        key = QUERY if QUERY in self.asked else USER
        return pd.DataFrame({key: self.asked[key].to_numpy(), ITEMS: list(lists)})


def find_leaks(files: Files, split: HiddenSplit) -> list[Leak]:
    """The tricks that beat popularity on the public part of `split`, as the board would score the two."""
    published = Published.of(files, split.asked)
    model = Popular(k=K)
    model.train(published.train)
    popular = _hits(split, model.predict(published.asked))
    tricks = [*_by_absence(published, split), *_by_columns(published, split)]
    if split.key is None:  # new ids are random, so a trick on their order could win only by chance
        tricks += _by_numbering(published)
    leaks = []
    for trick in tricks:
        hits = _hits(split, published.frame(trick.lists))
        gains = hits - popular
        margins = gains.sum(axis=1) / np.sqrt(np.maximum(np.abs(gains).sum(axis=1), 1))  # McNemar's test
        best = int(margins.argmax())
        if margins[best] >= SURE:
            hit_rate = hits[best].sum() / len(published.asked)
            popular_rate = popular[best].sum() / len(published.asked)
            leaks.append(Leak(trick.name, trick.hint, CUT_OFFS[best], hit_rate, popular_rate))
    return leaks


def _hits(split: HiddenSplit, frame: pd.DataFrame) -> np.ndarray:
    """A row for each cut-off, and a column for each query."""
    lists = read_lists(parts_of(frame, PREDICTIONS), split)
    outcomes = context_on(split.public, split, lists).outcomes
    return np.array([outcomes.hit(k) for k in CUT_OFFS], dtype=np.int64)


def _mostly_starts_with_the_target(split: HiddenSplit, frame: pd.DataFrame) -> bool:
    return len(frame) > 0 and _hits(split, frame)[0].sum() > len(frame) / 2


def _by_absence(files: Published, split: HiddenSplit) -> Iterator[Trick]:
    """An item that is offered, but that teams see in no event, may be there only because it is a target."""
    if has_own_candidates(split.fold):  # new items, or all that was shown: train rightly lacks them
        return
    if CANDIDATES in files.asked:
        lists = [np.asarray(candidates) for candidates in files.asked[CANDIDATES]]
        is_new = [files.seen.get_indexer(items) < 0 for items in lists]
        first = [items[np.argsort(~new, kind="stable")][:K] for items, new in zip(lists, is_new, strict=True)]
        # Fresh news beats stale news with no leak at all. It is one only if a new candidate is mostly the target.
        with_new = np.flatnonzero([new.any() for new in is_new])
        if _mostly_starts_with_the_target(split, files.frame(first).iloc[with_new]):
            yield Trick("ranking first the candidates that train lacks", REAL_CANDIDATES, first)
    elif len(unseen := files.items[files.seen.get_indexer(files.items) < 0]):
        yield Trick("listing the items that train lacks", NO_ITEM_TABLE, [unseen[:K]] * len(files.asked))


def _by_columns(files: Published, split: HiddenSplit) -> Iterator[Trick]:
    """A column such as next_item may name the target. One that only hints at it is a fair feature."""
    item = Columns.of(files.train.columns).item
    items = pd.Index(files.items)
    train = files.train.sort_values(TIME, kind="stable") if TIME in files.train else files.train
    last_rows = train.drop_duplicates(USER, keep="last").set_index(USER).drop(columns=item)
    tables = [files.asked.drop(columns=[USER, QUERY, ITEMS, CANDIDATES], errors="ignore")]
    if USER in files.asked:
        tables.append(last_rows.reindex(files.asked[USER]))
    for name, column in (entry for table in tables for entry in table.items()):
        if column.dtype.kind not in "iufO" or column.map(pd.api.types.is_list_like).any():
            continue
        places = items.get_indexer(column)
        if not len(known := np.flatnonzero(places >= 0)):
            continue
        lists = [files.items[[place] if place >= 0 else []] for place in places]
        if _mostly_starts_with_the_target(split, files.frame(lists).iloc[known]):
            yield Trick(f"listing the item in the column {name!r}", f"Delete {name!r} from the data", lists)


def _by_numbering(files: Published) -> Iterator[Trick]:
    """Where ids were given in order of first appearance, a new item's follows the highest so far."""
    numbering = _Numbering.of(files.seen)
    if numbering is None:
        return
    numbers = pd.Series(numbering.read(files.train_items), files.train[USER].to_numpy())
    highest = numbers.groupby(level=0).max().reindex(files.asked[USER]).to_numpy(dtype=float)
    if ITEMS in files.asked:
        shown = pd.Series(files.asked[ITEMS].to_numpy()).explode().dropna()
        of_query = pd.Series(numbering.read(shown), shown.index).groupby(level=0).max()
        highest = np.fmax(highest, of_query.reindex(range(len(highest))).to_numpy(dtype=float))
    after = np.arange(1, K + 1)
    anchors = {"each user's highest": np.nan_to_num(highest).astype(np.int64)}
    if TIME in files.train and files.train[TIME].notna().all():
        times = pd.Series(files.train[TIME].to_numpy(), numbers.index)
        so_far = numbers.groupby(times.to_numpy()).max().cummax()
        last = times.groupby(level=0).max().reindex(files.asked[USER]).fillna(times.max())
        # Past all that the query shows too, or a repeat would pass for a leak.
        at_last = np.fmax(so_far.reindex(last).to_numpy(), highest)
        anchors["the highest at each user's last event"] = at_last.astype(np.int64)
    seen = np.unique(numbering.read(files.seen.to_series()))
    gaps = np.setdiff1d((seen[:, None] + after[:3]).ravel(), seen)
    for name, anchor in anchors.items():
        yield Trick(f"listing the ids that follow {name}", NEW_IDS, numbering.write(anchor[:, None] + after))
        steps = (after // 2) * (-1) ** after  # the next gap, then outwards
        nearest = gaps.take(np.searchsorted(gaps, anchor)[:, None] + steps, mode="wrap")
        yield Trick(f"listing the gaps in the ids around {name}", NEW_IDS, numbering.write(nearest))


@dataclass(frozen=True)
class _Numbering:
    """Ids that are integers, or text such as sku007."""

    prefix: str | None = None
    width: int = 0

    @classmethod
    def of(cls, ids: pd.Index) -> "_Numbering | None":
        if ids.dtype.kind in "iu":
            return cls() if max(ids.max(), -ids.min()) < 2**53 else None
        parts = ids.str.extract(r"^(.*?)([0-9]{1,15})$")
        if parts[0].isna().any() or parts[0].nunique() > 1:
            return None
        return cls(parts[0].iloc[0], int(parts[1].str.len().min()))

    def read(self, ids: pd.Series) -> np.ndarray:
        places, distinct = pd.factorize(ids)
        digits = distinct if self.prefix is None else distinct.astype(str).str.removeprefix(self.prefix)
        return np.nan_to_num(np.asarray(pd.to_numeric(digits, errors="coerce"))).astype(np.int64)[places]

    def write(self, numbers: np.ndarray) -> np.ndarray:
        if self.prefix is None:
            return numbers
        distinct, places = np.unique(numbers, return_inverse=True)
        ids = np.array([f"{self.prefix}{value:0{self.width}}" for value in distinct], dtype=object)
        return ids[places].reshape(numbers.shape)
