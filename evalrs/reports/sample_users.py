"""The sample users that results keep, with the picks of each result side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest

import pydantic

from evalrs.reports.subjects import Subject

USERS_SHOWN = 6


class Sample(pydantic.BaseModel):
    user: str
    history_length: int
    history: list[str]
    targets: list[str]
    picks: list[str]
    rank: int


@dataclass
class SampleUser:
    fold: int  # from 1
    sample: Sample
    answers: list[tuple[Subject, Sample]] = field(default_factory=list)


def sample_users(subjects: Sequence[Subject]) -> list[SampleUser]:
    """Results share a user where the data, the fold, the history and the targets are the same."""
    users: dict[tuple, SampleUser] = {}
    for subject in subjects:
        for fold, sample in islice(_samples(subject), USERS_SHOWN):
            key = (subject.record.data.hash, fold, sample.model_dump_json(exclude={"picks", "rank"}))
            users.setdefault(key, SampleUser(fold + 1, sample)).answers.append((subject, sample))
    return list(users.values())


def _samples(subject: Subject) -> Iterator[tuple[int, Sample]]:
    """One from each fold in turn. What a file holds in another shape is passed over."""
    folds = subject.record.folds
    for turn in zip_longest(*(fold.samples for fold in folds)):
        for fold, stored in zip(folds, turn, strict=True):
            try:
                yield fold.number, Sample.model_validate(stored)
            except pydantic.ValidationError:
                continue
