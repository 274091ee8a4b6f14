"""A test's value for each query and each target, and its mean in any slice."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd

from evalrs.errors import InputError
from evalrs.io.wording import printable
from evalrs.lists.outcomes import Outcomes
from evalrs.metrics.accuracy import find_metric
from evalrs.metrics.labels import Labels
from evalrs.metrics.measures import Mean, Measure, Sliced, Weighted, ratio, shares_in_run
from evalrs.metrics.rectest import RecTestInfo
from evalrs.metrics.suite import SuiteInfo
from evalrs.results.result import Result, is_estimate, name_in, resampled, shown
from evalrs.results.words import key_of, row_of
from evalrs.stats.discovery import UserValues

EVERY = "*"


@dataclass(frozen=True)
class Slice:
    """One group of users or targets, such as those of one country."""

    by: str  # empty for one of a test of slices, whose value is its hit rate
    name: str

    def __str__(self) -> str:
        return f"{self.by} = {self.name}" if self.by else self.name


@dataclass(frozen=True)
class SliceMean:
    """A test's mean in one slice. `per` is what `size` counts and `value` is the mean of: "user", "query" or "target"."""

    slice: Slice
    per: str
    size: int
    users: int
    value: float | None  # these three are None only in an off-policy estimate
    low: float | None
    high: float | None


@dataclass(frozen=True, eq=False)
class Grouping:
    """A division of a fold's queries or targets into slices."""

    labels: list[Labels]  # of each fold
    of_targets: bool

    @classmethod
    def of(cls, measures: Sequence[Sliced]) -> "Grouping":
        return cls(
            [measure.labels for measure in measures], any(measure.starts is not None for measure in measures)
        )

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for labels in self.labels for name in labels.names))

    def within(self, result: Result, name: str, means: list[Mean], weights: list[np.ndarray]) -> list[Mean]:
        """Each query's mean over its rows in the slice, with their weight."""
        found = []
        for fold, mean, weight, inside in zip(result.folds, means, weights, self.inside(name), strict=True):
            terms = [np.where(inside & (weight > 0), term, 0.0) for term in (mean.values * weight, weight)]
            if self.of_targets and fold.outcomes:
                terms = [np.bincount(fold.outcomes.owners, term, fold.test_users) for term in terms]
            found.append(Mean(ratio(*terms), None if np.isin(terms[1], (0, 1)).all() else terms[1]))
        return found

    def inside(self, name: str) -> list[np.ndarray]:
        """Whether each row of each fold is in the slice."""
        found = [np.zeros(len(labels.counts), dtype=bool) for labels in self.labels]
        for inside, labels in zip(found, self.labels, strict=True):
            if name in labels.names:
                inside[np.arange(len(inside))[labels.rows][labels.codes == labels.names.index(name)]] = True
        return found


def is_per_query(result: Result, test: str) -> bool:
    return {type(measure) for measure in result.measures(test)} in ({Mean}, {Weighted})


def per_query_test(result: Result, test: str, *, directed: bool = False) -> str:
    """The record's name for `test`, if it has a value for each query. `directed` also asks for a better way."""
    usable = [
        name
        for name, info in result.tests.items()
        if is_per_query(result, name) and not (directed and info.higher_is_better is None)
    ]
    if (name := name_in(result, test)) not in usable:
        hint = (
            f"Use one of: {', '.join(usable)}" if usable else "Evaluate the model again, with a test that has"
        )
        raise InputError(
            f"{test!r} has no {'better or worse ' if directed else ''}value for each {row_of(result)}. {hint}."
        )
    return name


@dataclass(frozen=True, eq=False)
class PerQuery:
    """Each list has an entry for each fold of `record`. `by_target` is None where the test cannot say."""

    record: Result
    means: list[Mean]
    by_target: list[Mean] | None
    pooled: bool

    @classmethod
    def of(cls, result: Result, test: str) -> "PerQuery":
        """Return a test's values by query in a result."""
        if is_estimate(result):
            return PerRow(result, [], None, True, test)
        means = [measure for measure in result.measures(test) if isinstance(measure, Mean)]
        outcomes = [fold.outcomes for fold in result.folds if fold.outcomes is not None]
        by_target = [
            of_targets
            for pair in zip(means, outcomes, strict=True)
            if (of_targets := _by_target(*pair, result.tests[test]))
        ]
        return cls(
            result,
            means,
            by_target if len(by_target) == len(means) else None,
            test in resampled(result).pooled,
        )

    @staticmethod
    def combined(parts: Sequence["PerQuery"], formula: Callable[[np.ndarray], np.ndarray]) -> "PerQuery":
        """Combine the values of runs on the same folds. `formula` gets a row of values for each, and the weights are
        those of the first.
        """

        def combine(runs: Sequence[list[Mean]]) -> list[Mean]:
            return [
                Mean(formula(np.array([mean.values for mean in fold], dtype=np.float64)), fold[0].weights)
                for fold in zip(*runs, strict=True)
            ]

        by_target = [part.by_target for part in parts if part.by_target]
        return replace(
            parts[0],
            means=combine([part.means for part in parts]),
            by_target=combine(by_target) if len(by_target) == len(parts) else None,
            pooled=any(part.pooled for part in parts),
        )

    @cached_property
    def owners(self) -> np.ndarray:
        """The query of each target, among those of all folds."""
        counts = np.concatenate([fold.outcomes.n_targets for fold in self.record.folds if fold.outcomes])
        return np.repeat(np.arange(len(counts)), counts)

    def values(self, *, of_targets: bool = False) -> np.ndarray:
        return np.concatenate([mean.values for mean in self._means(of_targets)])

    def rows(self, *, of_targets: bool, sign: int = 1) -> tuple[UserValues, np.ndarray]:
        """The rows that count in the test, and where they stand among those of all folds."""
        folds = self.record.folds
        users = np.unique(np.concatenate([np.asarray(fold.units) for fold in folds]), return_inverse=True)[1]
        weights = np.concatenate(self._weights(of_targets))
        kept = np.flatnonzero(weights > 0)
        weighted = len(kept) and np.ptp(weights[kept])
        return UserValues(
            sign * self.values(of_targets=of_targets)[kept],
            (users[self.owners] if of_targets else users)[kept],
            weights[kept] / weights[kept].mean() if weighted else None,
            folds[0].key == "query",
        ), kept

    def slices(self, wanted: str = EVERY) -> list[Slice]:
        """Return the slices that "plan = pro", "plan = *", "pro" or "*" names. Without a column, they are those of the
        tests of slices.
        """
        groupings, usual = self._groupings
        by, equals, name = map(str.strip, wanted.partition("="))
        spellings: tuple[str, ...] = (
            by,
            by.removeprefix("user."),
            by.removeprefix("item."),
            f"user.{by}",
            f"item.{by}",
        )
        spellings += (by.replace("query.", "query "), by.removeprefix("query."), f"query.{by}")
        named = [spelling for spelling in spellings if spelling in groupings][:1] if equals else []
        return [
            Slice(column, label)
            for column in named or usual
            for label in groupings[column].names
            if (name if named else wanted) in (EVERY, label)
        ]

    @property
    def choices(self) -> str:
        columns = ", ".join(sorted(self._groupings[0], key=str.lower))
        return f"It can be sliced by {columns}" if columns else "The result has no columns to slice it by"

    def estimates(self, slices: Sequence[Slice]) -> list[SliceMean]:
        """Return each slice's mean over all folds together. Slices in which the test has no value are left out."""
        groupings = self._groupings[0]
        found = []
        kinds = {key: self.rows(of_targets=key) for key in {groupings[part.by].of_targets for part in slices}}
        for part in slices:
            of_targets = groupings[part.by].of_targets
            rows, kept = kinds[of_targets]
            if (inside := np.concatenate(groupings[part.by].inside(part.name))[kept]).any():
                per = "target" if of_targets else key_of(self.record)
                found.append(SliceMean(part, per, *rows.mean_of(inside)))
        return found

    def within(self, part: Slice) -> Sequence[Measure]:
        """A measure for each fold, which pooled give the slice's value. None of them if there is no such column."""
        if not (grouping := self._groupings[0].get(part.by)):
            return []
        of_targets = grouping.of_targets
        return grouping.within(self.record, part.name, self._means(of_targets), self._weights(of_targets))

    def _means(self, of_targets: bool) -> list[Mean]:
        return self.by_target or [] if of_targets else self.means

    def _weights(self, of_targets: bool) -> list[np.ndarray]:
        means = self._means(of_targets)
        if any(mean.weights is not None for mean in means):
            return shares_in_run(means, self.pooled)
        return [mean.terms()[:, 1] for mean in means]

    @cached_property
    def _groupings(self) -> tuple[dict[str, Grouping], list[str]]:
        """The groupings by name, and the names of those that are used when none is asked for."""
        record = self.record
        found = {}
        usual = []
        for test, info in record.tests.items():
            if sliced := _sliced(record, test):
                name = test if info.slicing else test.partition("(")[2].rpartition(")")[0] or test
                found[name] = Grouping.of(sliced)
                usual += [name] if test in shown(record, record.tests) else []
        users, targets = slice_attributes_of(record)
        for attributes, of_targets in ((users, False), (targets, True)):
            found = {name: Grouping(labels, of_targets) for name, labels in attributes.items()} | found
        found = {
            name: grouping for name, grouping in found.items() if self.by_target or not grouping.of_targets
        }
        return found, [name for name in dict.fromkeys(usual) if name in found] or [
            name for name in found if name not in record.dates_and_ids
        ]


@dataclass(frozen=True, eq=False)
class PerRow(PerQuery):
    """The slices of an off-policy estimate, whose rows have weights and no values of their own."""

    test: str

    def estimates(self, slices: Sequence[Slice]) -> list[SliceMean]:
        run = resampled(self.record)
        found = []
        for part in slices:
            for sample in map(run.sample_of, self.within(part)):
                low, high = sample.interval() or (None, None)
                found.append(SliceMean(part, "row", sample.rows, sample.n_units, sample.value, low, high))
        return found

    def within(self, part: Slice) -> list[Weighted]:
        (measure,) = self.record.measures(self.test)
        assert isinstance(measure, Weighted)
        if not (grouping := self._groupings[0].get(part.by)):
            return []
        rows = np.flatnonzero(grouping.inside(part.name)[0])
        return [replace(measure, inside=rows)] if len(rows) else []


def own_slices(result: Result, test: str) -> list[Slice]:
    """Return the slices of a test of slices."""
    return [Slice("", name) for name in Grouping.of(_sliced(result, test)).names]


def narrowed(result: Result, test: str, slices: Sequence[Slice]) -> Iterator[Result]:
    """Yield for each slice a run whose only test is the slice's value, so that whatever serves a mean serves a slice."""
    sliced = _sliced(result, test)
    hits = [Mean(1 - measure.misses) for measure in sliced]
    values = PerQuery.of(result, test) if is_per_query(result, test) else None
    info = replace(result.tests[test] if values else RecTestInfo(limits=(0, 1)), pooled=True)
    for part in slices:
        means = values.within(part) if values else []
        if sliced and not part.by:
            means = Grouping.of(sliced).within(result, part.name, hits, [hit.terms()[:, 1] for hit in hits])
        folds = [
            replace(fold, measures={test: means[n]} if means else {}) for n, fold in enumerate(result.folds)
        ]
        yield replace(result, tests={test: info}, folds=folds, suite=SuiteInfo("", test), stored_scores=[])


def _sliced(result: Result, test: str) -> list[Sliced]:
    measures = result.measures(test)
    sliced = [measure for measure in measures if isinstance(measure, Sliced)]
    return sliced if len(sliced) == len(measures) else []


def named_slices(result: Result, test: str, columns: Sequence[str]) -> list[Slice]:
    """All those of the columns. With none, the usual ones."""
    values = PerQuery.of(result, test)
    found = {by: values.slices(f"{by} = {EVERY}") for by in columns}
    for by, slices in found.items():
        if not slices:
            raise InputError(printable(f"{test} has no slices by {by!r}. {values.choices}."))
    return list(dict.fromkeys(part for slices in found.values() for part in slices)) or values.slices()


def slice_table(result: Result, test: str, by: str | None) -> pd.DataFrame:
    test = per_query_test(result, test)
    found = PerQuery.of(result, test).estimates(named_slices(result, test, [] if by is None else [by]))
    rows = [{"test": test, **vars(mean), "slice": str(mean.slice)} for mean in found]
    return pd.DataFrame(rows, columns=["test", *(column.name for column in fields(SliceMean))])


def slice_attributes_of(
    result: Result, *, by_default: bool = False
) -> tuple[dict[str, list[Labels]], dict[str, list[Labels]]]:
    """Return each fold's labels, for the attributes of queries and of targets that all folds have.

    `by_default` leaves out dates and ids, which slice a result only where they are named.
    """
    left_out = result.dates_and_ids if by_default else ()
    users, targets = (
        {
            name: [fold[name] for fold in folds]
            for name in folds[0]
            if name not in left_out and all(name in fold for fold in folds)
        }
        for folds in (
            [fold.user_attributes for fold in result.folds],
            [fold.target_attributes for fold in result.folds],
        )
    )
    return users, {f"item {name}" if name in users else name: labels for name, labels in targets.items()}


def _by_target(mean: Mean, outcomes: Outcomes, info: RecTestInfo) -> Mean | None:
    """Return a mean with a row for each target, scored as if it were its user's only one, or None where the test has no
    such value.
    """
    if outcomes.n_targets.max(initial=0) <= 1:
        return Mean(
            mean.values[outcomes.owners], None if mean.weights is None else mean.weights[outcomes.owners]
        )
    if mean.target_values is not None:
        return Mean(mean.target_values, mean.target_weights)
    metric = find_metric(info.key)
    return (
        Mean(metric.per_user(Outcomes(np.arange(len(outcomes.ranks) + 1), outcomes.ranks)))
        if metric
        else None
    )
