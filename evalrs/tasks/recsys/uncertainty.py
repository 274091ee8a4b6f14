"""The board's 95% intervals: how much a value would vary with other test users, the model held fixed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from evalrs.metrics.measures import PerUser, mean_of_defined
from evalrs.seeds import generator
from evalrs.tasks.recsys.ranges import RANGES
from evalrs.tasks.recsys.rules import FAIRNESS, SCORE, Options, with_totals

RESAMPLES = 1000
_BLOCK = 50
_Z = 1.959964


@dataclass(frozen=True)
class Margins:
    """Half the width of each interval, and a sentence on where they come from."""

    of: dict[str, float]
    method: str
    draws: list[float] = field(default_factory=list)

    def intervals(self, metrics: Mapping[str, float]) -> dict[str, tuple[float, float]]:
        """A value that did not vary gets none: no hit in a sample does not prove a rate of exactly zero."""
        found = {}
        for name, value in metrics.items():
            low, high = {**RANGES, FAIRNESS: (-1.0, 0.0)}.get(name, (-np.inf, np.inf))
            if (margin := self.of.get(name, 0.0)) > 1e-12:
                found[name] = (max(value - margin, low), min(value + margin, high))
        return found


def across_folds(folds: Sequence[Mapping[str, float]], options: Options) -> Margins:
    """Student's t, for a file that keeps nothing by user."""
    from scipy.special import stdtrit

    columns = _by_name([with_totals(fold, options, gated=False) for fold in folds])
    margins = {
        name: float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(len(values)))
        for name, values in columns.items()
        if len(values) > 1
    }
    return Margins(margins, "Intervals come from the spread of the folds, and are rough.")


def across_users(folds: Sequence[tuple[np.ndarray, Mapping[str, PerUser]]], options: Options) -> Margins:
    """Each fold is its users' ids and its measures. A user who is in several is drawn in all together.

    The same users get the same resamples, so the draws of two entries on one split are paired.
    """
    everyone = np.unique(np.concatenate([users for users, _ in folds]))
    prepared = [
        (np.searchsorted(everyone, users), {name: (it, it.terms()) for name, it in measures.items()})
        for users, measures in folds
    ]
    random, rows = generator(1, "board resamples"), []
    for _ in range(RESAMPLES // _BLOCK):
        size = len(everyone)
        counts = np.array(
            [np.bincount(random.integers(size, size=size), minlength=size) for _ in range(_BLOCK)]
        )
        by_fold = []
        for positions, measures in prepared:
            weights = counts[:, positions].astype(np.float64)
            by_fold.append({name: it.reduce(weights @ terms) for name, (it, terms) in measures.items()})
        means = {name: mean_of_defined(np.column_stack(it)) for name, it in _by_name(by_fold).items()}
        rows += [{name: float(values[row]) for name, values in means.items()} for row in range(_BLOCK)]
    columns = {
        name: np.array(it)
        for name, it in _by_name([with_totals(row, options, gated=False) for row in rows]).items()
    }
    margins = {name: _Z * float(np.nanstd(it)) for name, it in columns.items() if np.isfinite(it).sum() > 1}
    method = "Intervals come from resampling the test users. They leave out the luck of training."
    return Margins(margins, method, columns[SCORE].tolist())


def _by_name(rows: Sequence[Mapping[str, object]]) -> dict[str, list]:
    columns: dict[str, list] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    return columns
