"""What the rewards of a log allow an interval to assume."""

from dataclasses import dataclass

import numpy as np

# With fewer that are not 0, the interval covered too seldom in benchmarks/off_policy_coverage.py.
MIN_REWARDS = 50

_LEAST_FACTOR = 2
_MOST_FACTOR = 10
_LEAST_TAIL_ROWS = 25


@dataclass(frozen=True)
class RewardRange:
    """The range that a log's rewards can take. `cap` is what a row that the log lacks may earn. `fault` is the code of
    a reason to give no interval.
    """

    is_bounded: bool
    cap: float = 1.0
    fault: str = ""

    @classmethod
    def of(cls, rewards: np.ndarray) -> "RewardRange":
        """Rewards from 0 to 1 have the cap 1. Others have a multiple of the greatest, which grows with their tail."""
        if rewards.min() < 0:
            return cls(False, fault="negative_rewards")
        if rewards.max() <= 1:
            return cls(True)
        amounts = np.sort(rewards[rewards > 0])
        if len(amounts) < MIN_REWARDS:
            return cls(False, fault="few_rewards")
        # Hill's estimate of 1 / the Pareto exponent. From 1 on, the law has no mean.
        rows = max(int(len(amounts) ** 0.5), _LEAST_TAIL_ROWS)
        heaviness = float(np.log(amounts[-rows:] / amounts[-rows - 1]).mean())
        if heaviness >= 1:
            return cls(False, fault="heavy_tail")
        # Under such a law, an amount beyond the greatest is on average 1 / (1 − heaviness) times that.
        feared = heaviness * (1 + 2 / rows**0.5)
        factor = 1 / max(1 - feared, 1 / _MOST_FACTOR)
        return cls(False, max(factor, _LEAST_FACTOR) * float(amounts[-1]))
