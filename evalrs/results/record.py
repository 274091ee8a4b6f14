"""The parts of a result: what it knows of its data, and what it found in each fold."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evalrs.lists.outcomes import Outcomes
from evalrs.lists.ranked import Lists
from evalrs.lists.truth import Truth
from evalrs.metrics.labels import Labels
from evalrs.metrics.measures import Measure
from evalrs.notes import Note


@dataclass(frozen=True)
class DataInfo:
    """What a result records of the data that it was computed on."""

    name: str
    hash: str | None  # a 2022 file has none
    synthetic: bool = False
    official: bool = False  # it has the size of the data that its suite's scores are anchored on
    whole_catalogue: bool = True  # saved lists with no train rows and no items know only their targets
    filters: tuple[str, ...] = ()  # such as "core=5". `Result.reading` says what each left out.
    roles: dict[str, str] = field(
        default_factory=dict
    )  # those named for the split, such as {"session": "visit"}
    negative_rows: int = 0  # returns and the like, which the folds leave out
    sizes: dict[str, int] = field(default_factory=dict)  # how many there are of "event", "user" and "item"


@dataclass(frozen=True, eq=False)
class Steps:
    """Where each next-item query stands in its session."""

    sessions: np.ndarray  # ids
    numbers: np.ndarray  # from 0, among the session's queries
    last_shown: np.ndarray  # item codes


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
    faults: dict[str, int] = field(default_factory=dict)  # see lists/faults.py
    dropped: dict[str, int] = field(default_factory=dict)  # the reason -> the targets that the split left out
    new_users_left_out: int = 0
    choices: dict[str, Any] = field(
        default_factory=dict
    )  # the trained model's `choices_`, such as tuned values

    notes: list[Note] = field(default_factory=list)  # the split's
    protocol: dict[str, float] = field(default_factory=dict)  # see runs/protocol_shares.py
    period: tuple[float, float] | None = None  # the times of the first and the last test row
    yardsticks: dict[str, dict[str, float]] = field(default_factory=dict)  # see metrics/reference_scores.py
    key: str = "user"  # what a row is: a "user" or a "query"
    unit: str = "user"  # what is resampled: a "user", "session", "impression", "item" or "row"
    candidates: tuple[int, int] | None = None  # the fewest and the most that a query ranks, if not all items
    candidates_hash: str = ""

    # A 2022 file has none of what follows.
    users: np.ndarray | None = None  # the ids of the rows
    units: np.ndarray | None = None  # the unit of each row; by default, its id
    outcomes: Outcomes | None = None

    # Nor has an upload.
    targets: np.ndarray | None = None  # item codes
    predictions: Lists | None = None
    history_lengths: np.ndarray | None = None  # each user's train rows, and the items that the query shows
    target_popularity: np.ndarray | None = None  # each target's distinct train users
    steps: Steps | None = None
    query_facts: dict[str, np.ndarray] | None = (
        None  # not stored: `add_slice_attributes` makes attributes of them
    )
    user_attributes: dict[str, Labels] = field(default_factory=dict)
    target_attributes: dict[str, Labels] = field(default_factory=dict)
    samples: list[dict[str, Any]] = field(
        default_factory=list
    )  # a few users' history, targets and recommendations, by name

    def __post_init__(self) -> None:
        if self.key == "user":
            self.units = self.users

    @property
    def truth(self) -> Truth | None:
        if self.users is None or self.outcomes is None or self.targets is None:
            return None
        outcomes = self.outcomes
        return Truth(
            self.users, outcomes.starts, self.targets, outcomes.gains, skips_empty=outcomes.skips_empty
        )

    @property
    def results(self) -> dict[str, Any]:
        """Each test's entry, as in the 2022 file: a number, or a dict of slices."""
        return {name: measure.report() for name, measure in self.measures.items()}
