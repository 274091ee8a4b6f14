"""How the models of one setting stand on each test, and whether their order holds in another setting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from evalrs.results.result import Result, scores_of, shown
from evalrs.results.scores import Estimate
from evalrs.results.trainings import Trained, paired_trainings
from evalrs.stats.gaps import Gap, judge_gaps
from evalrs.stats.means import ALPHA


@dataclass(frozen=True)
class Pair:
    """`model` less `against`. Where that cannot be tested, it has no `gap` and is unclear."""

    model: str
    against: str
    difference: float | None
    gap: Gap | None = None
    low: float | None = None
    high: float | None = None
    verdict: str = "unclear"  # else "better", "worse" or "differs" (neither way is better)
    p_value: float | None = None
    p_adjusted: float | None = None
    level: float = ALPHA  # what Holm's method held it to

    def seen_from(self, model: str) -> "Pair":
        """As `model` less the other. The `gap` is not turned: only its size is read."""
        if model == self.model:
            return self
        difference, low, high = (
            None if it is None else 0.0 - it for it in (self.difference, self.high, self.low)
        )
        verdict = {"better": "worse", "worse": "better"}.get(self.verdict, self.verdict)
        turned = replace(self, model=model, against=self.model, verdict=verdict)
        return replace(turned, difference=difference, low=low, high=high)

    @property
    def detectable(self) -> float | None:
        """The least difference that would have been shown with 80% power."""
        return self.gap.detectable(self.level) if self.gap else None

    @property
    def noise(self) -> str | None:
        """The larger source of it: "users" or "seeds"."""
        if self.gap is None:
            return None
        return "seeds" if self.gap.training_error > self.gap.user_error else "users"


@dataclass(frozen=True, eq=False)
class Standing:
    """One test or score. It holds the models that have a value for it."""

    test: str
    higher_is_better: bool | None
    models: dict[str, Trained]
    pairs: dict[frozenset[str], Pair]

    def estimate(self, model: str) -> Estimate:
        return self.models[model].estimate if model in self.models else Estimate(None)

    def in_order(self, models: Sequence[str]) -> list[str]:
        """The best first, and those without a value last."""
        sign = {True: -1, False: 1, None: 0}[self.higher_is_better]
        return sorted(
            models, key=lambda it: (0, sign * self.models[it].value) if it in self.models else (1, 0)
        )

    @property
    def best(self) -> list[str]:
        """Several if they tie. None if neither way is better, or if no model is beaten."""
        if self.higher_is_better is None or len({it.value for it in self.models.values()}) < 2:
            return []
        top = (max if self.higher_is_better else min)(it.value for it in self.models.values())
        return [name for name, it in self.models.items() if it.value == top]

    @property
    def close(self) -> dict[str, Pair]:
        """The other models that cannot be told apart from a best one, each with that pair."""
        best = self.best
        pairs = (
            (name, self.pairs[frozenset((name, top))])
            for name in self.models
            if name not in best
            for top in best
        )
        return {name: pair for name, pair in pairs if pair.verdict == "unclear"}


def standings(trainings: Mapping[str, Sequence[Result]]) -> dict[str, Standing]:
    """For each test and score that the results show, the headline first. Holm's correction spans one test."""
    records = [record for own in trainings.values() for record in own]
    directions: dict[str, bool | None] = {}
    for record in records:
        directions |= {name: info.higher_is_better for name, info in shown(record, record.tests).items()}
    directions |= {score.name: True for record in records for score in scores_of(record, only_shown=True)}
    models = dict(zip(trainings, paired_trainings(list(trainings.values())), strict=True))
    found = {}
    for test in sorted(directions, key=lambda name: name != records[0].suite.headline):
        trained = {name: it.tests[test] for name, it in models.items() if test in it.tests}
        pairs = {frozenset((it.model, it.against)): it for it in _pairs(trained, directions[test])}
        found[test] = Standing(test, directions[test], trained, pairs)
    return found


def _pairs(models: Mapping[str, Trained], direction: bool | None) -> Iterator[Pair]:
    pairs = [
        Pair(name, against, new.value - old.value if new.basis == old.basis else None, new.gap_from(old))
        for (against, old), (name, new) in combinations(models.items(), 2)
    ]
    judged = iter(judge_gaps([pair.gap for pair in pairs if pair.gap]))
    for pair in pairs:
        if pair.gap:
            tested, level = next(judged)
            verdict = tested.verdict(direction)
            pair = replace(pair, **vars(tested), verdict=verdict, level=level)
        yield pair


@dataclass(frozen=True)
class Reversal:
    """`model` has the higher value in the first setting, and `against` in the second."""

    model: str
    against: str
    clear: bool  # both differences are beyond noise


@dataclass(frozen=True)
class Agreement:
    """Of two settings, on the order of the models that both have."""

    models: int
    tau: float | None  # Kendall's τ-b; None if all tie in one of them
    reversals: list[Reversal]


def agreement(first: Standing, second: Standing) -> Agreement:
    from scipy.stats import kendalltau

    names = [name for name in first.models if name in second.models]
    one, other = ({name: it.models[name].value for name in names} for it in (first, second))
    reversals = [
        Reversal(
            high, low, all(it.pairs[frozenset((high, low))].verdict != "unclear" for it in (first, second))
        )
        for high, low in combinations(sorted(names, key=lambda name: -one[name]), 2)
        if one[high] > one[low] and other[high] < other[low]
    ]
    ordered = all(len(set(it.values())) > 1 for it in (one, other))
    tau = float(kendalltau(list(one.values()), list(other.values()))[0]) if ordered else None
    return Agreement(len(names), tau, reversals)
