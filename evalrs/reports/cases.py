"""Single users or queries, with each model's list: those who lost and gained most, those named, and a sample."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from string import ascii_uppercase

import numpy as np
import pandas as pd
import pydantic

from evalrs.reports.chapters import Change
from evalrs.reports.reported_model import ReportedModel
from evalrs.results.pairing import moved_values
from evalrs.results.record import FoldRecord
from evalrs.results.titles import SHOWN_ITEMS, item_names

SAMPLED = 6
MOVED = 3  # of those who lost, and of those who gained
QUERIES_OF_ONE = 6  # of a named user, or so many of the user's sessions
STEPS_OF_ONE = 50  # of a session


class ExampleUser(pydantic.BaseModel):
    """One user's list and targets, as a result stores them. A history is kept only for the users drawn for the sample."""

    user: str
    history_length: int
    history: list[str]
    targets: list[str]
    picks: list[str]
    rank: int
    n_targets: int = 0  # not known in a file of 0.1.0
    n_found: int | None = None  # among the recommendations that are shown
    shown: bool = False  # the history is what the query shows

    def is_hit(self, place: int) -> bool:
        return place == self.rank or (0 < self.rank < place and self.picks[place - 1] in self.targets)


@dataclass
class Case:
    """One user or query, with each model's list."""

    fold: int  # from 1
    sample: ExampleUser
    answers: list[tuple[ReportedModel, ExampleUser]] = field(default_factory=list)
    attributes: str = ""


@dataclass(frozen=True)
class SessionStep:
    """One click of a session, with what each model recommended before it."""

    clicked: str  # the last item shown
    answers: list[ExampleUser]  # each model's


@dataclass(frozen=True)
class SessionExample:
    """One session, step by step."""

    session: str
    subjects: Sequence[ReportedModel]
    steps: list[SessionStep]
    n_steps: int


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


def sampled(subjects: Sequence[ReportedModel]) -> list[Case]:
    """Results share a case where the fold, the history and the targets are the same."""
    cases: dict[tuple, Case] = {}
    for subject in subjects:
        for fold, sample in islice(_samples(subject), SAMPLED):
            key = (fold, sample.model_dump_json(exclude={"picks", "rank"}))
            cases.setdefault(key, Case(fold + 1, sample)).answers.append((subject, sample))
    return list(cases.values())


def most_moved(change: Change, way: str) -> list[Case]:
    """Return the users who "lost" or "gained" most in the test that was searched. Among equals, those whose hit moved
    furthest come first.
    """
    both = change.old, change.new
    if change.hurt is None or not all(subject.has_lists for subject in both):
        return []
    table = moved_values([change.old.record], [change.new.record], change.hurt.test)
    folds = change.old.record.folds
    ranks = (
        np.concatenate([fold.outcomes.first_rank for fold in subject.record.folds if fold.outcomes])
        for subject in both
    )
    before, after = (
        np.where(own_ranks > 0, 1 / np.maximum(own_ranks, 1), 0)[table.index] for own_ranks in ranks
    )
    table = table.assign(
        size=table["difference"].abs(),
        shift=np.abs(after - before),
        unit=np.concatenate([np.asarray(fold.units) for fold in folds])[table.index],
    )
    table = table[table["change"] == way].sort_values(["size", "shift"], ascending=False, kind="stable")
    rows = table.drop_duplicates("unit").index[:MOVED]
    starts = np.cumsum([0, *(fold.test_users for fold in folds)])
    places = np.searchsorted(starts, rows, side="right") - 1
    return [_case(both, place, row - starts[place]) for place, row in zip(places, rows, strict=True)]


def named(subjects: Sequence[ReportedModel], user: str) -> list[Case | SessionExample]:
    """Return the first cases of the user, the session or the item with this id. A session is shown step by step."""
    if not (subjects := [subject for subject in subjects if subject.has_lists]):
        return []
    found: list[Case | SessionExample] = []
    for place, fold in enumerate(subjects[0].record.folds):
        rows = np.flatnonzero(np.asarray(fold.units).astype(str) == user)
        if fold.steps is None:
            found += [_case(subjects, place, int(row)) for row in rows[:QUERIES_OF_ONE]]
            continue
        sessions = fold.steps.sessions.astype(str)
        rows = rows if len(rows) else np.flatnonzero(sessions == user)
        visits = pd.DataFrame({"session": sessions[rows], "owner": np.asarray(fold.units)[rows], "row": rows})
        for _, visit in islice(visits.groupby(["session", "owner"]), QUERIES_OF_ONE):
            found.append(_visit(subjects, place, visit["row"].to_numpy()))
    return found[:QUERIES_OF_ONE]


def _visit(subjects: Sequence[ReportedModel], place: int, rows: np.ndarray) -> SessionExample:
    record = subjects[0].record
    fold = record.folds[place]
    assert fold.steps and fold.predictions and record.catalogue is not None
    in_order = rows[np.argsort(fold.steps.numbers[rows])][:STEPS_OF_ONE]
    clicked = item_names(
        fold.steps.last_shown[in_order], record.titles, record.catalogue, fold.predictions, whole=True
    )
    steps = [
        SessionStep(item, [_answer(subject, subject.record.folds[place], int(row)) for subject in subjects])
        for item, row in zip(clicked, in_order, strict=True)
    ]
    return SessionExample(str(fold.steps.sessions[rows[0]]), subjects, steps, len(rows))


def _case(subjects: Sequence[ReportedModel], place: int, row: int) -> Case:
    answers = [(subject, _answer(subject, subject.record.folds[place], row)) for subject in subjects]
    fold = subjects[0].record.folds[place]
    attributes = [
        f"{name} = {', '.join(labels.names[code] for code in labels.take(np.array([row])).codes if code >= 0)}"
        for name, labels in fold.user_attributes.items()
    ]
    return Case(fold.number + 1, answers[0][1], answers, "; ".join(attributes[:SHOWN_ITEMS]))


def _answer(subject: ReportedModel, fold: FoldRecord, row: int) -> ExampleUser:
    """Return one model's list for one user."""
    record = subject.record
    truth = fold.truth
    lists = fold.predictions
    assert truth and lists and fold.outcomes and record.catalogue is not None
    own = slice(truth.starts[row], truth.starts[row + 1])
    recommended = lists.codes[row, :SHOWN_ITEMS]
    ranks = fold.outcomes.ranks[own]
    found_first = np.argsort(np.where(ranks > 0, ranks, np.inf), kind="stable")[:SHOWN_ITEMS]
    targets, names = (
        item_names(codes, record.titles, record.catalogue, lists, whole=record.data.whole_catalogue)
        for codes in (truth.items[own][found_first], recommended[recommended >= 0])
    )
    user = str(np.asarray(fold.units)[row])
    rank = int(fold.outcomes.first_rank[row])
    found = int(np.count_nonzero((ranks > 0) & (ranks <= SHOWN_ITEMS)))
    return ExampleUser(
        user=user,
        history_length=0,
        history=[],
        targets=targets,
        picks=names,
        rank=rank,
        n_targets=len(ranks),
        n_found=found,
    )


def _samples(subject: ReportedModel) -> Iterator[tuple[int, ExampleUser]]:
    """One from each fold in turn. What a file holds in another shape is passed over."""
    folds = subject.record.folds
    for turn in zip_longest(*(fold.samples for fold in folds)):
        for fold, stored in zip(folds, turn, strict=True):
            try:
                yield fold.number, ExampleUser.model_validate(stored)
            except pydantic.ValidationError:
                continue
