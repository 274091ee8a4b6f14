"""How the models of one setting stand on each test, and whether their order holds in another setting."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from evalrs.results.differences import Difference, Differences
from evalrs.results.estimates import Estimate
from evalrs.results.trainings import TrainingValues


@dataclass(frozen=True, eq=False)
class Standing:
    """One test or score. It holds the models that have a value for it."""

    test: str
    higher_is_better: bool | None
    models: dict[str, TrainingValues]
    pairs: dict[frozenset[str], Difference]

    def estimate(self, model: str) -> Estimate:
        return self.models[model].estimate if model in self.models else Estimate(None)

    def in_order(self, models: Sequence[str]) -> list[str]:
        """The best first, and those without a value last."""
        sign = {True: -1, False: 1, None: 0}[self.higher_is_better]
        return sorted(
            models, key=lambda name: (0, sign * self.models[name].value) if name in self.models else (1, 0)
        )

    @property
    def best(self) -> list[str]:
        """Several if they tie. None if neither way is better, or if no model is beaten."""
        if self.higher_is_better is None or len({estimate.value for estimate in self.models.values()}) < 2:
            return []
        top = (max if self.higher_is_better else min)(estimate.value for estimate in self.models.values())
        return [name for name, estimate in self.models.items() if estimate.value == top]

    @property
    def close(self) -> dict[str, Difference]:
        """The other models that do not differ significantly from a best one, each with that pair."""
        best = self.best
        pairs = (
            (name, self.pairs[frozenset((name, top))])
            for name in self.models
            if name not in best
            for top in best
        )
        return {name: pair for name, pair in pairs if not pair.is_clear}


def standings(differences: Differences, models: Sequence[str]) -> dict[str, Standing]:
    """Return how these models stand on each test and score that their results show, the headline first."""
    found = {}
    for test, direction in differences.shown.items():
        everyone = differences.trained(test)
        trained = {name: everyone[name] for name in models if name in everyone}
        pairs = (differences.of(test, model, against) for against, model in combinations(trained, 2))
        by_models = {frozenset((pair.model, pair.against)): pair for pair in pairs if pair}
        found[test] = Standing(test, direction, trained, by_models)
    return found


@dataclass(frozen=True)
class Reversal:
    """Two models whose order differs between two settings. `model` has the higher value in the first setting, and
    `against` in the second.
    """

    model: str
    against: str
    clear: bool  # both differences are beyond noise


@dataclass(frozen=True)
class Agreement:
    """How well two settings agree on the order of the models that both have."""

    models: int
    tau: float | None  # Kendall's τ-b; None if all tie in one of them
    reversals: list[Reversal]
    ties: list[tuple[str, str]]  # the pairs that differ significantly in neither setting


def agreement(first: Standing, second: Standing) -> Agreement:
    """Compare the order of the models in two settings."""
    from scipy.stats import kendalltau

    names = [name for name in first.models if name in second.models]
    one, other = ({name: standing.models[name].value for name in names} for standing in (first, second))
    reversals = []
    ties = []
    for high, low in combinations(sorted(names, key=lambda name: -one[name]), 2):
        clear = [standing.pairs[frozenset((high, low))].is_clear for standing in (first, second)]
        if not any(clear):
            ties.append((high, low))
        if one[high] > one[low] and other[high] < other[low]:
            reversals.append(Reversal(high, low, all(clear)))
    ordered = all(len(set(side.values())) > 1 for side in (one, other))
    tau = float(kendalltau(list(one.values()), list(other.values()))[0]) if ordered else None
    return Agreement(len(names), tau, reversals, ties)
