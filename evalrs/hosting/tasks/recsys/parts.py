"""Scoring lists on the public and the private part of a hidden split."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from evalrs.challenge.nine import CHALLENGE_TESTS, K
from evalrs.data.codes import Ids
from evalrs.errors import InputError
from evalrs.hosting.tasks.base import Scored
from evalrs.hosting.tasks.recsys.hidden_queries import known_items
from evalrs.hosting.tasks.recsys.hidden_split import HiddenSplit, open_split, picks_asked
from evalrs.hosting.tasks.recsys.new_ids import UNNAMED, Key
from evalrs.hosting.tasks.recsys.rules import Options
from evalrs.hosting.tasks.recsys.sizes import refuse_many_files, refuse_oversized, refuse_workbook
from evalrs.hosting.tasks.recsys.summary import scored_from
from evalrs.ingest.lists.coding import coded
from evalrs.ingest.lists.forms import infer_list_schema
from evalrs.ingest.lists.parts import PREDICTIONS, Part, parts_of
from evalrs.io.source import Source
from evalrs.lists.faults import describe_faults
from evalrs.lists.outcomes import PAD
from evalrs.lists.ranked import Lists, refuse_other_than_ids
from evalrs.metrics.evidence import Evidence
from evalrs.metrics.measures import PerUser
from evalrs.metrics.rectest import run_tests
from evalrs.runs.fold import truth_of
from evalrs.splits.split import Fold

MAX_UNPACKED_BYTES = 512 << 20
MAX_PICKS = 50_000_000
NEW_IDS = "This board gives users and items new ids, so those of the original data name nothing here."


def score_lists(reference: Path, submission: Path, options: Options) -> Scored:
    return both_parts(reference, submission, partial(_nine_tests, options=options))


def read_lists(parts: list[Part], split: HiddenSplit, name: str = PREDICTIONS) -> Lists:
    """Of both parts at once: a count of missing lists in one part would tell a team who is in it."""
    asked, key = split.asked, split.key
    schemas = [infer_list_schema(replace(part, by_query=not asked.plain)) for part in parts]
    known, items = _nameable(split)
    order, among = np.argsort(key.queries) if key else np.arange(len(asked)), asked.candidates
    if key and among:
        among = replace(among[order], items=items.codes(key.items)[among.items], unknown_ids=items.values[:0])
    try:
        ids = (key.queries if key else asked.ids)[order]
        lists = coded(schemas, ids, items, depth=K, max_picks=MAX_PICKS, among=among)
        refuse_other_than_ids(lists, items, name)
    except InputError as error:
        keys = "ids of test_users.csv and" if asked.plain else "query_id of queries.parquet, and the ids of"
        renumbered = f"{NEW_IDS} " if key else ""
        raise InputError(f"{error.message} {renumbered}Use the {keys} items.parquet.") from error
    strays = len(split.public.dataset.tables.item_ids) + np.arange(len(lists.unknown_ids))
    unknown = asked.candidates.unknown_ids if key and asked.candidates else lists.unknown_ids
    return lists[np.argsort(order)].recoded(np.append(known, strays), unknown)


def _nameable(split: HiddenSplit) -> tuple[np.ndarray, Ids]:
    """The codes of the items that a list can name, and the ascending ids that name them."""
    if key := split.key:
        known = np.flatnonzero(key.items != UNNAMED)
        known = known[np.argsort(key.items[known])]
        return known, Ids(key.items[known])
    catalogue = split.public.dataset.tables.item_ids
    if split.public.truth is None or split.asked.candidates:
        return np.arange(len(catalogue)), catalogue
    # The published items only, or the count of unknown picks would let a team test for held-out ones.
    known = known_items(split.public, split.asked)
    return known, Ids(catalogue.values[known])


def evidence_on(part: Fold, split: HiddenSplit, lists: Lists) -> Evidence:
    truth = truth_of(part)
    own = lists[np.searchsorted(split.asked.ids, truth.ids)]
    return Evidence.of(part, truth, own, split.seed)


def both_parts(reference: Path, submission: Path, score: Callable[[Evidence], Scored]) -> Scored:
    split = open_split(reference)
    lists = read_lists(_parts(submission), split, submission.name)
    if split.key:
        _refuse_original_ids(lists, split.key, submission.name, among_candidates=bool(split.asked.candidates))

    def of_part(fold: Fold) -> Scored:
        marks = ["synthetic data"] if fold.dataset.synthetic else []
        return replace(score(evidence_on(fold, split, lists)), marks=marks)

    faults, notes = lists.faults, []
    if split.asked.candidates:  # which of them the catalogue has would tell of the held-out events
        faults, notes = faults | {"unknown_items": 0}, ["Each list ranks its candidates, not all items."]
    notes += describe_faults(faults, row="user" if split.asked.plain else "query")
    public = of_part(split.public)
    return replace(public, notes=[*notes, *public.notes], private=of_part(split.private))


def _refuse_original_ids(lists: Lists, key: Key, name: str, *, among_candidates: bool) -> None:
    """Refuse lists that mostly name no published item. Scored, they would get 0 and use up an entry."""
    if among_candidates:  # a team may rank more items than the candidates, so this goes by whole lists
        given = len(lists.codes) - lists.faults.get("missing_users", 0)
        unknown = given - int((lists.codes != PAD).any(axis=1).sum())
        problem = f"{unknown:,} of its {given:,} lists name none of their candidates"
    else:
        given = int((lists.codes != PAD).sum())
        unknown = lists.faults.get("unknown_items", 0)
        problem = f"{unknown:,} of its {given:,} picks are not in items.parquet"
    if unknown > given / 2:
        example = key.items[key.items != UNNAMED].min()
        raise InputError(f"{name}: {problem}. {NEW_IDS} Use the ids of items.parquet, such as {example}.")


def _nine_tests(evidence: Evidence, options: Options) -> Scored:
    found, _, reasons = run_tests(CHALLENGE_TESTS, evidence)
    measures = {name: it for name, it in found.items() if isinstance(it, PerUser) and it.value is not None}
    skipped = {name: f"{reason.capitalize()}." for name, reason in reasons.items()}
    scored = scored_from([(evidence.truth.ids, measures)], options)
    return replace(scored, not_computed={**scored.not_computed, **skipped})


def check_lists(path: Path, reference: Path | None) -> None:
    """This sizes the file up and parses only its start. It takes lists by user or by query."""
    refuse_many_files(path)
    parts = _parts(path)
    refuse_oversized(
        path, [part.content for part in parts], (reference and picks_asked(reference)) or MAX_PICKS
    )
    infer_list_schema(replace(parts[0], by_query=True))


def _parts(path: Path) -> list[Part]:
    source = Source.of(path, limit=MAX_UNPACKED_BYTES)
    refuse_workbook(source)
    return parts_of(source, PREDICTIONS)
