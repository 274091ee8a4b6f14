"""What a run found: plain data, which every table, interval, comparison and page is made from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evalrs.metrics.labels import Labels
from evalrs.metrics.measures import Measure, finite_or_none
from evalrs.metrics.outcomes import Outcomes, Truth
from evalrs.metrics.predictions import Predictions
from evalrs.scoring import phases

BUDGET_SECONDS = 3600


@dataclass(frozen=True)
class DataInfo:
    name: str
    hash: str | None  # a 2022 file has none
    synthetic: bool = False
    official: bool = False  # it has the official data's numbers of events and users


@dataclass(frozen=True)
class RecTestInfo:
    description: str = ""
    higher_is_better: bool | None = True
    method: str = ""


@dataclass(eq=False)
class FoldRecord:
    """One fold. Each array has an entry for each test user, in the order of `users`, or for each target."""

    number: int
    test_users: int
    measures: dict[str, Measure]
    train_rows: int = 0
    train_seconds: float = 0.0
    predict_seconds: float = 0.0
    failed: dict[str, str] = field(default_factory=dict)  # test -> its error
    skipped: dict[str, str] = field(default_factory=dict)  # test -> the reason
    faults: dict[str, int] = field(default_factory=dict)  # see metrics/faults.py
    choices: dict[str, Any] = field(
        default_factory=dict
    )  # the trained model's `choices_`, such as tuned values

    # A 2022 file has none of what follows.
    users: np.ndarray | None = None
    outcomes: Outcomes | None = None

    # Nor has an upload.
    targets: np.ndarray | None = None  # item codes
    predictions: Predictions | None = None
    history_lengths: np.ndarray | None = None  # each user's train rows
    target_popularity: np.ndarray | None = None  # each target's train rows
    user_traits: dict[str, Labels] = field(default_factory=dict)
    target_traits: dict[str, Labels] = field(default_factory=dict)
    samples: list[dict[str, Any]] = field(
        default_factory=list
    )  # a few users' history, targets and picks, by name

    @property
    def truth(self) -> Truth | None:
        if self.users is None or self.outcomes is None or self.targets is None:
            return None
        return Truth(self.users, self.outcomes.starts, self.targets, self.outcomes.gains)

    @property
    def results(self) -> dict[str, Any]:
        """Each test's entry, as in the 2022 file: a number, or a dict of slices."""
        return {name: measure.report() for name, measure in self.measures.items()}


@dataclass(eq=False, repr=False)
class Record:
    model: str
    data: DataInfo
    seed: int | None
    split: dict[str, Any]
    tests: dict[str, RecTestInfo]
    folds: list[FoldRecord]
    limit: int = 0
    catalogue: np.ndarray | None = None  # the id of each item code
    versions: dict[str, str] = field(default_factory=dict)
    created: float = 0.0  # Unix time
    seconds: float = 0.0
    notes: list[str] = field(default_factory=list)
    estimates: dict[str, Any] = field(default_factory=dict)  # intervals and chance levels, as JSON

    @property
    def failed(self) -> dict[str, str]:
        """The tests that raised in any fold, with the first error."""
        return {name: error for fold in reversed(self.folds) for name, error in fold.failed.items()}

    @property
    def skipped(self) -> dict[str, str]:
        """The tests whose input was absent in any fold, with the reason."""
        return {name: reason for fold in reversed(self.folds) for name, reason in fold.skipped.items()}

    def measures(self, test: str) -> list[Measure]:
        """The test's measure in each fold; none unless it ran in all of them."""
        ran = all(test in fold.measures for fold in self.folds)
        return [fold.measures[test] for fold in self.folds] if ran else []

    @property
    def values(self) -> dict[str, float | None]:
        """Each test's mean over the folds where it is defined. Failed and skipped tests are left out."""
        values = {}
        for name in self.tests:
            if name != "stats" and (measures := self.measures(name)):
                by_fold = np.array([measure.value for measure in measures], dtype=np.float64)
                values[name] = finite_or_none(measures[0].combine(by_fold))
        return values

    @property
    def phase_one_score(self) -> float:
        return phases.phase_one(self.values)

    @property
    def phase_two_score(self) -> float:
        return phases.phase_two(self.values)

    @property
    def over_budget(self) -> bool:
        return self.seconds > BUDGET_SECONDS
