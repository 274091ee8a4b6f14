"""Statistics of slices under resampling.

A plain bootstrap fails here. It takes the sample's gaps, noise and all, for the truth, and sees no noise in a
slice without hits. So each slice's misses are drawn as a binomial count at a chosen rate, and the resamples of
users supply only how those counts move together: between folds, between tests and between models.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from evalrs.metrics.measures import Sliced, mean_of_defined, ratio
from evalrs.stats.draws import Draws
from evalrs.stats.groups import Groups
from evalrs.stats.resampling import Resampler

Summary = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of the overall miss rate and the slices'

# In standard errors: what a gap must reach to count as real in the world of few gaps, and a fold's own part of it.
_REAL_GAP, _REAL_IN_FOLD = 1.5, 3.0
_NORMAL_FROM = 50  # the variance of a count past which it is drawn as normal


class SlicedSample:
    """One sliced test in all folds. Arrays end in the axes (fold, cell); cell 0 holds the rows in no slice."""

    def __init__(self, measures: Sequence[Sliced], resampler: Resampler) -> None:
        self.measures, self.resampler = measures, resampler
        self.names = tuple(dict.fromkeys(name for measure in measures for name in measure.labels.names))
        shape = (len(measures), len(self.names) + 1)
        self.rows, self.rates, self.effective = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        self.noise = resampler.random("idle cells").standard_normal((resampler.resamples, *shape))
        self.resampled_rows = np.zeros(self.noise.shape)
        self._parts = [self._add_fold(fold, measure) for fold, measure in enumerate(measures)]
        self.overall = ratio((self.rates * self.rows).sum(axis=1), self.rows.sum(axis=1))[:, None]

    def cells(self, measure: Sliced) -> np.ndarray:
        """Where "no slice" and each of the measure's own slices stand among the cells."""
        position = {name: cell for cell, name in enumerate(self.names, start=1)}
        return np.array([0, *(position[name] for name in measure.labels.names)])

    @cached_property
    def pooled(self) -> Groups:
        """The miss rate of each cell over all folds."""
        misses, cells, owners = map(np.concatenate, zip(*self._parts, strict=True))
        return Groups.of(misses, cells, owners, len(self.names) + 1)

    def draws(self, summary: Summary) -> Draws:
        truths = [self._summarise(summary, rates, self.rows) for rates, _ in self._worlds]
        replicates = [self._summarise(summary, drawn, self.resampled_rows) for _, drawn in self._worlds]
        value = float(self._summarise(summary, self.rates, self.rows))
        return Draws(value, np.array(truths), np.array(replicates))

    def by_chance(self, summary: Summary) -> np.ndarray:
        """What the test finds in each resample if all slices are served alike, at this overall rate."""
        return self._summarise(summary, self._alike, self.rows)

    def _add_fold(self, fold: int, measure: Sliced) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        counted, cells = ~np.isnan(measure.misses), self.cells(measure)
        misses, codes = measure.misses[counted], measure.labels.codes[counted] + 1
        owners = self.resampler.owners(fold, measure)[counted]
        bucket_misses, bucket_rows = np.split(self.resampler.bucket_sums(fold, measure), 2, axis=1)
        for half in (bucket_misses, bucket_rows):
            half[:, 0] -= half[:, 1:].sum(axis=1)
        rows, total = bucket_rows.sum(axis=0), bucket_misses.sum(axis=0)
        rates = np.clip(total / np.maximum(rows, 1), 0, 1)
        self.rows[fold, cells], self.rates[fold, cells] = rows, rates
        independent = (
            rows if measure.starts is None else Groups.of(misses, codes, owners, len(cells)).effective
        )
        self.effective[fold, cells] = independent / _dispersion(misses, rates[codes])
        # Leaning on the overall rate by one row keeps the residuals of a slice without hits from vanishing.
        residuals = bucket_misses - bucket_rows * (total + total.sum() / max(rows.sum(), 1)) / (rows + 1)
        lengths = np.sqrt((residuals**2).sum(axis=0))
        moving = lengths > 1e-9
        self.noise[:, fold, cells[moving]] = self.resampler.changes(residuals[:, moving] / lengths[moving])
        self.resampled_rows[:, fold, cells] = np.maximum(rows + self.resampler.changes(bucket_rows), 0)
        return misses, cells[codes], owners

    def _summarise(self, summary: Summary, rates: np.ndarray, rows: np.ndarray) -> np.ndarray:
        overall = ratio((rates * rows).sum(axis=-1), rows.sum(axis=-1))
        return mean_of_defined(summary(overall, np.where(self.rows > 0, rates, np.nan)[..., 1:]))

    @cached_property
    def _alike(self) -> np.ndarray:
        return self._draw(np.broadcast_to(np.nan_to_num(self.overall), self.rows.shape))

    @cached_property
    def _worlds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The true rates and the drawn ones, with few gaps and with all of them."""
        overall = np.nan_to_num(self.overall)
        shares = self.rows / np.maximum(self.rows.sum(axis=0), 1)
        gaps, chance_gaps = self.rates - overall, self._alike - overall
        common, chance_common = (gaps * shares).sum(axis=0), (chance_gaps * shares).sum(axis=1, keepdims=True)
        own = _shrunk(gaps - common, _REAL_IN_FOLD * (chance_gaps - chance_common).std(axis=0))
        few = overall + own + _shrunk(common, _REAL_GAP * chance_common.std(axis=0))
        # No world has a rate of exactly 0 or 1, which a sample cannot show.
        margin = 0.5 / (self.rows.sum() + 1)
        edge = np.clip(np.minimum(overall, 1 - overall) / (self.rows.sum(axis=0) + 1), margin, None)
        worlds = [np.clip(rates, edge, 1 - edge) for rates in (few, overall + own + common)]
        return [(rates, self._draw(rates)) for rates in worlds]

    @cached_property
    def _quantiles(self) -> np.ndarray:
        """Each resample's place among all, from 0 to 1. Ties, which tiny slices have, are broken at random."""
        jitter = 1e-3 * self.resampler.random("ties").standard_normal(self.noise.shape)
        return ((self.noise + jitter).argsort(axis=0).argsort(axis=0) + 0.5) / len(self.noise)

    def _draw(self, rates: np.ndarray) -> np.ndarray:
        from scipy.special import bdtr, ndtri

        sizes = np.maximum(self.effective, 1)
        drawn = rates + ndtri(self._quantiles) * np.sqrt(rates * (1 - rates) / sizes)
        for fold, cell in np.argwhere((sizes * rates * (1 - rates) < _NORMAL_FROM) & (self.rows > 0)):
            size, rate = round(sizes[fold, cell]), rates[fold, cell]
            rare = min(rate, 1 - rate)
            steps = bdtr(np.arange(min(size, 4 * _NORMAL_FROM)), size, rare)
            quantiles = self._quantiles[:, fold, cell]
            share = np.searchsorted(steps, quantiles if rate <= 0.5 else 1 - quantiles) / size
            drawn[:, fold, cell] = share if rate <= 0.5 else 1 - share
        return np.clip(drawn, 0, 1)


def _shrunk(gaps: np.ndarray, threshold: np.ndarray) -> np.ndarray:
    """0 up to the threshold, and nearly the whole gap far past it."""
    return gaps * np.maximum(1 - np.nan_to_num(ratio(threshold**2, gaps**2)), 0)


def _dispersion(misses: np.ndarray, rates: np.ndarray) -> float:
    """The rows' variance over that of hits and misses: below 1 where a row can be partly missed."""
    binomial = float((rates * (1 - rates)).sum())
    return max(1 - float((misses * (1 - misses)).sum()) / binomial, 1e-3) if binomial > 0 else 1.0
