"""Statistics of slices under resampling.

A plain bootstrap fails here. It takes the sample's gaps, noise and all, for the truth, and sees no noise in a
slice without hits. So each slice's misses are drawn as a binomial count at a chosen rate, and the resamples of
users supply only how those counts move together: between folds, between tests and between models.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from evalrs.metrics.measures import Sliced, mean_of_defined, ratio
from evalrs.stats.bootstrap_samples import SCENARIOS, BootstrapSamples
from evalrs.stats.means import Groups
from evalrs.stats.resampling import Resampler

Summary = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of the overall miss rate and the slices'

_REAL_IN_FOLD = 3.0  # standard errors, past which a fold's gap differs from the other folds'
_NORMAL_FROM = 50  # the variance of a count past which it is drawn as normal


class SlicedSample:
    """One sliced test in all folds. Arrays end in the axes (fold, cell); cell 0 holds the rows in no slice.

    Where slices overlap they do not add up to the whole, so cell 0 holds all rows. `whole` marks the cells that do.
    """

    def __init__(self, measures: Sequence[Sliced], resampler: Resampler) -> None:
        self.measures = measures
        self.resampler = resampler
        self.names = tuple(dict.fromkeys(name for measure in measures for name in measure.labels.names))
        shape = (len(measures), len(self.names) + 1)
        self.overlap = any(measure.labels.starts is not None for measure in measures)
        self.whole = slice(1 if self.overlap else None)
        self.rows = np.zeros(shape)
        self.rates = np.zeros(shape)
        self.effective = np.zeros(shape)
        # This faint noise orders the resamples where the users' own gives ties, as in a tiny slice.
        self.noise = 1e-3 * resampler.random("ties").random((resampler.resamples, *shape))
        self.resampled_rows = np.zeros(self.noise.shape)
        self._parts = [self._add_fold(fold, measure) for fold, measure in enumerate(measures)]
        self.overall = self._overall(self.rates, self.rows)[:, None]
        self.size = float(self.rows[:, self.whole].sum())
        self.miss_rate = float(ratio((self.rates * self.rows)[:, self.whole].sum(), self.size))

    def cells(self, measure: Sliced) -> np.ndarray:
        """Where "no slice" and each of the measure's own slices stand among the cells."""
        position = {name: cell for cell, name in enumerate(self.names, start=1)}
        return np.array([0, *(position[name] for name in measure.labels.names)])

    @cached_property
    def pooled(self) -> Groups:
        """The miss rate of each cell over all folds."""
        misses, cells, owners = map(np.concatenate, zip(*self._parts, strict=True))
        return Groups.of(misses, cells, owners, len(self.names) + 1, nested=self.resampler.nested)

    def draws(self, *summaries: Summary) -> list[BootstrapSamples]:
        truths = []
        replicates = []
        for rates in self._scenarios():
            drawn = self._draw(rates)
            truths.append([self._summarise(summary, rates, self.rows) for summary in summaries])
            replicates.append([self._summarise(summary, drawn, self.resampled_rows) for summary in summaries])
        values = [float(self._summarise(summary, self.rates, self.rows)) for summary in summaries]
        return list(map(BootstrapSamples, values, np.transpose(truths), np.swapaxes(replicates, 0, 1)))

    def by_chance(self, summary: Summary) -> np.ndarray:
        """What the test finds in each resample if all slices are served alike, at this overall rate."""
        return self._summarise(summary, self._alike, self.rows)

    def _add_fold(self, fold: int, measure: Sliced) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Add one fold's sums by slice."""
        everyone = np.arange(len(measure.misses))
        cells = self.cells(measure)
        members = everyone[measure.labels.rows]
        codes = measure.labels.codes + 1
        if self.overlap:
            members = np.append(everyone, members[codes > 0])
            codes = np.append(np.zeros_like(everyone), codes[codes > 0])
        counted = ~np.isnan(measure.misses[members])
        misses = measure.misses[members[counted]]
        codes = codes[counted]
        owners = self.resampler.owners(fold, measure)[members[counted]]
        bucket_misses, bucket_rows = np.split(self.resampler.bucket_sums(fold, measure), 2, axis=1)
        for half in () if self.overlap else (bucket_misses, bucket_rows):
            half[:, 0] -= half[:, 1:].sum(axis=1)
        rows = bucket_rows.sum(axis=0)
        total = bucket_misses.sum(axis=0)
        rates = np.clip(total / np.maximum(rows, 1), 0, 1)
        self.rows[fold, cells] = rows
        self.rates[fold, cells] = rates
        independent = rows
        nested = self.resampler.nested
        if measure.starts is not None or nested:
            independent = Groups.of(misses, codes, owners, len(cells), nested=nested).effective
        self.effective[fold, cells] = independent / _dispersion(misses, rates[codes])
        # Leaning on the overall rate by one row keeps the residuals of a slice without hits from vanishing.
        overall = total[self.whole].sum() / max(rows[self.whole].sum(), 1)
        residuals = bucket_misses - bucket_rows * (total + overall) / (rows + 1)
        lengths = np.sqrt((residuals**2).sum(axis=0))
        columns = np.hstack([residuals / np.maximum(lengths, 1e-9), bucket_rows])
        noise, more_rows = np.split(self.resampler.changes(columns), 2, axis=1)
        self.noise[:, fold, cells] += noise
        self.resampled_rows[:, fold, cells] = np.maximum(rows + more_rows, 0)
        return misses, cells[codes], owners

    def _overall(self, rates: np.ndarray, rows: np.ndarray) -> np.ndarray:
        rates = rates[..., self.whole]
        rows = rows[..., self.whole]
        return ratio(np.einsum("...c,...c->...", rates, rows), np.einsum("...c->...", rows))

    def _summarise(self, summary: Summary, rates: np.ndarray, rows: np.ndarray) -> np.ndarray:
        by_fold = summary(self._overall(rates, rows), np.where(self.rows > 0, rates, np.nan)[..., 1:])
        return np.round(mean_of_defined(by_fold), 14)  # or a lone slice's rounding error would pass for a gap

    @cached_property
    def _alike(self) -> np.ndarray:
        return self._draw(np.broadcast_to(self._centre, self.rows.shape))

    def _scenarios(self) -> Iterator[np.ndarray]:
        """Each cell's true rate. A slice has one gap in all folds, unless they clearly differ."""
        shares = self.rows / np.maximum(self.rows.sum(axis=0), 1)
        gaps = self.rates - np.nan_to_num(self.overall)
        chance_gaps = self._alike - self._centre
        common = (gaps * shares).sum(axis=0)
        chance_common = (chance_gaps * shares).sum(axis=1, keepdims=True)
        error = chance_common.std(axis=0)
        own_error = (chance_gaps - chance_common).std(axis=0)
        if self.overlap:
            error[:, 0] = 0  # the whole has no gap to widen
        # No scenario has a rate of exactly 0 or 1, which no sample can show.
        edge = np.minimum(self._centre, 1 - self._centre) / (self.rows.sum(axis=0) + 1)
        for step in SCENARIOS:
            own = _widened(gaps - common, (min(step, 0) - _REAL_IN_FOLD) * own_error)
            yield np.clip(self._centre + own + _widened(common, step * error), edge, 1 - edge)

    @cached_property
    def _centre(self) -> np.ndarray:
        """The overall rate, kept half a row from 0 and 1."""
        margin = 0.5 / (self.size + 1)
        return np.clip(np.nan_to_num(self.overall), margin, 1 - margin)

    @cached_property
    def _places(self) -> np.ndarray:
        """Where each resample stands in a table that has each cell's draws in rising order."""
        order = np.ascontiguousarray(self.noise.reshape(len(self.noise), -1).T).argsort(axis=1)
        places = np.empty_like(order)
        np.put_along_axis(places, order, np.arange(order.size).reshape(order.shape), axis=1)
        return np.ascontiguousarray(places.T).reshape(self.noise.shape)

    def _draw(self, rates: np.ndarray) -> np.ndarray:
        sizes = np.maximum(self.effective, 1)
        return binomial_quantiles(rates.ravel(), sizes.ravel(), len(self.noise)).take(self._places)


def binomial_quantiles(rates: np.ndarray, sizes: np.ndarray, count: int) -> np.ndarray:
    """Return `count` evenly spaced quantiles of the share of successes, for each rate and size."""
    from scipy.special import ndtri

    table = np.empty((len(rates), count))
    few = sizes * rates * (1 - rates) < _NORMAL_FROM
    errors = np.sqrt(rates * (1 - rates) / sizes)
    table[~few] = rates[~few, None] + errors[~few, None] * ndtri((np.arange(count) + 0.5) / count)
    size = np.round(sizes[few, None])
    common = rates[few] > 0.5
    rare = np.minimum(rates, 1 - rates)[few, None]
    steps = np.arange(int(2 * (size * rare).max(initial=0)) + 12)
    factors = np.hstack([(1 - rare) ** size, np.maximum(size - steps, 0) / (steps + 1) * rare / (1 - rare)])
    ends = np.round(np.cumprod(factors, axis=1).cumsum(axis=1) * count).astype(np.int64)
    repeats = np.diff(ends, axis=1, prepend=0, append=count)
    shares = np.arange(repeats.shape[1]) / size
    shares[common] = 1 - shares[common, ::-1]
    repeats[common] = repeats[common, ::-1]
    table[few] = np.repeat(shares.ravel(), repeats.ravel()).reshape(-1, count)
    return table


def _widened(gaps: np.ndarray, by: np.ndarray) -> np.ndarray:
    return np.where(gaps < 0, -1, 1) * np.maximum(np.abs(gaps) + by, 0)


def _dispersion(misses: np.ndarray, rates: np.ndarray) -> float:
    """The rows' variance over that of hits and misses: below 1 where a row can be partly missed."""
    binomial = float((rates * (1 - rates)).sum())
    return max(1 - float((misses * (1 - misses)).sum()) / binomial, 1e-3) if binomial > 0 else 1.0
