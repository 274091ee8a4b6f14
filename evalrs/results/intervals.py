"""The interval of every test, slice and score of a run, and the chance level of each test of slices."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from evalrs.io.wording import about
from evalrs.metrics.measures import SUMMARIES, Mean, shares_in_run
from evalrs.offpolicy.no_interval import FAULTS
from evalrs.offpolicy.sample import WeightedSample
from evalrs.results.estimates import (
    MAX_CELLS,
    NOT_BY_USER,
    Estimate,
    Estimates,
    Resampled,
    SliceEstimate,
    is_by_user,
)
from evalrs.results.record import FoldRecord
from evalrs.results.result import Result, resampled, scores_of, shown
from evalrs.stats.bootstrap_samples import BootstrapSamples
from evalrs.stats.means import ALPHA, TAILS, Interval, Moments, cautious, rate_interval, student_interval
from evalrs.stats.resampling import Resampler
from evalrs.stats.slices import SlicedSample, Summary
from evalrs.stats.tails import tail_margins

# Which way each summary moves where slices are served unequally.
_SIGNS = {"mred": -1, "worst": -1, "cv": 1, "gini": 1}

TOO_MANY = f"no interval: folds × slices is over {MAX_CELLS:,}"

_known: WeakKeyDictionary[FoldRecord, tuple[list[Any], Estimates]] = WeakKeyDictionary()


def estimates_of(result: Result) -> Estimates:
    """Compute a result's estimates from its per-user measures. What a file states under `estimates` is never read."""
    measures: list[Any] = [entry for fold in result.folds for entry in fold.measures.items()] + [
        *scores_of(result)
    ]
    known = _known.get(result.folds[0])
    if known is None or known[0] != measures:  # measures compare by identity
        known = _known[result.folds[0]] = (measures, estimate(resampled(result)))
    return known[1]


def shown_estimates(result: Result) -> Estimates:
    """Return the estimates that are shown: without the suite that is only stored, and with each score's caveat among
    its notes.
    """
    found = estimates_of(result)
    caveats = {score.name: score.caveat(result) for score in scores_of(result, only_shown=True)}
    scores = {
        name: replace(found.scores[name], note="; ".join(filter(None, (found.scores[name].note, caveat))))
        for name, caveat in caveats.items()
    }
    return replace(found, tests=shown(result, found.tests), scores=scores)


def estimate(run: Resampled) -> Estimates:
    if run.samples:
        units = next(iter(run.samples.values())).n_units
        return Estimates(
            {name: _off_policy(sample) for name, sample in run.samples.items()}, {}, units, 0, run.unit
        )
    tests = {name: _test(run, name) for name in run.measures}
    scores = {score.name: score.estimate(run, tests) for score in run.scores}
    if run.resampler is None:
        return Estimates(tests, scores, 0, 0)
    tests = {name: replace(found, note=about(found.note, run.unit)) for name, found in tests.items()}
    return Estimates(tests, scores, run.resampler.n_users, run.resampler.resamples, run.unit)


def _off_policy(sample: WeightedSample) -> Estimate:
    if interval := sample.interval():
        return Estimate(sample.value, *interval)
    return Estimate(sample.value, note=f"no interval: {FAULTS[sample.fault]}")


def _test(run: Resampled, name: str) -> Estimate:
    value = run.values[name]
    measures = run.measures[name]
    if name not in run.tests or run.resampler is None or value is None:
        why = TOO_MANY if run.resampler and is_by_user(measures) else NOT_BY_USER
        return Estimate(value, note="no value" if value is None else why)
    if name in run.sliced:
        return _sliced(value, run.tests[name], run.sliced[name])
    if type(measures[0]) is Mean:
        interval = _mean_interval(run.tests[name], measures, run.resampler, name in run.pooled)
        return Estimate.within(value, interval, *run.bounds(name)).noting_tail(run.tests[name])
    error = float(np.nanstd(run.tests[name].errors[0])) if run.tests[name].interval() else 0.0
    interval = student_interval(value, error, run.resampler.n_users) if error else None
    return Estimate.within(value, interval, *run.bounds(name))


def _mean_interval(
    draws: BootstrapSamples, measures: Sequence[Mean], resampler: Resampler, pooled: bool
) -> Interval | None:
    """The interval of as many independent users as would give the resamples' spread."""
    values = np.concatenate([measure.values for measure in measures])
    users = int(np.count_nonzero(np.bincount(np.concatenate(resampler.positions)[~np.isnan(values)])))
    moments = Moments.of(values)
    error = float(np.nanstd(draws.errors[0]))
    variance = moments.squares / moments.count
    count = round(min(variance / error**2, moments.count)) if error and variance and users > 1 else users
    alike = all(measure.weights is None for measure in measures) and (pooled or len(measures) == 1)
    if alike and moments.count == users:
        return moments.interval(draws.margins)  # independent users: the spread is known exactly
    if resampler.nested and users > 1:
        sizes = resampler.sum_by_user([~np.isnan(measure.values) for measure in measures])
        sizes = sizes[sizes > 0]
        seen = variance / error**2 if error and variance else moments.count**2 / (sizes @ sizes)
        fewer = cautious(np.array([seen]), sizes, np.zeros(users, dtype=np.intp)).item()
        count = round(min(fewer, moments.count))
        error = error * (seen / fewer) ** 0.5
    weights = resampler.sum_by_user(shares_in_run(measures, pooled))
    weights = weights[weights > 0]
    if (
        any(measure.weights is not None for measure in measures)
        and tail_margins(1, weights - weights.mean())[1]
    ):
        # A few users hold most of the weight, and may agree by chance. The sample is no larger than Kish's.
        count = min(count, round(1 / (weights @ weights)))
    count = max(count, min(users, 2))
    return replace(moments, count=count, mean=draws.value, squares=(error * count) ** 2).interval(
        draws.margins
    )


def _sliced(value: float, draws: BootstrapSamples, sample: SlicedSample) -> Estimate:
    """Return the estimate of a test of slices, with the value that chance alone would give."""
    summary = sample.measures[0].summary
    (lowest, highest) = sample.measures[0].bounds
    sign = _SIGNS[summary]
    by_chance = sample.by_chance(SUMMARIES[summary])
    by_chance = by_chance[np.isfinite(by_chance)]
    p_value = float(np.count_nonzero(sign * (by_chance - value) >= -1e-12) + 1) / (len(by_chance) + 1)
    overall = 1 - sample.miss_rate
    slices = _slices(sample, overall)
    if len(slices) == 1 and slices[0].size == sample.size and summary != "worst":
        return Estimate(
            value, note="all are in one slice, so no gap can show", overall=overall, slices=slices
        )
    ends = list(draws.interval() or ())
    if summary == "worst":
        # The truly worst slice may be any of them. And one without hits stops at 0, whatever the overall rate.
        ends.append(min(part.low for part in slices))
        if any(part.hit_rate == 0 for part in slices):
            ends.append(_highest_worst(sample))
        elif value == 0:  # each fold has a slice without hits, though not the same one
            ends.append(min(part.high for part in slices))
        if p_value >= ALPHA:
            ends.append(float(rate_interval(overall, sample.pooled.effective[sample.whole].sum())[1]))
    elif overall in (0, 1) and ends:
        ends += _unseen_gaps(SUMMARIES[summary], slices, overall)
    return replace(
        Estimate.within(value, (min(ends), max(ends)) if ends else None, lowest, highest),
        chance=float(by_chance.mean()) + 0.0 if len(by_chance) else None,
        p_value=p_value,
        overall=overall,
        slices=slices,
    )


def _highest_worst(sample: SlicedSample) -> float:
    """The lowest of Clopper and Pearson's upper bounds, which hold for all slices together.

    The scenarios cannot give it where a slice has no hit: they are too far apart for a rate so near 0.
    """
    from scipy.special import betaincinv

    used = np.flatnonzero(sample.pooled.rows[1:]) + 1
    sizes = sample.pooled.effective[used]
    misses = sample.pooled.means[used]
    highs = betaincinv(sizes * (1 - misses) + 1, sizes * misses, 1 - ALPHA / len(used))
    return float(np.nanmin(highs, initial=1.0))


def _unseen_gaps(summary: Summary, slices: Sequence[SliceEstimate], overall: float) -> list[float]:
    """Return the summary with each slice in turn at its far bound, since no gap shows with only hits or only misses."""
    rates = np.full((len(slices), len(slices)), overall)
    np.fill_diagonal(rates, [part.low if overall else part.high for part in slices])
    means = np.average(rates, axis=1, weights=[part.size for part in slices])
    return [float(value) for value in summary(1 - means, 1 - rates) if np.isfinite(value)]


def _slices(sample: SlicedSample, overall: float) -> list[SliceEstimate]:
    """Return each slice's hit rate with its interval."""
    from scipy.special import bdtrik

    groups = sample.pooled
    slices = []
    for cell, name in enumerate(sample.names, start=1):
        if groups.rows[cell]:
            rate = 1 - float(groups.means[cell])
            size = max(round(groups.effective[cell]), 1)
            counts = (
                np.ceil(np.nan_to_num(bdtrik(TAILS, size, overall))) if 0 < overall < 1 else size * overall
            )
            chance = np.clip(counts * np.ones(2) / size, 0, 1)
            bounds = map(float, (*rate_interval(rate, groups.effective[cell]), *chance))
            slices.append(SliceEstimate(name, int(groups.rows[cell]), int(groups.users[cell]), rate, *bounds))
    return slices
