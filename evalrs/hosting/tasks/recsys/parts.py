"""Reading a team's lists for a hidden split."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from evalrs.challenge.nine import K
from evalrs.data.codes import ABSENT, Ids
from evalrs.errors import InputError
from evalrs.hosting.tasks.recsys.hidden_split import HiddenSplit
from evalrs.hosting.tasks.recsys.new_ids import UNNAMED, Key
from evalrs.hosting.tasks.recsys.sizes import refuse_many_files, refuse_oversized, refuse_workbook
from evalrs.ingest.lists.coding import coded
from evalrs.ingest.lists.forms import infer_list_schema
from evalrs.ingest.lists.parts import PREDICTIONS, ListSource, parts_of
from evalrs.io.source import Source
from evalrs.lists.outcomes import PAD
from evalrs.lists.ranked import Lists, refuse_other_than_ids
from evalrs.metrics.metric_context import MetricContext
from evalrs.splits.split import Fold

MAX_UNPACKED_BYTES = 512 << 20
MAX_RECOMMENDATIONS = 50_000_000
NEW_IDS = "This board gives users and items new ids, so those of the original data name nothing here."


def read_entry(submission: Path, split: HiddenSplit, depth: int) -> Lists:
    """Return the lists of an upload, one for each query that was asked."""
    lists = read_lists(_parts(submission), split, submission.name, depth)
    if split.key:
        _refuse_original_ids(lists, split.key, submission.name, among_candidates=bool(split.asked.candidates))
    return lists


def read_lists(parts: list[ListSource], split: HiddenSplit, name: str = PREDICTIONS, depth: int = K) -> Lists:
    """Read the lists of both parts at once: a count of missing lists in one part would tell a team who is in it."""
    asked = split.asked
    schemas = [infer_list_schema(replace(part, by_query=not asked.plain)) for part in parts]
    query_ids = split.key.queries if split.key else asked.ids
    order = np.argsort(query_ids)
    codes, item_ids = _nameable(split)
    n_codes = len(split.fold.dataset.tables.item_ids) + len(_unknown_candidates(split))
    among = None
    if asked.candidates:
        places = np.full(n_codes, ABSENT, dtype=np.int32)
        places[codes] = np.arange(len(codes))
        items = places[asked.candidates.items]
        among = replace(asked.candidates[order], items=items, unknown_ids=item_ids.values[:0])
    try:
        lists = coded(
            schemas,
            query_ids[order],
            item_ids,
            depth=depth,
            max_recommendations=MAX_RECOMMENDATIONS,
            among=among,
        )
        refuse_other_than_ids(lists, item_ids, name)
    except InputError as error:
        keys = "ids of test_users.csv and" if asked.plain else "query_id of queries.parquet, and the ids of"
        renumbered = f"{NEW_IDS} " if split.key else ""
        raise InputError(f"{error.message} {renumbered}Use the {keys} items.parquet.") from error
    unknown = n_codes + np.arange(len(lists.unknown_ids))
    return lists[np.argsort(order)].recoded(np.append(codes, unknown), _unknown_ids(split, lists.unknown_ids))


def _unknown_candidates(split: HiddenSplit) -> np.ndarray:
    """Return the ids of the candidates that the catalogue lacks, whose codes follow the catalogue's."""
    candidates = split.asked.candidates
    if candidates and len(candidates.unknown_ids):
        return candidates.unknown_ids
    return split.fold.dataset.tables.item_ids.values[:0]


def _nameable(split: HiddenSplit) -> tuple[np.ndarray, Ids]:
    """Return the codes of the items that a list can name, and the ascending ids that name them.

    Only published items count as known, or a count of unknown ones would let a team test for held-out items.
    """
    if split.key:
        ids = split.key.items
        codes = np.flatnonzero(ids != UNNAMED)
    else:
        ids = np.concatenate([split.fold.dataset.tables.item_ids.values, _unknown_candidates(split)])
        codes = split.items
        if split.asked.candidates:
            codes = np.union1d(codes, split.asked.candidates.items)
    codes = codes[np.argsort(ids[codes])]
    return codes, Ids(ids[codes])


def _unknown_ids(split: HiddenSplit, unknown: np.ndarray) -> np.ndarray:
    """Return the id of each code past the catalogue: the unknown candidates, and then the `unknown` of an entry."""
    candidates = _unknown_candidates(split)
    if not len(unknown):
        return candidates
    if split.key:  # among new ids a stray names nothing, even if it equals an original id
        unknown = PAD - 1 - np.arange(len(unknown))
        unknown = unknown.astype(str).astype(object) if candidates.dtype == object else unknown
    return np.concatenate([candidates, unknown])


def context_on(part: Fold, split: HiddenSplit, lists: Lists) -> MetricContext:
    """Return what the tests know of one part, given the lists of all queries."""
    truth = part.test_truth
    own = lists[np.searchsorted(split.asked.ids, truth.ids)]
    return MetricContext.of(part, truth, own, split.seed)


def _refuse_original_ids(lists: Lists, key: Key, name: str, *, among_candidates: bool) -> None:
    """Refuse lists that mostly name no published item. Scored, they would get 0 and use up an entry."""
    if among_candidates:  # a team may rank more items than the candidates, so this goes by whole lists
        given = len(lists.codes) - lists.faults.get("missing_users", 0)
        unknown = given - int((lists.codes != PAD).any(axis=1).sum())
        problem = f"{unknown:,} of its {given:,} lists name none of their candidates"
    else:
        given = int((lists.codes != PAD).sum())
        unknown = lists.faults.get("unknown_items", 0)
        problem = f"{unknown:,} of its {given:,} recommendations are not in items.parquet"
    if unknown > given / 2:
        example = key.items[key.items != UNNAMED].min()
        raise InputError(f"{name}: {problem}. {NEW_IDS} Use the ids of items.parquet, such as {example}.")


def check_lists(path: Path, recommended: int | None) -> None:
    """Size a file up against the `recommended` that a split asks for, and parse only its start."""
    refuse_many_files(path)
    parts = _parts(path)
    refuse_oversized(path, [part.content for part in parts], recommended or MAX_RECOMMENDATIONS)
    infer_list_schema(replace(parts[0], by_query=True))


def _parts(path: Path) -> list[ListSource]:
    source = Source.of(path, limit=MAX_UNPACKED_BYTES)
    refuse_workbook(source)
    return parts_of(source, PREDICTIONS)
