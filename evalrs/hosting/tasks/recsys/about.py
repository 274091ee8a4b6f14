"""What a hidden split's file says of itself. The board's pages need only this, and neither the data nor the truth."""

import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from evalrs.challenge.nine import K
from evalrs.challenge.scores import LEADERBOARD_TESTS
from evalrs.errors import InputError
from evalrs.metrics.accuracy import find_metric
from evalrs.metrics.catalogue import accuracy_test, find_test, look_up
from evalrs.metrics.rectest import RecTest

FORMAT_VERSION = 5
UNREADABLE = (OSError, ValueError, KeyError, zipfile.BadZipFile)

# Formats 1 to 4 stored no suite. These are the cut-off and the columns that their splits of queries have.
_EARLIER_COLUMNS = {
    "session": (20, "MRR HR nDCG RepeatRecall ExploreRecall Coverage"),
    "basket": (10, "R HR nDCG MRR RepeatRecall ExploreRecall Coverage"),
    "similar": (10, "nDCG HR R MRR Coverage"),
}
_EARLIER_SLICINGS = ("length:2/4/8", "activity:q4", "query_popularity:q4")


class SuiteColumn(BaseModel, frozen=True):
    """A test or a score of the suite, as a column of the board."""

    name: str
    description: str = ""
    higher_is_better: bool | None = True
    key: str = ""  # as in `RecTestInfo`
    is_score: bool = False
    is_held_back: bool = False  # it reveals targets, so it waits for the private ranking

    @classmethod
    def of(cls, test: RecTest, *, is_held_back: bool = False) -> "SuiteColumn":
        info = test.info
        return cls(
            name=test.name,
            description=info.description,
            higher_is_better=info.higher_is_better,
            key=info.key,
            is_held_back=is_held_back,
        )


class BoardSuite(BaseModel, frozen=True):
    """What a hidden board measures. It is fixed when the split is made."""

    source: str  # a built-in suite's name, or file.py:NAME
    added: list[str] = []  # the tests that were asked for beside it
    digests: dict[str, str] = {}  # of each Python file that those name
    columns: list[SuiteColumn]
    slices: list[str] = []  # the tests whose slices an entry's page lists
    rule: str  # for a phase that names none
    depth: int = K  # how far down a list is read

    @property
    def is_challenge(self) -> bool:
        return self.source == "challenge"

    def ranking_column(self, rule: str) -> SuiteColumn:
        """Return the column or the accuracy metric that a phase's `rule` names."""
        columns = {column.name: column for column in self.columns}
        name = look_up(rule, {name: column.key for name, column in columns.items()})
        if name and columns[name].higher_is_better is not None:
            return columns[name]
        metric = find_metric(rule)
        if metric and 1 <= (metric.k or K) <= self.depth:
            return SuiteColumn.of(accuracy_test(replace(metric, k=metric.k or K)))

        choices = [name for name, column in columns.items() if column.higher_is_better is not None]
        if self.is_challenge:
            choices = ["mean", "anchored", "rounded", *choices]
        problem = "in which neither way is better" if name else "which this split does not measure"
        raise InputError(
            f"rule is {rule!r}, {problem}. Use one of {', '.join(choices)}, or another accuracy metric with a "
            f"cut-off of {self.depth} at most."
        )


class About(BaseModel, frozen=True):
    """The part of a hidden split that is stored as JSON."""

    format: int = FORMAT_VERSION
    data: str
    data_hash: str
    seed: int
    suite: BoardSuite
    task: str = ""  # "session", "basket", "similar" or "impressions"; empty for a split by user
    unit: str = "user"  # this and the next two are as in `Queries`
    key: str = "user"
    attrs: dict[str, Any] = {}
    skips_empty: bool = False  # as in `Truth`
    roles: list[str] = []  # these two are the arguments of `with_roles`
    baskets: bool = False
    held_out: str = ""  # a few sentences for teams
    picks: int  # how many recommendations a full answer holds, at most
    new_ids: bool = False
    has_candidates: bool = False


def read_about(reference: Path) -> About:
    """Return what a split of any format says of itself. A file that is none raises one of `UNREADABLE`."""
    if reference.exists() and not zipfile.is_zipfile(reference):
        raise ValueError("it is not a file that `evalrs board split` wrote.")
    with np.load(reference) as stored:
        about = json.loads(stored["about"].item())
        if about["format"] not in range(1, FORMAT_VERSION + 1):
            raise ValueError("it was written by a newer evalrs. Upgrade this one.")
        if about["format"] < FORMAT_VERSION:
            about = _upgraded(about, stored)
    return About.model_validate(about)


def _upgraded(about: dict[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """Give a split of formats 1 to 4 the suite that its board had."""
    if "unit" in about:
        k, families = _EARLIER_COLUMNS[about["suite"]]
        names = [f"{family}@{k}" for family in families.split()]
        columns = [SuiteColumn.of(find_test(name)) for name in names]
        slices = [f"WorstSlice({slicing})@{k}" for slicing in _EARLIER_SLICINGS]
        suite = BoardSuite(source=about["suite"], columns=columns, slices=slices, rule=names[0])
        about = about | {"task": about["suite"], "key": "query"}
        asked = ["ids"]
    else:
        columns = [SuiteColumn.of(find_test(name)) for name in about.get("tests", LEADERBOARD_TESTS)]
        suite = BoardSuite(source="challenge", columns=columns, rule="mean")
        asked = ["public", "private"]
    recommended = about.get("picks") or K * sum(len(stored[name]) for name in asked)
    return about | {"suite": suite, "picks": recommended, "new_ids": "new_users" in stored}


def place_of(source: str, reference: Path) -> str:
    """Return how a split names a file. One inside the board's folder moves with it, and so is in its backups."""
    if not os.path.exists(os.path.expanduser(source)):
        return source
    path = Path(source).expanduser().resolve()
    folder = reference.parent.resolve()
    return f"./{path.relative_to(folder).as_posix()}" if path.is_relative_to(folder) else str(path)


def located(place: str, reference: Path) -> str:
    """Return where the file is that `place_of` named."""
    return str(reference.parent / place) if place.startswith("./") else place
