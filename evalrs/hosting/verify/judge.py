"""From a claim and the re-run folds to a verdict: how far above the re-runs an honest claim can lie.

Folds are independent draws, so their spread holds both sampling and training noise. With s the standard
deviation of one run that this spread implies, m the mean of n re-runs, and c a claim that is the best of N,

    (c − m) / s  is distributed as  (max of N standard normals + Z / √n) / √(χ²/df).

`limit` is the upper quantile of that. `reach` is what it tends to as the re-runs grow.
"""

import functools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np

from evalrs.challenge.nine import BOUNDS
from evalrs.challenge.scores import bounds_of
from evalrs.stats.means import clipped

MAX_RUNS = 100

SCORE = "SCORE"
ROUNDED = "ROUNDED"  # beside the tests' values where the rule reads it, but no test itself
_ROUNDED_POWER = 0.625  # accuracy^(1/4) × equity^(1.5/4), both of which grow in step with the hit rate

# The chance of wrongly calling an honest claim implausible, if folds are normal. It is a quarter of the 1%
# that we promise, since real folds are skewed.
SCORE_RISK = 0.001
TESTS_RISK = 0.0015  # shared by the tests
FLAG_RISK = 0.01
MIN_FOLDS = 8  # fewer say too little about the spread to call anything plausible

Outcome = Literal["plausible", "implausible", "inconclusive"]
Standing = Literal["within", "below", "above", "far above"]
Values = Mapping[str, float]
Rule = Callable[[Values], float]


@dataclass(frozen=True)
class Spread:
    """One test over the re-run folds."""

    mean: float
    run_deviation: float
    folds: int
    folds_per_run: int

    @classmethod
    def of(cls, values: Sequence[float], folds_per_run: int, *, resolution: float) -> "Spread":
        """Estimate the spread of a value between runs. `resolution` is what one user can change in a fold. It covers
        events too rare to have shown up.
        """
        variance = float(np.var(values, ddof=1)) + resolution**2
        return cls(float(np.mean(values)), math.sqrt(variance / folds_per_run), len(values), folds_per_run)

    def expected(self, attempts: int, risk: float) -> float:
        """The distance from the mean within which a claim should fall, if the re-runs are typical."""
        return reach(attempts, risk) * self.run_deviation

    def allowed(self, attempts: int, risk: float) -> float:
        """The distance that an honest claim passes with chance `risk`, the re-runs' own error included."""
        return limit(attempts, risk, self.folds, self.folds_per_run) * self.run_deviation

    def runs_to_settle(self, claim: float, attempts: int, risk: float) -> int | None:
        """The runs in all at which `claim` would pass the limit, if they keep this mean and spread."""
        for runs in range(self.folds // self.folds_per_run + 1, MAX_RUNS + 1):
            allowed = limit(attempts, risk, runs * self.folds_per_run, self.folds_per_run)
            if claim > self.mean + allowed * self.run_deviation:
                return runs
        return None

    def interval(self) -> tuple[float, float]:
        """The 95% interval of the mean."""
        from scipy.special import stdtrit

        margin = (
            stdtrit(self.folds - 1, 0.975) * self.run_deviation * math.sqrt(self.folds_per_run / self.folds)
        )
        return self.mean - float(margin), self.mean + float(margin)


@functools.cache
def reach(attempts: int, risk: float) -> float:
    """What the best of `attempts` standard normals exceeds with chance `risk`."""
    from scipy.special import ndtri

    return -float(ndtri(-math.expm1(math.log1p(-risk) / attempts)))


@functools.cache
def limit(attempts: int, risk: float, folds: int, folds_per_run: int) -> float:
    """The quantile in the module's formula, by numerical integration over Z and χ²."""
    from scipy.optimize import brentq
    from scipy.special import log_ndtr

    freedom = folds - 1
    errors, error_weights = np.polynomial.hermite_e.hermegauss(32)
    errors = errors * math.sqrt(folds_per_run / folds)
    width = 6 / math.sqrt(freedom)
    log_scales = np.linspace(-width - 18 / freedom, width, 400)
    scale_weights = np.exp(freedom * (log_scales - np.expm1(2 * log_scales) / 2))
    weights = np.outer(scale_weights / scale_weights.sum(), error_weights / error_weights.sum())
    scales = np.exp(log_scales)[:, None]

    def excess_risk(quantile: float) -> float:
        return float((weights * -np.expm1(attempts * log_ndtr(quantile * scales - errors))).sum()) - risk

    low = reach(attempts, risk)
    high = 2 * low + 1
    while excess_risk(high) > 0:
        high *= 2
    return float(brentq(excess_risk, low / 2, high, xtol=1e-6))


@dataclass(frozen=True)
class FoldScores:
    """The test values of one re-run fold."""

    values: Values  # a test with no value in this fold is absent
    users: int
    seconds: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Line:
    """One test, or the score. A claim should fall from `low` to `high`, and is implausible past `limit`."""

    name: str
    claim: float
    reruns: list[float | None]
    mean: float
    interval: tuple[float, float]
    low: float
    high: float
    limit: float
    standing: Standing
    runs_to_settle: int | None = None
    replay: float | None = None


@dataclass(frozen=True)
class Judgement:
    """The verdict on a claim, with the comparison for each test."""

    outcome: Outcome
    lines: list[Line]
    more_runs: int | None = None  # None where the case is settled, or where no likely number would settle it
    picked_seed: bool = False
    replay_falls_short: Sequence[str] = ()
    not_compared: Sequence[str] = ()  # the tests that only the claim has, or only the re-runs


def means(folds: Sequence[FoldScores]) -> dict[str, float]:
    names = dict.fromkeys(name for fold in folds for name in fold.values)
    return {name: fmean(fold.values[name] for fold in folds if name in fold.values) for name in names}


def judge(
    claim: Values,
    runs: Sequence[Sequence[FoldScores]],
    rule: Rule,
    *,
    attempts: int = 1,
    replay: Sequence[FoldScores] = (),
) -> Judgement:
    """Compare a claim with the re-runs. `rule` is the score with no gate, so that it is smooth. Higher is better in it
    and in every test.
    """
    folds = [fold for run in runs for fold in run]
    if len(folds) < 2:
        return Judgement("inconclusive", [], -(-MIN_FOLDS // len(runs[0])) - len(runs) if runs else None)
    measured = means(folds).keys()
    rule = _over(measured & claim.keys(), rule)
    spreads = _spreads(folds, len(runs[0]), rule)
    claimed = {**claim, SCORE: rule(claim)}
    spreads = {name: spread for name, spread in spreads.items() if name in claimed}
    by_run = [_with_score(run, rule) for run in runs]
    replayed = _with_score(replay, rule) if replay else {}
    tests = max(len(spreads) - 1, 1)
    bounds = {**BOUNDS, SCORE: bounds_of(rule, measured)}
    lines = [
        _line(
            name,
            claimed[name],
            spread,
            attempts=attempts,
            risk=SCORE_RISK if name == SCORE else TESTS_RISK / tests,
            reruns=[run.get(name) for run in by_run],
            replay=replayed.get(name),
            bounds=bounds.get(name, (-math.inf, math.inf)),
        )
        for name, spread in spreads.items()
    ]
    # Two runs on the same folds differ by training noise alone, which is at most all of the noise.
    short = [
        name
        for name, spread in spreads.items()
        if name in replayed
        and claimed[name] - replayed[name] > 2**0.5 * spread.allowed(1, FLAG_RISK / len(spreads))
    ]
    score = spreads[SCORE]
    picked = bool(replayed) and replayed[SCORE] > score.mean + score.allowed(1, FLAG_RISK)
    outcome, more_runs = _outcome(lines, len(runs), len(runs[0]))
    not_compared = sorted(measured ^ claim.keys())
    if not_compared and outcome != "implausible":  # leaving out a weak test raises a score
        outcome = "inconclusive"
        more_runs = None
    return Judgement(outcome, lines, more_runs, picked, short, not_compared)


def _over(names: Collection[str], rule: Rule) -> Rule:
    """A score over eight tests cannot be compared with one over nine."""
    return lambda values: rule({name: value for name, value in values.items() if name in names})


def _with_score(folds: Sequence[FoldScores], rule: Rule) -> dict[str, float]:
    values = means(folds)
    return {**values, SCORE: rule(values)}


def _spreads(folds: Sequence[FoldScores], folds_per_run: int, rule: Rule) -> dict[str, Spread]:
    """Return the spread between runs of each test and of the score."""
    overall = means(folds)
    one_user = 1 / min(fold.users for fold in folds)
    spreads = {}
    for name in overall:
        values = [fold.values[name] for fold in folds if name in fold.values]
        if len(values) > 1 and name != ROUNDED:
            spreads[name] = Spread.of(values, folds_per_run, resolution=one_user)
    centre = rule(overall)
    moves = dict.fromkeys(overall, one_user)
    if ROUNDED in overall:  # it is steep near zero, where one hit is worth far more than 1 / users
        hit_rate = overall["HIT_RATE"]
        moves[ROUNDED] = (hit_rate + one_user) ** _ROUNDED_POWER - hit_rate**_ROUNDED_POWER
    steps = [rule({**overall, name: overall[name] + move}) - centre for name, move in moves.items()]
    scores = [rule({**overall, **fold.values}) for fold in folds]
    spreads[SCORE] = Spread.of(scores, folds_per_run, resolution=max(map(abs, steps)))
    return spreads


def _line(
    name: str,
    claim: float,
    spread: Spread,
    *,
    attempts: int,
    risk: float,
    reruns: list[float | None],
    replay: float | None,
    bounds: tuple[float, float],
) -> Line:
    """Compare one claimed value with the range that the re-runs allow."""
    # Picking the best score never lowers the score, but it may lower a test that pulls against the others.
    low = spread.mean - spread.expected(1 if name == SCORE else attempts, risk)
    high = spread.mean + spread.expected(attempts, risk)
    limit = spread.mean + spread.allowed(attempts, risk)
    standing: Standing = (
        "far above" if claim > limit else "above" if claim > high else "below" if claim < low else "within"
    )
    return Line(
        name=name,
        claim=claim,
        reruns=reruns,
        mean=spread.mean,
        interval=clipped(spread.interval(), bounds),
        low=low,
        high=high,
        limit=limit,
        standing=standing,
        runs_to_settle=spread.runs_to_settle(claim, attempts, risk) if standing == "above" else None,
        replay=replay,
    )


def _outcome(lines: Sequence[Line], runs: int, folds_per_run: int) -> tuple[Outcome, int | None]:
    standings = {line.standing for line in lines}
    if "far above" in standings:
        return "implausible", None
    if "above" in standings:
        totals = [line.runs_to_settle for line in lines if line.runs_to_settle]
        return "inconclusive", min(totals) - runs if totals else None
    missing = -(-MIN_FOLDS // folds_per_run) - runs
    return ("inconclusive", missing) if missing > 0 else ("plausible", None)
