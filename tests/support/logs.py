"""Synthetic logs whose true values are known, for the tests and the simulations of off-policy estimates."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from evalrs.metrics.measures import Weighted
from evalrs.offpolicy.competition import is_biased_by_competition
from evalrs.offpolicy.policy_gaps import PolicyGap
from evalrs.offpolicy.sample import WeightedSample

GROUPS = 8
ITEMS = 20
AMOUNTS = {  # each has the mean 30
    "lognormal 1": lambda random, size: 30 * random.lognormal(-0.5, 1, size),
    "lognormal 2": lambda random, size: 30 * random.lognormal(-2, 2, size),
    "pareto 2": lambda random, size: 15 * (1 + random.pareto(2, size)),
    "pareto 1.5": lambda random, size: 10 * (1 + random.pareto(1.5, size)),
    "pareto 1.2": lambda random, size: 5 * (1 + random.pareto(1.2, size)),
}


@dataclass(frozen=True)
class Scenario:
    impressions: int = 5000
    positions: int = 1
    rate: float = 0.05  # of clicks, about
    skew: float = 0.0  # the spread of the logger's log-odds, which makes weights heavy
    users: int = 0  # who come back, and differ in how much they click
    is_random: bool = False  # whether the policy is, or else a list for each group of users
    # A fifth of the items is never logged, and earns five times as much: the same "items" for all, or for each group
    # its own, which are "hidden" or "known".
    hole: str = ""
    amounts: str = ""  # what a click earns, if not 1
    epsilon: float = (
        0.0  # if given, the logger shows a list but for this share of the users, as `explore` does
    )
    competes: bool = False  # whether a user stops at the first click


class World:
    """Groups of users, each with its click rates. A policy is an array of groups by positions by items."""

    def __init__(self, scenario, random, *, items_matter=True):
        self.scenario = scenario
        shape = (GROUPS, scenario.positions, ITEMS)
        appeal = random.lognormal(-0.18, 0.6, (GROUPS, 1, ITEMS if items_matter else 1))
        attention = 0.7 ** np.arange(scenario.positions)[:, None]
        self.rates = np.broadcast_to(np.minimum(scenario.rate * appeal * attention, 0.9), shape)
        self.keenness = np.array([0.2] * 7 + [1, 2.6, 5] if scenario.users else [1.0])
        odds = np.exp(scenario.skew * random.normal(size=shape))
        if scenario.hole:
            odds[..., : ITEMS // 5] = 0
        if scenario.hole in ("hidden", "known"):
            odds = np.array([np.roll(part, 2 * group, axis=-1) for group, part in enumerate(odds)])
        self.logger = odds / odds.sum(axis=-1, keepdims=True)
        self.policy = self._policy(random)
        if scenario.epsilon:
            old = self._policy(random)
            old[GROUPS // 2 :] = self.policy[GROUPS // 2 :]  # the new lists differ for half of the users
            self.logger = (1 - scenario.epsilon) * old + scenario.epsilon / ITEMS
        self.rival = self.policy.copy()  # it differs for a quarter of the users
        self.rival[: GROUPS // 4] = self._policy(random)[: GROUPS // 4]
        if items_matter:
            self.rates = np.where(self.logger == 0, np.minimum(5 * self.rates, 0.9), self.rates)
        self.mean_amount = 30 if scenario.amounts else 1
        self.predictions = self.mean_amount * self.rates * random.lognormal(0.2, 0.5, shape)  # a poor model

    def _policy(self, random):
        scores = np.log(self.rates) + random.normal(size=self.rates.shape)
        odds = np.exp(scores) if self.scenario.is_random else scores == scores.max(axis=-1, keepdims=True)
        return odds / odds.sum(axis=-1, keepdims=True)

    def truth(self, policy):
        rates = (np.minimum(self.keenness[:, None, None, None] * self.rates, 1) * policy).sum(axis=-1)
        if self.scenario.competes:
            rates[..., 1:] *= np.cumprod(1 - rates, axis=-1)[..., :-1].copy()
        return self.mean_amount * rates.mean()

    def log(self, random):
        scenario = self.scenario
        size = scenario.impressions
        n_units = scenario.users or size
        activity = random.lognormal(0, 1, n_units)
        units = (
            random.choice(n_units, size, p=activity / activity.sum()) if scenario.users else np.arange(size)
        )
        groups = random.integers(GROUPS, size=n_units)[units]
        keenness = random.choice(self.keenness, n_units)[units]
        draws = random.random((size, scenario.positions, 1))
        if scenario.epsilon:  # a user gets one list at every visit
            draws = draws[units]
        items = np.minimum((draws > self.logger.cumsum(axis=-1)[groups]).sum(axis=-1), ITEMS - 1)
        cells = (groups[:, None], np.arange(scenario.positions), items)
        clicks = random.random(items.shape) < keenness[:, None] * self.rates[cells]
        if scenario.competes:
            clicks &= clicks.cumsum(axis=1) == 1
        amounts = AMOUNTS[scenario.amounts](random, items.shape) if scenario.amounts else 1.0
        return Log(self, cells, (clicks * amounts).ravel(), np.repeat(units, scenario.positions))


@dataclass(frozen=True)
class Log:
    world: World
    cells: tuple
    rewards: np.ndarray
    units: np.ndarray

    def sample(self, policy, *, by_prefix=False):
        world = self.world
        weights = policy[self.cells] / world.logger[self.cells]
        if by_prefix:
            return WeightedSample(
                Weighted(weights.cumprod(axis=1).ravel(), self.rewards, estimator="ips"), self.units
            )
        is_unlogged = np.bincount(self.cells[2].ravel(), minlength=ITEMS) == 0
        is_known = world.scenario.hole == "known"
        if is_known:
            is_unlogged = world.logger == 0
        measure = Weighted(
            weights.ravel(),
            self.rewards,
            unlogged=(policy * is_unlogged).sum(axis=-1)[self.cells[:2]].ravel(),
            support="known" if is_known else "unknown",
            predicted=world.predictions[self.cells].ravel(),
            direct=(policy * world.predictions).sum(axis=-1)[self.cells[:2]].ravel(),
        )
        return WeightedSample(measure, self.units)


def coverage(scenario, runs, seed=0):
    """Return the share of the intervals given that hold the truth, by kind, each run in a world of its own.

    "given" is the share of runs with an interval. "false win" is the share in which a policy is called better
    than the logger, in a world where all policies earn the same.
    """
    random = np.random.default_rng(seed)
    outcomes = defaultdict(list)

    def record(kind, interval, truth):
        if interval is not None:
            outcomes[kind].append(interval[0] <= truth <= interval[1])

    for _ in range(runs):
        world = World(scenario, random)
        log = world.log(random)
        truth = world.truth(world.policy)
        sample = log.sample(world.policy)
        impressions, places = np.divmod(np.arange(sample.rows), scenario.positions)
        if is_biased_by_competition(sample, impressions, places):
            sample = WeightedSample(replace(sample.measure, fault="items_compete"), log.units)
        outcomes["given"].append(sample.bounds is not None)
        record("snips", sample.interval(), truth)
        record("dr", sample.dr_interval(), truth)
        for kind, other in {"difference": world.logger, "pair": world.rival}.items():
            gap = PolicyGap.of(log.sample(other), sample)
            record(kind, gap and gap.interval(), truth - world.truth(other))
        record("logged", log.sample(world.logger).interval(), world.truth(world.logger))
        if scenario.positions > 1:
            by_prefix = log.sample(world.policy, by_prefix=True)
            gap = PolicyGap.of(by_prefix.as_logged(), by_prefix)
            record("rips", by_prefix.interval(), truth)
            record("rips difference", gap and gap.interval(), truth - world.truth(world.logger))

        level = World(replace(scenario, competes=False), random, items_matter=False)
        log = level.log(random)
        gap = PolicyGap.of(log.sample(level.logger), log.sample(level.policy))
        outcomes["false win"].append(gap is not None and gap.interval()[0] > 0)
    return {kind: float(np.mean(found)) for kind, found in outcomes.items()}
