"""A run's tests under resampling, values with their uncertainty, and a suite's scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from evalrs.errors import InputError
from evalrs.io.wording import about
from evalrs.metrics.catalogue import look_up
from evalrs.metrics.measures import (
    SUMMARIES,
    UNBOUNDED,
    Bounds,
    Mean,
    Measure,
    PerUser,
    Sliced,
    Weighted,
    finite_or_none,
    over_folds,
    shares_in_run,
)
from evalrs.metrics.rectest import STATS, RecTestInfo, one_line
from evalrs.metrics.suite import Suite
from evalrs.notes import Note
from evalrs.offpolicy.sample import WeightedSample
from evalrs.stats.bootstrap_samples import BootstrapSamples
from evalrs.stats.means import Interval
from evalrs.stats.resampling import Resampler
from evalrs.stats.slices import SlicedSample, Summary

COVERS = (
    "95% intervals come from resampling the test users, with the trained models held fixed. "
    "They leave out seed variance."
)
CHANCE = "By chance: what a model that serves all slices alike would get. p: how often it does this badly."
NOT_BY_USER = "no interval: nothing is kept by user"
HEAVY_TAIL = "heavy-tailed, so the interval reaches far on one side, for the rare users that a sample lacks"

MAX_CELLS = 10_000  # folds × slices of one test, each of which has a value in every resample
_MAX_CORNER_TESTS = 10

Folds = Sequence[tuple[np.ndarray | None, Mapping[str, Measure]]]  # each fold's users and measures


@dataclass(frozen=True)
class SliceEstimate:
    """One slice over all folds. If all were served alike, 95% of slices of its size would be in the chance range."""

    name: str
    size: int
    users: int
    hit_rate: float
    low: float
    high: float
    chance_low: float
    chance_high: float


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. `low` and `high` are None where `note` says why. The fields after it are for tests
    of slices.
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str = ""
    chance: float | None = None  # the mean value of a model that serves all slices alike
    p_value: float | None = None  # how often such a model does this badly
    overall: float | None = None  # the hit rate of all rows
    slices: list[SliceEstimate] = field(default_factory=list)

    @classmethod
    def within(
        cls, value: float, interval: Interval | None, lowest: float = -np.inf, highest: float = np.inf
    ) -> "Estimate":
        if interval is None or not np.isfinite(interval).all():
            return cls(value, note="no interval: it did not vary among users")
        low, high = np.fmin(np.fmax(interval, lowest), highest)
        return cls(value, min(float(low), value) + 0.0, max(float(high), value) + 0.0)

    def noting_tail(self, draws: BootstrapSamples) -> "Estimate":
        """Add a note if the allowance for a heavy tail is a fifth of the interval or more."""
        width = 0.0 if self.low is None or self.high is None else self.high - self.low
        return replace(self, note=HEAVY_TAIL) if 0 < width <= 5 * max(draws.margins) else self


@dataclass(frozen=True)
class Estimates:
    """The estimate of every test and score of a run."""

    tests: dict[str, Estimate]
    scores: dict[str, Estimate]
    users: int
    resamples: int
    unit: str = "user"  # what `users` counts, here and in each slice

    @property
    def covers(self) -> str:
        return about(COVERS, self.unit)

    @property
    def both(self) -> dict[str, Estimate]:
        return {**self.tests, **self.scores}

    def as_json(self, score_keys: list[str] | None = None) -> dict[str, Any]:
        scores = dict(zip(score_keys or self.scores, map(asdict, self.scores.values()), strict=True))
        return {"version": 1, "level": 0.95, "covers": self.covers, **asdict(self), "scores": scores}


class Resampled:
    """A run's tests under the bootstrap. `tests` has the draws of each test that has a value and keeps something by
    user. They are made when asked for.

    `scores` are those of the run's suites. A test without an entry in `infos` is the mean of its folds.
    `pooled` names means whose folds are pooled even if this run alone would not ask for it.
    """

    def __init__(
        self,
        folds: Folds,
        scores: Sequence[Any] = (),
        infos: Mapping[str, RecTestInfo] | None = None,
        pooled: Collection[str] = (),
        unit: str = "user",
    ) -> None:
        self.unit = unit
        self.folds = [measures for _, measures in folds]
        self.scores = scores
        self.measures = by_test(self.folds)
        self._infos = infos or {}
        self.pooled = {
            name
            for name, measures in self.measures.items()
            if name in self._infos and _is_pooled(measures, name in pooled or self._infos[name].pooled)
        }
        self.values = {name: run_value(own, name in self.pooled) for name, own in self.measures.items()}
        self._users = [users for users, _ in folds if users is not None]

    def bounds(self, name: str) -> Bounds:
        """The values that a test can take."""
        own = self.measures[name][0].bounds
        stated = self._infos.get(name, RecTestInfo()).bounds
        return max(own[0], stated[0]), min(own[1], stated[1])

    @cached_property
    def resampler(self) -> Resampler | None:
        return Resampler(self._users) if len(self._users) == len(self.folds) else None

    @cached_property
    def samples(self) -> dict[str, WeightedSample]:
        """The tests of an off-policy estimate, which has one fold. They are never resampled."""
        return {
            name: self.sample_of(measure)
            for name, (measure, *_) in self.measures.items()
            if isinstance(measure, Weighted)
        }

    def sample_of(self, measure: Weighted) -> WeightedSample:
        return WeightedSample(measure, None if self.unit == "row" else self._users[0])

    @cached_property
    def sliced(self) -> dict[str, SlicedSample]:
        return {
            name: SlicedSample(measures, resampler)
            for name, measures, resampler in self._by_user(sliced=True)
            if len(measures) * len({label for measure in measures for label in measure.labels.names})
            <= MAX_CELLS
        }

    @cached_property
    def summarised(self) -> dict[str, dict[Summary, BootstrapSamples]]:
        """The bootstrap samples of each test of slices, for its own summary and for those that the scores need."""
        found = {}
        for name, sample in self.sliced.items():
            wanted = [score.summaries[name] for score in self.scores if name in score.summaries]
            summaries = [SUMMARIES[sample.measures[0].summary], *wanted]
            found[name] = dict(zip(summaries, sample.draws(*summaries), strict=True))
        return found

    @cached_property
    def tests(self) -> dict[str, BootstrapSamples]:
        found = {
            name: replace(
                smooth_draws(measures, resampler, name in self.pooled),
                influence=self._influence(name, resampler),
            )
            for name, measures, resampler in self._by_user(sliced=False)
        }
        return found | {name: next(iter(draws.values())) for name, draws in self.summarised.items()}

    def _influence(self, name: str, resampler: Resampler) -> np.ndarray | None:
        """How far each user moves a mean whose values have no known end."""
        means = self.measures[name]
        pooled = name in self.pooled
        if type(means[0]) is not Mean or np.isfinite(self.bounds(name)).all():
            return None
        if not any((np.abs(mean.values - 0.5) > 0.5).any() for mean in means):  # shares, from 0 to 1
            return None
        centres = [(self.values[name] if pooled else mean.value) or 0.0 for mean in means]
        parts = zip(means, centres, shares_in_run(means, pooled), strict=True)
        return resampler.sum_by_user(
            [np.nan_to_num(mean.values - centre) * shares for mean, centre, shares in parts]
        )

    def _by_user(self, *, sliced: bool) -> Iterator[tuple[str, list[Any], Resampler]]:
        for name, measures in self.measures.items():
            usable = self.values[name] is not None and is_by_user(measures)
            if self.resampler and usable and isinstance(measures[0], Sliced) == sliced:
                yield name, measures, self.resampler


def by_test(folds: Sequence[Mapping[str, Measure]]) -> dict[str, list[Any]]:
    """The measures of each test that ran in all folds."""
    names = [name for name in folds[0] if name != STATS and all(name in fold for fold in folds)]
    return {name: [fold[name] for fold in folds] for name in names}


def is_by_user(measures: Sequence[Measure]) -> bool:
    return isinstance(measures[0], PerUser) and all(
        type(measure) is type(measures[0]) for measure in measures
    )


def _is_pooled(measures: Sequence[Any], asked: bool | None) -> bool:
    if any(type(measure) is not Mean for measure in measures):
        return False
    return any(np.isnan(measure.values).any() for measure in measures) if asked is None else asked


def run_value(measures: Sequence[Any], pooled: bool = False) -> float | None:
    if pooled:
        return finite_or_none(over_folds(measures, [measure.sums for measure in measures], pooled))
    return finite_or_none(
        measures[0].combine(np.array([measure.value for measure in measures], dtype=np.float64))
    )


def smooth_draws(measures: Sequence[PerUser], resampler: Resampler, pooled: bool = False) -> BootstrapSamples:
    replicates = over_folds(measures, resampler.resampled(measures), pooled)
    return BootstrapSamples.smooth(run_value(measures, pooled) or 0.0, replicates)


class SuiteScore(ABC):
    """A score that a suite computes from its tests' values."""

    name: str
    description = ""  # one line on what it is. Higher is better for every score.
    in_every_gate = True  # whether the rule test = "*" covers it

    @property
    def key(self) -> str:
        """The score's name among a file's estimates."""
        return self.name

    @property
    def summaries(self) -> Mapping[str, Summary]:
        """Return the other summaries of tests of slices whose samples the score needs, as in `Resampled.summarised`."""
        return {}

    @abstractmethod
    def value(self, run: Resampled) -> float | None: ...

    @abstractmethod
    def draws(self, run: Resampled) -> BootstrapSamples | None:
        """Return the score's bootstrap samples, or None where its difference from another run's cannot be tested."""

    @abstractmethod
    def basis(self, run: Resampled) -> list[str]:
        """The tests that it is over. Over others, it is another measure."""

    @abstractmethod
    def bounds(self, run: Resampled) -> Bounds:
        """The values that it can take."""

    @abstractmethod
    def estimate(self, run: Resampled, tests: Mapping[str, Estimate]) -> Estimate: ...

    def caveat(self, record: Any) -> str:
        return ""


@dataclass(frozen=True)
class CodedSuite(Suite):
    """A built-in suite with scores. Its code is at hand wherever one of its results is opened."""

    coded_scores: tuple[SuiteScore, ...] = ()
    budget_seconds: float = np.inf

    def check(self, record: Any) -> None:
        """Raise ValueError for a file that no run of this suite can have written."""

    def remarks(self, record: Any) -> list[Note]:
        return []

    def file_keys(self, record: Any) -> dict[str, Any]:
        return {}


@dataclass(frozen=True, eq=False)
class StoredScore(SuiteScore):
    """What a user's formula gave on the run and on each resample. A result keeps these, and never the code."""

    name: str
    number: float | None
    tests: list[str] = field(default_factory=list)
    resampled: BootstrapSamples | None = None
    note: str = ""
    limits: Bounds | None = None

    @classmethod
    def of(
        cls, name: str, formula: Callable[[Any], float], run: Resampled, keys: Mapping[str, str]
    ) -> "StoredScore":
        known = {test: value for test, value in run.values.items() if value is not None}
        read: dict[object, str] = {}

        class Values(dict[str, float]):
            """Test values by name, whose error for an unknown name lists the known ones."""

            def __getitem__(self, asked: str) -> float:
                test = read[asked] = read.get(asked) or look_up(asked, keys) or asked
                if test not in known:
                    raise InputError(f"{asked} has no value in this run")
                return super().__getitem__(test)

            def __contains__(self, asked: object) -> bool:
                return look_up(asked, keys) in known

            def get(self, asked: str, default: Any = None) -> Any:
                return self.__getitem__(asked) if asked in self else default

        def at(*values: float) -> float:
            try:
                return float(formula(Values(known, **dict(zip(run.tests, map(float, values), strict=True)))))
            except (ArithmeticError, ValueError, TypeError):  # a resample may leave the formula's domain
                return np.nan

        try:
            value = finite_or_none(formula(Values(known)))
            tests = sorted(set(read.values()) or known)
            if value is None or not set(tests) <= set(run.tests):
                return cls(name, value, tests, note="no finite value" if value is None else NOT_BY_USER)
            truths = np.vectorize(at)(*(samples.truths for samples in run.tests.values()))
            replicates = np.vectorize(at)(*(samples.replicates for samples in run.tests.values()))
            limits = _limits(at, run, tests, replicates)
        except Exception as error:  # the folds are done, and must not be lost
            return cls(name, None, note=f"failed: {one_line(error)}")
        return cls(name, value, tests, BootstrapSamples(value, truths, replicates), limits=limits)

    def value(self, run: Resampled) -> float | None:
        return self.number

    def draws(self, run: Resampled) -> BootstrapSamples | None:
        parts = [run.tests[name] for name in self.tests if name in run.tests]
        return self.resampled and self.resampled.with_influence_of(parts)

    def bounds(self, run: Resampled) -> Bounds:
        return self.limits or UNBOUNDED

    def basis(self, run: Resampled) -> list[str]:
        return self.tests

    def estimate(self, run: Resampled, tests: Mapping[str, Estimate]) -> Estimate:
        if self.number is None or (draws := self.draws(run)) is None:
            return Estimate(self.number, note=self.note)
        return Estimate.within(self.number, draws.interval(), *self.bounds(run)).noting_tail(draws)


def _limits(at: Callable[..., float], run: Resampled, tests: list[str], seen: np.ndarray) -> Bounds | None:
    """What a formula gives with each of its tests at either end, and in between as far as it was `seen`."""
    if len(tests) > _MAX_CORNER_TESTS:
        return None
    far = 1e30
    ends = [
        np.clip(run.bounds(name), -far, far) if name in tests else [samples.value]
        for name, samples in run.tests.items()
    ]
    with np.errstate(all="ignore"), suppress(Exception):  # it need not be defined at such ends
        found = np.append([at(*corner) for corner in product(*ends)], seen[np.isfinite(seen)])
        if np.isfinite(found).all():
            return float(found.min()), float(found.max())
    return None
