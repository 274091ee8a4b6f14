"""What a run's split does to the answer, and what lists that need no model score there, over all folds."""

from dataclasses import dataclass
from statistics import fmean

from evalrs.results.result import Result, name_in

LABELS = {
    "later_events": "Targets for which train holds later events of other users",
    "repeats": "Targets that are repeats: the user had the item in train, or the query shows it",
    "cold_users": "Targets of cold users, who have no train rows",
    "cold_items": "Targets that are cold items, with no train rows",
    "tied_times": "Targets at the same time as a train row of their user, or as the last item shown",
    "dropped": "Targets that the split dropped",
}


@dataclass(frozen=True)
class Fact:
    """One figure about a split, such as its share of repeated targets."""

    name: str
    label: str
    value: float
    is_share: bool = True  # else it is a value of the headline test


@dataclass(frozen=True)
class ReferenceScores:
    """What `test` is for `models.Popular()`, for random lists on average, and at best. None where it is not known."""

    test: str
    popular: float | None
    random: float | None
    best: float | None


def reference_scores(result: Result, test: str | None = None) -> ReferenceScores:
    """Return what lists that need no model score in a test, by default the headline. A run keeps these for each of its
    tests of accuracy at a k, if it had train rows.
    """
    test = name_in(result, test or result.suite.headline)
    key = result.tests[test].key if test in result.tests else ""
    folds = [fold.yardsticks.get(key, {}) for fold in result.folds]
    values = (
        fmean(fold[name] for fold in folds) if all(name in fold for fold in folds) else None
        for name in ("popular", "random", "best")
    )
    return ReferenceScores(test, *values)


def protocol_facts(result: Result) -> list[Fact]:
    """The shares, of all folds' targets together, that every fold knows; then the headline's best value."""
    folds = [fold.protocol for fold in result.folds]
    facts = []
    for name, label in LABELS.items():
        if all(name in fold and fold.get("targets") for fold in folds):
            sizes = [
                fold.protocol["targets"] + sum(fold.dropped.values()) * (name == "dropped")
                for fold in result.folds
            ]
            share = sum(shares[name] * size for shares, size in zip(folds, sizes, strict=True)) / sum(sizes)
            facts.append(Fact(name, label, share))
    if (found := reference_scores(result)).best is not None:
        among = "the candidates" if result.folds[0].candidates else "the items of train"
        label = f"The best {found.test} that any model could reach with {among}"
        facts.append(Fact("best", label, found.best, is_share=False))
    return facts


def period_of(result: Result) -> tuple[float, float] | None:
    """The times of the first and the last test row."""
    periods = [fold.period for fold in result.folds if fold.period]
    if len(periods) < len(result.folds):
        return None
    return min(start for start, _ in periods), max(end for _, end in periods)
