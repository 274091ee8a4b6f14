"""Single users or queries, with each model's list: those who lost and gained most, those named, and a sample."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from string import ascii_uppercase

import numpy as np
import pydantic

from evalrs.reports.chapters import Change
from evalrs.reports.subjects import Subject
from evalrs.results.pairing import moved_values
from evalrs.results.record import FoldRecord
from evalrs.results.titles import SHOWN_ITEMS, item_names

SAMPLED = 6
MOVED = 3  # of those who lost, and of those who gained
QUERIES_OF_ONE = 6  # of a named user or session


class Sample(pydantic.BaseModel):
    """As a result stores it. Of those not drawn for the sample, it keeps no history."""

    user: str
    history_length: int
    history: list[str]
    targets: list[str]
    picks: list[str]
    rank: int
    shown: bool = False  # the history is what the query shows

    def is_hit(self, place: int) -> bool:
        return place == self.rank or (0 < self.rank < place and self.picks[place - 1] in self.targets)


@dataclass
class Case:
    fold: int  # from 1
    sample: Sample
    answers: list[tuple[Subject, Sample]] = field(default_factory=list)
    traits: str = ""


class UserLabels:
    """What a page calls its examples: A, B and so on, unless the reader asked for their ids."""

    def __init__(self, named: Collection[str], *, show_all: bool) -> None:
        self.named = named
        self._show_all = show_all
        self._letters: dict[str, str] = {}

    def of(self, user: str) -> str:
        if self._show_all or user in self.named:
            return user
        return self._letters.setdefault(user, _letters(len(self._letters)))


def _letters(number: int) -> str:
    """Count from 0 as a spreadsheet's columns do: A to Z, then AA."""
    rest, last = divmod(number, len(ascii_uppercase))
    return (_letters(rest - 1) if rest else "") + ascii_uppercase[last]


def sampled(subjects: Sequence[Subject]) -> list[Case]:
    """Results share a case where the fold, the history and the targets are the same."""
    cases: dict[tuple, Case] = {}
    for subject in subjects:
        for fold, sample in islice(_samples(subject), SAMPLED):
            key = (fold, sample.model_dump_json(exclude={"picks", "rank"}))
            cases.setdefault(key, Case(fold + 1, sample)).answers.append((subject, sample))
    return list(cases.values())


def most_moved(change: Change, way: str) -> list[Case]:
    """Those who "lost" or "gained" most in the test that was searched. Of equals, those whose hit moved furthest."""
    both = change.old, change.new
    if change.hurt is None or not all(it.has_lists for it in both):
        return []
    table = moved_values([change.old.record], [change.new.record], change.hurt.test)
    folds = change.old.record.folds
    ranks = (
        np.concatenate([fold.outcomes.first_rank for fold in it.record.folds if fold.outcomes]) for it in both
    )
    before, after = (np.where(it > 0, 1 / np.maximum(it, 1), 0)[table.index] for it in ranks)
    table = table.assign(
        size=table["difference"].abs(),
        shift=np.abs(after - before),
        unit=np.concatenate([np.asarray(it.resampled_by) for it in folds])[table.index],
    )
    table = table[table["change"] == way].sort_values(["size", "shift"], ascending=False, kind="stable")
    rows, starts = (
        table.drop_duplicates("unit").index[:MOVED],
        np.cumsum([0, *(it.test_users for it in folds)]),
    )
    places = np.searchsorted(starts, rows, side="right") - 1
    return [_case(both, place, row - starts[place]) for place, row in zip(places, rows, strict=True)]


def named(subjects: Sequence[Subject], user: str) -> list[Case]:
    """The first cases of the user, or under a split by session or item, of the session or item."""
    if not (subjects := [it for it in subjects if it.has_lists]):
        return []
    found = (
        (place, row)
        for place, fold in enumerate(subjects[0].record.folds)
        for row in np.flatnonzero(np.asarray(fold.resampled_by).astype(str) == user)
    )
    return [_case(subjects, place, int(row)) for place, row in islice(found, QUERIES_OF_ONE)]


def _case(subjects: Sequence[Subject], place: int, row: int) -> Case:
    answers = [(it, _answer(it, it.record.folds[place], row)) for it in subjects]
    fold = subjects[0].record.folds[place]
    traits = [
        f"{name} = {', '.join(it.names[code] for code in it.take(np.array([row])).codes if code >= 0)}"
        for name, it in fold.user_traits.items()
    ]
    return Case(fold.number + 1, answers[0][1], answers, "; ".join(traits[:SHOWN_ITEMS]))


def _answer(subject: Subject, fold: FoldRecord, row: int) -> Sample:
    record, truth, lists = subject.record, fold.truth, fold.predictions
    assert truth and lists and fold.outcomes and record.catalogue is not None
    own = slice(truth.starts[row], truth.starts[row + 1])
    picks, ranks = lists.codes[row, :SHOWN_ITEMS], fold.outcomes.ranks[own]
    found_first = np.argsort(np.where(ranks > 0, ranks, np.inf), kind="stable")[:SHOWN_ITEMS]
    targets, names = (
        item_names(codes, record.titles, record.catalogue, lists, whole=record.data.whole_catalogue)
        for codes in (truth.items[own][found_first], picks[picks >= 0])
    )
    user, rank = str(np.asarray(fold.resampled_by)[row]), int(fold.outcomes.first_rank[row])
    return Sample(user=user, history_length=0, history=[], targets=targets, picks=names, rank=rank)


def _samples(subject: Subject) -> Iterator[tuple[int, Sample]]:
    """One from each fold in turn. What a file holds in another shape is passed over."""
    folds = subject.record.folds
    for turn in zip_longest(*(fold.samples for fold in folds)):
        for fold, stored in zip(folds, turn, strict=True):
            try:
                yield fold.number, Sample.model_validate(stored)
            except pydantic.ValidationError:
                continue
