"""One model on a page, with what is worked out about it once."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from evalrs.io.wording import about, count, typeset
from evalrs.lists.ranked import MAX_K
from evalrs.metrics.accuracy import DEFAULT_K
from evalrs.metrics.measures import Sliced
from evalrs.metrics.rectest import RecTestInfo
from evalrs.metrics.slicing import by_target
from evalrs.results.estimates import Estimate, Estimates, Resampled, SliceEstimate
from evalrs.results.experiment import Setting
from evalrs.results.intervals import estimate, shown_estimates
from evalrs.results.per_query import slice_attributes_of
from evalrs.results.result import Result, scores_of, shown
from evalrs.results.slice_attributes import HISTORY, POPULARITY, with_unit
from evalrs.results.weak_slices import WeakGroups, has_columns, weak_groups
from evalrs.results.words import row_of, unit_of

FEWEST_NAMELESS = 5  # the name of a slice of fewer users may be an id

_NAMED_SLICING = re.compile(r"(?:\w+\((.{1,500}?)(:[-+./\deq]+)?\)|PopularityGini)(?:@(\d+))?")
# The built-in suites' quartiles are drawn in the bins of the searches, so that a page bins each count in one way.
_ATTRIBUTES = {"activity:q4": HISTORY, "popularity:q4": POPULARITY, "query_popularity:q4": "query popularity"}

number = partial(typeset, decimals=4)


def points(difference: float | None) -> str:
    """A difference of two shares, in percentage points."""
    return typeset(None if difference is None else 100 * difference, 2, signed=True)


def p_text(p_value: float | None) -> str:
    if p_value is None:
        return ""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def slicing_title(test: str, info: RecTestInfo, *, usual_k: int = DEFAULT_K) -> str:
    parts = _NAMED_SLICING.fullmatch(test)
    if info.slicing or not parts:
        return info.slicing or test
    k = int(parts[3] or DEFAULT_K)
    return (parts[1] or "popularity quintile") + (f" at k = {k}" if k != usual_k else "")


@dataclass(frozen=True)
class SlicedHitRates:
    """Hit rates by slice. `test` is empty where the bins are those of the searches."""

    title: str
    found: Estimate
    of_targets: bool
    k: int
    test: str = ""
    titles: Mapping[str, str] = field(default_factory=dict)

    def name(self, part: SliceEstimate, unit: str) -> str:
        return self.titles.get(part.name) or with_unit(self.title, part.name, unit)


@dataclass(eq=False)
class ReportedModel:
    """One model as a report shows it. Its tests are over all its trainings, and all else is of the first. A `private`
    one shows no ids.
    """

    name: str
    setting: Setting
    private: bool = False
    series: int | None = None  # chooses its colour and its shape

    @property
    def trainings(self) -> list[Result]:
        return self.setting.trainings[self.name]

    @property
    def record(self) -> Result:
        return self.trainings[0]

    @cached_property
    def estimates(self) -> Estimates:
        return shown_estimates(self.record)

    def estimate(self, test: str) -> Estimate:
        if len(self.setting.records) == 1:  # the run has its own at hand
            return self.estimates.both.get(test) or Estimate(None)
        standing = self.setting.standings.get(test)
        return standing.estimate(self.name) if standing else Estimate(None)

    @cached_property
    def tests(self) -> dict[str, RecTestInfo]:
        return shown(self.record, self.record.tests)

    @cached_property
    def scores(self) -> dict[str, RecTestInfo]:
        return {
            score.name: RecTestInfo(score.description or "A score of this suite, from its tests.")
            for score in scores_of(self.record, only_shown=True)
        }

    @cached_property
    def hit_rate(self) -> str | None:
        """The test that weak slices are searched by."""
        rates = (name for name, info in self.tests.items() if info.is_hit_rate)
        return next((name for name in rates if self.record.measures(name)), None)

    @property
    def k(self) -> int:
        """How far down a list the page counts a hit."""
        return (self.hit_rate and self.tests[self.hit_rate].k) or self.record.suite.depth

    @cached_property
    def length(self) -> int:
        """The length of the longest list, as far as that is known."""
        folds = self.record.folds
        ends = [int(fold.outcomes.ranks.max(initial=0)) for fold in folds if fold.outcomes]
        for lists in (fold.predictions for fold in folds):
            used = np.flatnonzero((lists.codes >= 0).any(axis=0)) + 1 if lists else [self.record.suite.depth]
            ends.append(int(max(used, default=1)))
        return min(max(ends), MAX_K)

    def within(self, k: int | None = None) -> str:
        return f"within {count(min(k or self.k, self.length if self.has_lists else MAX_K), 'recommendation')}"

    @property
    def unit(self) -> str:
        return unit_of(self.record)

    @property
    def row(self) -> str:
        return row_of(self.record)

    def worded(self, text: str) -> str:
        """One of our own lines. Where the data has no users, popularity counts sessions."""
        if self.row == "basket":
            text = text.replace("queries", "baskets").replace("query", "basket")
        return about(text, "session") if self.unit == "session" else text

    @property
    def has_users(self) -> bool:
        return all(fold.users is not None and fold.outcomes is not None for fold in self.record.folds)

    @property
    def has_lists(self) -> bool:
        return all(fold.predictions is not None for fold in self.record.folds)

    @property
    def lack(self) -> str:
        """Why a part of the page is missing for a result without lists."""
        if self.has_users:
            return f"{self.name} is an upload, which keeps no lists and no columns to search for groups."
        return f"{self.name} is a 2022 file, which keeps nothing by user, so it has no intervals or slices."

    @cached_property
    def weak(self) -> WeakGroups | None:
        return weak_groups(self.record, self.hit_rate) if has_columns(self.record) and self.hit_rate else None

    @cached_property
    def slicings(self) -> dict[str, SlicedHitRates]:
        """The slicings of its tests, each once, and one by popularity."""
        found = {}
        for key, slicing in self._slicings():
            parts = [
                part for part in slicing.found.slices if not self.private or part.users >= FEWEST_NAMELESS
            ]
            if parts and key not in found:
                found[key] = replace(slicing, found=replace(slicing.found, slices=parts))
        return found

    def _slicings(self) -> Iterator[tuple[str, SlicedHitRates]]:
        titles = []
        for test, found in self.estimates.tests.items():
            if not found.slices:
                continue
            info = self.tests[test]
            parts = _NAMED_SLICING.fullmatch(test)
            by, k = (
                (f"{parts[1]}{parts[2] or ''}", int(parts[3] or DEFAULT_K)) if parts else (test, DEFAULT_K)
            )
            titles.append(title := slicing_title(test, info, usual_k=self.k).removeprefix("user."))
            if k == self.k and (own := self._by_attribute(_ATTRIBUTES.get(by, ""))):
                yield own.title, own
            else:
                of_targets = any(
                    getattr(measure, "starts", None) is not None for measure in self.record.measures(test)
                )
                yield f"{by}@{k}", SlicedHitRates(title, found, of_targets, k, test, info.slice_titles)
        if not any(re.search(r"(^|item )popularity", title) for title in titles) and (
            own := self._by_attribute(POPULARITY)
        ):
            yield own.title, own

    def _by_attribute(self, attribute: str) -> SlicedHitRates | None:
        """Return the hit rates by one stored attribute, or None if the result lacks it."""
        (users, targets) = slice_attributes_of(self.record)
        folds = self.record.folds
        if not (labelled := users.get(attribute) or targets.get(attribute)):
            return None
        measures = [
            Sliced(fold.outcomes.where_defined(1.0 - fold.outcomes.hit(self.k)), labels)
            if attribute in users
            else by_target(fold.outcomes, self.k, labels)
            for fold, labels in zip(folds, labelled, strict=True)
            if fold.outcomes
        ]
        run = Resampled(
            [(fold.units, {attribute: measure}) for fold, measure in zip(folds, measures, strict=True)]
        )
        return SlicedHitRates(
            attribute,
            estimate(run).tests[attribute],
            any(measure.starts is not None for measure in measures),
            self.k,
        )
