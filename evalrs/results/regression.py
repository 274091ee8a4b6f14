"""Whether a difference is a regression: a non-inferiority test with three outcomes."""

from dataclasses import dataclass
from itertools import islice

from evalrs.io.wording import count, lift_text, number
from evalrs.results.differences import Difference
from evalrs.results.gate_rules import Rule

PASS = "pass"
FAIL = "fail"
INCONCLUSIVE = "inconclusive"
DEFAULT_SHARE = 0.05  # of the baseline: the loss that a rule with no allowance of its own must exclude

_SLACK = 1e-12
MORE_USERS = [1.25**power for power in range(1, 42)]  # up to 10,000 times as many
_MORE_SEEDS = [3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 100]


@dataclass(frozen=True)
class LossLimits:
    """A check fails if it surely loses more than `fails`, and passes if it surely loses no more than `passes`."""

    fails: float
    passes: float
    higher_is_better: bool | None

    @classmethod
    def of(cls, rule: Rule, row: Difference) -> "LossLimits":
        baseline = row.baseline or 0.0
        allowed = rule.allowed_loss(baseline)
        return cls(allowed, allowed or DEFAULT_SHARE * abs(baseline), row.higher_is_better)

    def outcome(self, low: float, high: float) -> str:
        """Judge an interval of the difference. Where neither way is better, a change either way is a loss."""
        if self.higher_is_better is None:
            least = max(low, -high, 0.0)
            most = max(-low, high)
        else:
            least, most = (-high, -low) if self.higher_is_better else (low, high)
        if least > self.fails + _SLACK:
            return FAIL
        return PASS if most <= self.passes + _SLACK else INCONCLUSIVE


def judge(
    rule: Rule, row: Difference | None, unit: str, n_users: int, *, needs_interval: bool = False
) -> tuple[str, str]:
    """Return the outcome, and a line that gives its grounds. With `needs_interval`, values alone decide nothing."""
    if needs_interval and (row is None or row.gap is None):
        return INCONCLUSIVE, "one of the estimates has no interval here, so the log cannot tell"
    if row is None or row.difference is None:
        return FAIL, "the baseline has no such value. Evaluate it with the same tests"
    limits = LossLimits.of(rule, row)
    change = f"{number(row.baseline)} to {number(row.value)}, {number(row.difference, signed=True)}"
    if lift := lift_text(row.lift):
        change += f" or {lift}"
    if row.gap is None or row.low is None or row.high is None:
        outcome = limits.outcome(row.difference, row.difference)
        return outcome, f"{change} (no interval, so the values alone decide)"
    interval = f"{number(row.low, signed=True)} to {number(row.high, signed=True)}"
    detail = f"{change} (95%: {interval}, p = {row.p_adjusted:.3f}, {row.verdict})"
    outcome = limits.outcome(row.low, row.high)
    if outcome == INCONCLUSIVE and row.gap.is_nil:
        return PASS, f"{change} (the same for every {unit})"
    if outcome == INCONCLUSIVE:
        detail += (
            f". It may lose over {number(limits.passes)}. {_what_would_settle(row, limits, unit, n_users)}"
        )
    return outcome, detail


def _what_would_settle(row: Difference, limits: LossLimits, unit: str, n_users: int) -> str:
    """Say about how many users would decide an undecided rule."""
    gap = row.gap
    assert gap is not None

    def settles(users: float, seeds: int) -> bool:
        return limits.outcome(*gap.with_more(users=users, seeds=seeds).interval(row.level)) != INCONCLUSIVE

    def users_text(times: float) -> str:
        return count(int(float(f"{times * n_users:.2g}")), f"test {unit}")

    had = max((variance.freedom + 1 for variance in gap.seed_variances), default=1)
    more_seeds = [seeds for seeds in _MORE_SEEDS if seeds > had] if gap.training_error else []
    ways = [users_text(times) for times in MORE_USERS if settles(times, 0)][:1]
    ways += [count(seeds, "seed") for seeds in more_seeds if settles(1, seeds)][:1]
    if not ways:
        both = ((times, seeds) for seeds in more_seeds for times in MORE_USERS if settles(times, seeds))
        ways = [f"{users_text(times)} and {seeds} seeds" for times, seeds in islice(both, 1)]
    if not ways:
        return f"The change lies so near that limit that no likely number of {unit}s or seeds would settle it"
    return f"If the change stays as it is, about {' or '.join(ways)} would settle it; there are {n_users:,} {unit}s"
