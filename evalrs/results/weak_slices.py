"""The search for groups that a model serves worst, or that a change hurt, under false-discovery control."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from evalrs.errors import InputError
from evalrs.metrics.labels import Labels
from evalrs.metrics.suite import Suite
from evalrs.results.per_query import PerQuery, is_per_query, per_query_test, slice_attributes_of
from evalrs.results.result import Result, is_estimate, name_in, shown
from evalrs.results.slice_attributes import OTHER, with_unit
from evalrs.results.words import unit_of
from evalrs.stats.discovery import UserValues, adjusted_p_values, cells_of
from evalrs.stats.gaps import Gap, SeedVariance
from evalrs.stats.means import Z

COLUMNS = ("group", "users", "size", "value", "rest", "gap", "low", "high", "p_adjusted")


@dataclass(frozen=True)
class WeakGroup:
    """A group that does significantly worse than the other users."""

    group: str
    users: int
    size: int
    value: float
    rest: float
    gap: float
    low: float
    high: float
    p_adjusted: float
    by_target: bool = False
    baseline: float | None = None  # where `value` is a difference, the group's mean before it
    parts: tuple[tuple[str, str], ...] = ()  # one column and its value, or two
    wholes: tuple[str, ...] = ()  # of a pair's two groups, those that are weak outside the pair too

    def title(self, unit: str) -> str:
        """The group's name, with the unit of each bin."""
        return " and ".join(f"{column} = {with_unit(column, value, unit)}" for column, value in self.parts)


@dataclass(frozen=True)
class WeakGroups:
    """The weak groups that a search found, and how many groups it tried."""

    test: str
    groups: list[WeakGroup] = field(default_factory=list)
    searched: int = 0
    left_out: list[str] = field(default_factory=list)  # the item columns that cannot be searched
    unit: str = "user"
    is_rate: bool = False  # the test has only hits and misses
    unpaired: list[str] = field(default_factory=list)  # the columns that were searched only alone

    def table(self, top: int | None) -> pd.DataFrame:
        if top is not None and top < 1:
            raise InputError(_LIMITS)
        table = pd.DataFrame([vars(group) for group in self.groups[:top]], columns=list(COLUMNS))
        table.attrs.update(
            searched=self.searched, found=len(self.groups), left_out=self.left_out, unpaired=self.unpaired
        )
        return table


MOST_PAIRED = 60  # columns; the pairs grow with their square
_SHARE_LEVEL = 0.01  # not corrected, since it only screens groups that have passed the corrected test
_LIMITS = "Give an fdr between 0 and 1, and a min_users and a top of at least 1."


@dataclass(frozen=True, eq=False)
class _Search:
    """The groups of one trait, or of a pair. Each must have its own row in `rows`."""

    rows: UserValues
    attributes: dict[str, Labels]
    kept: np.ndarray  # where the rows stand among all queries, or all targets
    by_target: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(labels.names) for labels in self.attributes.values())

    def inside(self, cell: int) -> np.ndarray:
        """Whether each row is in the group."""
        (rows, cells) = cells_of(list(self.attributes.values()))
        inside = np.zeros(len(self.rows.values), dtype=bool)
        inside[np.arange(len(inside))[rows][cells == cell]] = True
        return inside

    def names(self, cell: int) -> list[str]:
        places = np.unravel_index(cell, self.shape)
        return [labels.names[place] for labels, place in zip(self.attributes.values(), places, strict=True)]

    def means(self, values: PerQuery, inside: np.ndarray) -> list[float]:
        """Return the means of the group and of the rest, in another run."""
        own = values.values(of_targets=self.by_target)[self.kept]
        weights = self.rows.weights
        return [
            float(np.average(own[rows], weights=None if weights is None else weights[rows]))
            for rows in (inside, ~inside)
        ]

    def p_values(self, min_users: int, *, clustered: bool) -> np.ndarray:
        """Return each group's p-value, or NaN for a group that is not tried."""
        p_values = self.rows.p_values(list(self.attributes.values()), min_users, clustered=clustered)
        for axis, labels in enumerate(self.attributes.values()):
            if OTHER in labels.names:  # the rare values of a column are not a group that one can act on
                np.moveaxis(p_values, axis, 0)[labels.names.index(OTHER)] = np.nan
        return p_values.ravel()


@dataclass(frozen=True)
class _Searches:
    """All that is searched in one run, and what is not."""

    each: list[_Search]
    left_out: list[str]  # the item columns that cannot be searched
    unpaired: list[str]  # the columns that are searched only alone
    skipped_pairs: int  # how many groups their pairs would have


def weak_slices(
    result: Result, test: str | None = None, *, fdr: float = 0.05, min_users: int = 20, top: int | None = 20
) -> pd.DataFrame:
    """The groups that do worse on `test` than the rest, by user, query and item columns alone and in pairs.

    A pair counts only if it is also worse than the rest of each of its two groups. At most `fdr` of the
    findings are expected to be false. The widest gap comes first; `low` and `high` are its 95% interval.
    """
    test = test or (Suite.named(result.suite.also) if result.suite.also else result.suite).headline
    return weak_groups(result, test, fdr=fdr, min_users=min_users).table(top)


def weak_groups(result: Result, test: str, *, fdr: float = 0.05, min_users: int = 20) -> WeakGroups:
    test, sign = _test_and_sign(result, test)
    searches = _searches(PerQuery.of(result, test), sign, min_users)
    found, searched = _search(searches, partial(_finding, sign=sign), fdr, min_users)
    found.sort(key=lambda finding: sign * finding.gap)
    return WeakGroups(test, _wholes_first(found), searched, searches.left_out, unpaired=searches.unpaired)


def hurt_groups(
    baseline: Sequence[Result],
    other: Sequence[Result],
    test: str,
    *,
    fdr: float = 0.05,
    min_users: int = 20,
    models: int = 1,
) -> WeakGroups:
    """The same search over the paired differences of two models, each the mean of its trainings.

    The clearest comes first, since the widest gap is often that of a small part of the group that was hurt.
    `models` is how many are set against the baseline: they share `fdr`.
    """
    record = next(filter(has_columns, (*baseline, *other)), baseline[0])
    test, sign = _test_and_sign(record, test)
    sides = [
        [PerQuery.of(result, per_query_test(result, test)) for result in side] for side in (baseline, other)
    ]
    means = [PerQuery.combined(side, lambda values: values.mean(axis=0)) for side in sides]
    changes = replace(PerQuery.combined(means, _change), record=record)

    def describe(search: _Search, cell: int) -> tuple[WeakGroup, float]:
        found = _finding(search, cell, sign=sign)[0]
        inside = search.inside(cell)
        runs = [np.array([search.means(result, inside) for result in side]) for side in sides]
        found = replace(found, baseline=float(runs[0][:, 0].mean()))
        if sign > 0 and _p_of_a_larger_share(search, inside, *means) > _SHARE_LEVEL:
            return found, 1.0
        if len(baseline) == len(other) == 1:
            return found, 0.0
        # One training may serve a whole group better than another does.
        *_, mean, low, high = search.rows.mean_of(inside)
        own = Gap(
            mean,
            (mean - low) / Z,
            (high - mean) / Z,
            tuple(SeedVariance.of(run[:, 0].tolist()) for run in runs),
        )
        errors = (found.gap - found.low) / Z, (found.high - found.gap) / Z
        gap = Gap(found.gap, *errors, tuple(SeedVariance.of(run[:, 0] - run[:, 1]) for run in runs))
        low, high = gap.interval()
        return replace(found, low=low, high=high), max(own.p_value, gap.p_value) / 2

    searches = _searches(changes, sign, min_users, changes=True)
    found, searched = _search(searches, describe, fdr, min_users, models)
    found.sort(key=lambda group: sign * group.gap / (group.high - group.low))
    is_rate = all(mean.is_rate for side in sides for result in side for mean in result.means)
    return WeakGroups(
        test, _wholes_first(found), searched, searches.left_out, unit_of(record), is_rate, searches.unpaired
    )


def _p_of_a_larger_share(search: _Search, inside: np.ndarray, old: PerQuery, new: PerQuery) -> float:
    """Return the p-value that a group lost a larger share than the rest, or 0 where the rest lost none.

    When all lose alike, the group that had the most loses the most points, and it is not hurt more than the others.
    """
    before, after = (side.values(of_targets=search.by_target)[search.kept] for side in (old, new))
    own_before, rest_before = search.means(old, inside)
    _, rest_after = search.means(new, inside)
    if min(before.min(), after.min()) < 0 or rest_after >= rest_before:
        return 0.0
    shortfall = after - before * rest_after / rest_before
    shortfall[~inside] *= own_before / rest_before  # the error of the rest's share, on the group's scale
    found = replace(search.rows, values=shortfall).gap(inside)
    gap = found.value - found.rest
    return Gap(gap, (gap - found.low) / Z, (found.high - gap) / Z).p_value / 2 if gap < 0 else 1.0


def _wholes_first(found: list[WeakGroup]) -> list[WeakGroup]:
    """Put a group that is weak as a whole ahead of its fragments, which chance alone may make look worse."""
    by_name = {finding.group: finding for finding in found}
    names = [name for finding in found for name in (*finding.wholes, finding.group) if name in by_name]
    return [by_name[name] for name in dict.fromkeys(names)]


def _change(values: np.ndarray) -> np.ndarray:
    """Means of the same values in another order differ in their last digits."""
    return np.where(np.isclose(values[1], values[0], rtol=1e-12, atol=0), 0.0, values[1] - values[0])


def searchable_test(records: Sequence[Result], wanted: str | None = None) -> str | None:
    """The test that a change between the runs is searched by: `wanted`, or the headline, or the first that serves."""
    first = records[0]
    names = [name_in(first, wanted)] if wanted else [first.suite.headline, *shown(first, first.tests)]
    usable = (
        name
        for name in names
        if all(is_per_query(run, name) and run.tests[name].higher_is_better is not None for run in records)
    )
    return next(usable, None) if any(map(has_columns, records)) else None


def has_columns(result: Result) -> bool:
    return not is_estimate(result) and all(
        fold.user_attributes or fold.targets is not None for fold in result.folds
    )


def _test_and_sign(result: Result, test: str) -> tuple[str, int]:
    if is_estimate(result):
        raise InputError(
            "An off-policy estimate is not searched for groups. Its slices() has a verdict on each."
        )
    if not has_columns(result):
        raise InputError(
            "This result has no user or item columns: uploads and 2022 files keep none. Use the file the run saved."
        )
    test = per_query_test(result, test, directed=True)
    return test, 1 if result.tests[test].higher_is_better else -1


def _search(
    planned: _Searches,
    describe: Callable[[_Search, int], tuple[WeakGroup, float]],
    fdr: float,
    min_users: int,
    models: int = 1,
) -> tuple[list[WeakGroup], int]:
    """The findings, and how many groups were tried. `describe` also gives the least that a group's p-value can be."""
    if not 0 < fdr < 1 or min_users < 1:
        raise InputError(_LIMITS)
    searches = planned.each
    # Taking rows as independent is quick and can only lower a p-value, so it rules most groups out.
    p_values = [search.p_values(min_users, clustered=False) for search in searches]
    searched = [~np.isnan(part) for part in p_values]
    for place, adjusted in enumerate(_adjusted(planned, p_values)):
        if (adjusted <= fdr).any():
            careful = np.nan_to_num(searches[place].p_values(min_users, clustered=True), nan=1.0)
            p_values[place] = np.where(searched[place], np.maximum(careful, p_values[place]), np.nan)
    described = {}
    for place, adjusted in enumerate(_adjusted(planned, p_values)):
        for cell in np.flatnonzero(adjusted <= fdr).tolist():
            described[place, cell], least = describe(searches[place], cell)
            p_values[place][cell] = max(p_values[place][cell], least)
    final = _adjusted(planned, p_values)
    found = [
        replace(group, p_adjusted=models * float(final[place][cell]))
        for (place, cell), group in described.items()
    ]
    return [group for group in found if group.p_adjusted <= fdr], int(sum(map(np.sum, searched)))


def _searches(values: PerQuery, sign: int, min_users: int, *, changes: bool = False) -> _Searches:
    """Plan a search of each column alone, and of each pair among at most `MOST_PAIRED` columns."""
    user_attributes, item_attributes = map(_joined, slice_attributes_of(values.record, by_default=True))
    rows, kept_users = values.rows(of_targets=False, sign=sign)
    by_user = _taken(user_attributes, kept_users)
    tables = [_Search(replace(rows, changes=changes), by_user, kept_users)]
    if values.by_target is not None:
        rows, kept = values.rows(of_targets=True, sign=sign)
        if not np.array_equal(values.owners[kept], kept_users):
            by_user = _taken(user_attributes, values.owners[kept])
        both = by_user | _taken(item_attributes, kept)
        tables.append(_Search(replace(rows, changes=changes), both, kept, by_target=True))

    def of_columns(count: int, among: Container[str]) -> list[_Search]:
        return [
            replace(table, attributes={name: table.attributes[name] for name in names})
            for table in tables
            if len(table.kept)
            for names in combinations([name for name in table.attributes if name in among], count)
            if not table.by_target or item_attributes.keys() & names
        ]

    singles = of_columns(1, user_attributes | item_attributes)
    paired = singles
    if len(singles) > MOST_PAIRED:
        paired = sorted(singles, key=lambda single: _least_p_value(single, min_users))[:MOST_PAIRED]
    paired_names = {name for single in paired for name in single.attributes}
    return _Searches(
        each=singles + of_columns(2, paired_names),
        left_out=list(item_attributes) if values.by_target is None else [],
        unpaired=[name for single in singles for name in single.attributes if name not in paired_names],
        skipped_pairs=_pair_groups(singles) - _pair_groups(paired),
    )


def _least_p_value(single: _Search, min_users: int) -> float:
    """Return the p-value of a column's weakest group, times its groups so that many values give no head start."""
    p_values = single.p_values(min_users, clustered=False)
    tried = p_values[~np.isnan(p_values)]
    return float(tried.min() * len(tried)) if len(tried) else np.inf


def _pair_groups(singles: list[_Search]) -> int:
    """Count the groups of all pairs of these columns."""
    sizes = [single.shape[0] for single in singles]
    return (sum(sizes) ** 2 - sum(size**2 for size in sizes)) // 2


def _joined(attributes: dict[str, list[Labels]]) -> dict[str, Labels]:
    """The attributes that label every row, and alike in all folds."""
    joined = {
        name: Labels.joined(folds)
        for name, folds in attributes.items()
        if len({labels.names for labels in folds}) == 1
    }
    return {name: labels for name, labels in joined.items() if (labels.codes >= 0).all()}


def _taken(attributes: dict[str, Labels], rows: np.ndarray) -> dict[str, Labels]:
    return {name: labels.take(rows) for name, labels in attributes.items()}


def _adjusted(searches: _Searches, p_values: list[np.ndarray]) -> list[np.ndarray]:
    """Correct the p-values. Single columns and pairs get half of the error each, or pairs would drown the columns.

    The outcomes chose which columns are paired, so the skipped pairs count as tried, with a p-value of 1.
    """
    if not searches.each:
        return []
    sizes = [len(part) for part in p_values]
    families = np.repeat([len(search.attributes) - 1 for search in searches.each], sizes)
    adjusted = adjusted_p_values(np.concatenate(p_values), families, skipped=(0, searches.skipped_pairs))
    return np.split(adjusted, np.cumsum(sizes)[:-1])


def _finding(search: _Search, cell: int, *, sign: int) -> tuple[WeakGroup, float]:
    """Describe one group that the search found."""
    inside = search.inside(cell)
    gap = search.rows.gap(inside)
    parts = tuple(zip(search.attributes, search.names(cell), strict=True))
    names = [f"{attribute} = {name}" for attribute, name in parts]
    wholes = []
    for (attribute, name), whole in zip(parts, names, strict=True) if len(parts) > 1 else ():
        labels = search.attributes[attribute]
        outside = replace(search, attributes={attribute: labels}).inside(labels.names.index(name)) & ~inside
        if outside.any() and search.rows.gap(outside).high < 0:
            wholes.append(whole)
    low, high = sorted((sign * gap.low, sign * gap.high))
    value = sign * gap.value + 0.0
    rest = sign * gap.rest + 0.0
    found = WeakGroup(" and ".join(names), gap.users, gap.rows, value, rest, value - rest, low, high, 1.0)
    return replace(found, by_target=search.by_target, parts=parts, wholes=tuple(wholes)), 0.0
