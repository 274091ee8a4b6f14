"""One model's trainings on shared folds: its estimates, and its gaps from another model's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalrs.metrics.measures import Bounds, Mean, ratio, shares_in_run
from evalrs.offpolicy.policy_gaps import PolicyGap
from evalrs.results.estimates import Estimate, Resampled
from evalrs.results.intervals import estimate
from evalrs.results.result import Result, resampled
from evalrs.stats.bootstrap_samples import BootstrapSamples
from evalrs.stats.gaps import Gap, SeedVariance, hit_floor
from evalrs.stats.means import Z
from evalrs.stats.resampling import Resampler


class Trainings:
    """Runs of one model that differ only in its seed. Each is resampled once, however many gaps are asked for.

    `pooled` is as for `resampled`. `resampler` is that of any run on the same folds, to save making another.
    """

    def __init__(
        self, records: Sequence[Result], pooled: Collection[str] = (), resampler: Resampler | None = None
    ) -> None:
        self.runs = [resampled(record, pooled) for record in records]
        self.resampler = resampler or self.runs[0].resampler
        values: dict[str, list[tuple[int, float]]] = {}
        for place, run in enumerate(self.runs):
            run.resampler = self.resampler
            for name, value in {
                **run.values,
                **{score.name: score.value(run) for score in run.scores},
            }.items():
                if value is not None:
                    values.setdefault(name, []).append((place, value))
        # Each test and score that has a value in any training.
        self.tests = {name: TrainingValues(self, name, dict(found)) for name, found in values.items()}

    @cached_property
    def estimates(self) -> list[dict[str, Estimate]]:
        return [estimate(run).both for run in self.runs]


def paired_trainings(models: Sequence[Sequence[Result]]) -> list[Trainings]:
    """Return the trainings of models that share their folds. What one run pools, all do, or the folds' weights would
    make a gap.
    """
    runs = [resampled(record) for records in models for record in records]
    pooled = {test for run in runs for test in run.pooled}
    return [Trainings(records, pooled, runs[0].resampler) for records in models]


@dataclass(frozen=True, eq=False)
class TrainingValues:
    """One test or score of one model."""

    model: Trainings
    name: str
    values: dict[int, float]  # by the training's place. Those without a value are left out.

    @cached_property
    def value(self) -> float:
        values = list(self.values.values())
        return float(np.mean(values)) if self.seed_variance.variance else values[0]

    @cached_property
    def seed_variance(self) -> SeedVariance:
        return SeedVariance.of(list(self.values.values()))

    @cached_property
    def basis(self) -> set[tuple[str, ...]]:
        """The tests that a score is over. Over others, it is another measure."""
        return {
            tuple(score.basis(run)) for run in self._runs for score in run.scores if score.name == self.name
        }

    @cached_property
    def bounds(self) -> Bounds:
        ends = [score.bounds(run) for run in self._runs for score in run.scores if score.name == self.name]
        lows, highs = zip(*ends or [self._runs[0].bounds(self.name)], strict=True)
        return min(lows), max(highs)

    @cached_property
    def draws(self) -> BootstrapSamples | None:
        """The bootstrap samples of the mean over the trainings, or None where nothing is kept by user."""
        return BootstrapSamples.mean(self._draws) if self._draws else None

    @cached_property
    def estimate(self) -> Estimate:
        """The mean over the trainings, with its interval. With one training, or several that agree, it is that of the
        run itself.
        """
        each = [self.model.estimates[place][self.name] for place in self.values]
        if not self.seed_variance.variance:
            return each[0]
        note = "; ".join(
            dict.fromkeys(part for estimate in each for part in estimate.note.split("; ") if part)
        )
        if self._errors is None:
            return Estimate(self.value, note=note)
        found = Gap(self.value, *self._errors, (self.seed_variance,)).interval()
        lowest = min(
            self.bounds[0], *(estimate.low for estimate in each if estimate.low is not None)
        )  # a gate lies further
        return replace(Estimate.within(self.value, found, lowest, self.bounds[1]), note=note)

    def gap_from(self, baseline: "TrainingValues", *, paired: bool = True) -> Gap | None:
        """Return this value less the baseline's, or None where the difference cannot be tested.

        `paired` trainings share their folds, and come from one call of `paired_trainings`.
        """
        old, new = (side._runs[0].samples.get(self.name) for side in (baseline, self))
        if old and new:
            return PolicyGap.of(old, new, paired=paired)
        if self.basis != baseline.basis or self.draws is None or baseline.draws is None:
            return None
        seed_variances = (baseline.seed_variance, self.seed_variance)
        value = self.value - baseline.value
        bounds = min(self.bounds[0], baseline.bounds[0]), max(self.bounds[1], baseline.bounds[1])
        if not paired:
            if self._errors is None or baseline._errors is None:
                return None
            below, above = np.hypot(self._errors, baseline._errors[::-1]).tolist()  # as Newcombe adds them
            return Gap(value, below, above, seed_variances, largest=max(bounds[1] - bounds[0], abs(value)))
        users = min(self._users, baseline._users)
        floor = hit_floor(users) if self._is_rate and baseline._is_rate else 0.0
        changes = None
        if self._means and baseline._means and not (self.draws.influence is baseline.draws.influence is None):
            changes = self._contributions - baseline._contributions
            changes[np.abs(changes) <= 1e-12 * np.abs(self._contributions)] = 0
        gap = Gap.between(baseline.draws, self.draws, bounds, floor=floor, changes=changes)
        gap = replace(gap, seed_variances=seed_variances, users=users)
        if self._shares is None or baseline._shares is None:
            return replace(gap, value=value)
        sums, weights = self._shares - baseline._shares
        moves = sums - weights * (self.value + baseline.value) / 2
        differing = int(np.count_nonzero(np.abs(moves) > 1e-9 * np.abs(self._shares[0]).max()))
        return replace(
            gap, value=value, swap_error=float(moves @ moves) ** 0.5, least_p=min(2.0 ** (1 - differing), 1.0)
        )

    @cached_property
    def _runs(self) -> list[Resampled]:
        return [self.model.runs[place] for place in self.values]

    @cached_property
    def _draws(self) -> list[BootstrapSamples]:
        """Each training's, if all have them."""
        found = [
            next(
                (score.draws(run) for score in run.scores if score.name == self.name),
                run.tests.get(self.name),
            )
            for run in self._runs
        ]
        return [samples for samples in found if samples] if all(found) and len(self.basis) < 2 else []

    @cached_property
    def _errors(self) -> tuple[float, float] | None:
        """The users' standard error, down and up, read off the runs' own intervals so that their guards hold."""
        each = [self.model.estimates[place][self.name] for place in self.values]
        margins = [
            (estimate.value - estimate.low, estimate.high - estimate.value)
            for estimate in each
            if estimate.value is not None and estimate.low is not None and estimate.high is not None
        ]
        if not margins:
            return None
        scale = 1 / Z
        if self.draws and self.draws.is_smooth:  # else part of a margin is bias, which no averaging removes
            spreads = [float(np.nanstd(samples.paired_errors[0])) for samples in (self.draws, *self._draws)]
            scale *= spreads[0] / float(np.mean(spreads[1:])) if spreads[0] else 1.0
        below, above = scale * np.mean(margins, axis=0)
        return float(below), float(above)

    @cached_property
    def _means(self) -> list[list[Mean]]:
        """Each training's folds, if the test is a plain mean."""
        found = [run.measures.get(self.name, []) for run in self._runs]
        return found if all(folds and all(type(mean) is Mean for mean in folds) for folds in found) else []

    @cached_property
    def _is_rate(self) -> bool:
        return bool(self._means) and all(mean.is_rate for folds in self._means for mean in folds)

    @cached_property
    def _users(self) -> int:
        """The number of users that the test measures."""
        assert self.model.resampler is not None
        if not self._means:
            return self.model.resampler.n_users
        counted = self.model.resampler.sum_by_user([~np.isnan(mean.values) for mean in self._means[0]])
        return int(np.count_nonzero(counted))

    @cached_property
    def _contributions(self) -> np.ndarray:
        """What each user adds to a mean."""
        assert self.model.resampler is not None
        found = []
        for run, folds in zip(self._runs, self._means, strict=True):
            shares = shares_in_run(folds, self.name in run.pooled)
            parts = [np.nan_to_num(mean.values) * share for mean, share in zip(folds, shares, strict=True)]
            found.append(self.model.resampler.sum_by_user(parts))
        return np.mean(found, axis=0)

    @cached_property
    def _shares(self) -> np.ndarray | None:
        """Return two rows: what each bucket of users adds to a mean, and its weight there."""
        resampler = self.model.resampler
        if not self._means or resampler is None:
            return None
        found = []
        for run, folds in zip(self._runs, self._means, strict=True):
            sums = np.array([resampler.bucket_sums(*fold) for fold in enumerate(folds)])
            totals = sums[..., 1].sum(axis=1)
            totals = (
                totals.sum(keepdims=True) if self.name in run.pooled else totals * np.count_nonzero(totals)
            )
            found.append(np.nansum(ratio(sums, totals[:, None, None]), axis=0).T)
        return np.mean(found, axis=0)
