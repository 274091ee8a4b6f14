"""Runs with a known truth, made without any model. benchmarks/uncertainty.py uses them too."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from evalrs.challenge.nine import CHALLENGE_TESTS
from evalrs.lists.outcomes import Outcomes
from evalrs.metrics.accuracy import find_metric
from evalrs.metrics.catalogue import find_test
from evalrs.metrics.labels import Labels, starts_of
from evalrs.metrics.measures import Mean, Sliced
from evalrs.metrics.rectest import RecTestInfo
from evalrs.metrics.suite import SuiteInfo
from evalrs.results.differences import Differences
from evalrs.results.experiment import Experiment, Setting
from evalrs.results.record import DataInfo, FoldRecord
from evalrs.results.result import Result
from evalrs.results.standings import standings

RANKS = np.arange(1, 101)
RANK_SHARES = RANKS**-0.5 / (RANKS**-0.5).sum()
MEAN_RECIPROCAL_RANK = float((RANK_SHARES / RANKS).sum())  # of a hit
COSINE, DIVERSITY = 0.3, -0.25


def labels(codes, size=None):
    codes = np.asarray(codes, dtype=np.int32)
    return Labels(codes, tuple(f"s{code}" for code in range(size or codes.max() + 1)))


def fold_of(users, ranks, number=0, slices=None, **measures):
    """One target for each user. `slices` has each user's code for MRED_COUNTRY."""
    ranks = np.asarray(ranks, dtype=np.int32)
    hits = (ranks > 0).astype(float)
    tests = {"HIT_RATE": Mean(hits), "MRR": Mean(hits / np.maximum(ranks, 1))}
    if slices is not None:
        tests["MRED_COUNTRY"] = Sliced(1 - hits, slices if isinstance(slices, Labels) else labels(slices))
    outcomes = Outcomes(np.arange(len(ranks) + 1), ranks)
    return FoldRecord(number, len(ranks), {**tests, **measures}, users=np.asarray(users), outcomes=outcomes)


def record_of(*folds, model="model"):
    nine = {test.name: test.info for test in CHALLENGE_TESTS}
    tests = {name: nine.get(name, RecTestInfo()) for name in folds[0].measures}
    data = DataInfo("simulated", "0", synthetic=True)
    return Result(model, data, 1, {"kind": "none"}, tests, list(folds), SuiteInfo("challenge", "HIT_RATE"))


def run_of(ranks, slices=None, model="model", **measures):
    return record_of(fold_of(np.arange(len(ranks)), ranks, slices=slices, **measures), model=model)


@dataclass(frozen=True)
class World:
    """Each fold tests a `share` of the users. A user's luck is correlated between folds by `correlation`."""

    users: int
    sizes: tuple  # each slice's share of the users
    rates: tuple  # and its hit rate
    folds: int = 4
    share: float = 0.25
    correlation: float = 0.5

    @property
    def shares(self):
        return np.array(self.sizes) / sum(self.sizes)

    @property
    def hit_rate(self):
        return float(self.shares @ self.rates)

    def sample(self, random, *other_rates):
        """A run, and one on the same users for each of `other_rates`, with some of its luck."""
        slices = random.choice(len(self.sizes), self.users, p=self.shares)
        own = random.standard_normal(self.users)
        runs = [[] for _ in range(1 + len(other_rates))]
        for number in range(self.folds):
            users = np.sort(random.permutation(self.users)[: round(self.users * self.share)])
            shared = _mixed(own[users], self.correlation, random)
            for folds, rates in zip(runs, (self.rates, *other_rates), strict=True):
                luck = _mixed(shared, 0.8, random) if other_rates else shared
                hits = ndtr(luck) < np.array(rates)[slices[users]]
                fold = fold_of(
                    users,
                    hits * random.choice(RANKS, len(users), p=RANK_SHARES),
                    number,
                    labels(slices[users], len(self.sizes)),
                    BEING_LESS_WRONG=Mean(
                        np.where(hits, np.nan, COSINE + random.uniform(-0.5, 0.5, len(users)))
                    ),
                    LATENT_DIVERSITY=Mean(DIVERSITY + 0.1 * luck),
                )
                folds.append(fold)
        return [record_of(*folds) for folds in runs]


def with_attributes(random, users=2000, columns=6, weak=None, rate=0.3, weak_rate=0.1):
    """A run with columns of four values. `weak` gives the rows of the weak group from the columns."""
    table = random.integers(4, size=(columns, users))
    own, folds = random.standard_normal(users), []
    for number in range(4):
        chosen = np.sort(random.permutation(users)[: users // 2])
        of_users, genre = table[:, chosen], random.integers(4, size=len(chosen))
        rates = rate if weak is None else np.where(weak(of_users, genre), weak_rate, rate)
        hits = ndtr(_mixed(own[chosen], 0.7, random)) < rates
        fold = fold_of(chosen, hits * random.choice(RANKS, len(chosen), p=RANK_SHARES), number)
        fold.user_attributes = {f"c{place}": labels(column, 4) for place, column in enumerate(of_users)}
        fold.target_attributes = {"genre": labels(genre, 4)}
        folds.append(fold)
    return record_of(*folds)


@dataclass(frozen=True)
class Baskets:
    """Users have from one target to very many, which share their luck. An item is of one genre or several.

    A user has a favourite genre. The targets of genre 0 are found at `weak_rate`, and the others at `rate`.
    """

    users: int = 600
    genres: int = 6
    rate: float = 0.3
    weak_rate: float = 0.3
    spread: float = 1.0  # the σ of the lognormal number of a user's targets

    def sample(self, random, folds=2):
        favourite, plan = random.integers(self.genres, size=self.users), random.integers(3, size=self.users)
        own = random.standard_normal(self.users)
        sizes = np.ceil(3 * random.lognormal(0, self.spread, self.users)).astype(int)
        record = record_of(*(self._fold(random, it, favourite, plan, own, sizes) for it in range(folds)))
        record.tests |= {name: find_test(name).info for name in ("R@100", "nDCG@100")}
        return record

    def _fold(self, random, number, favourite, plan, own, sizes):
        starts, owners = starts_of(sizes), np.repeat(np.arange(self.users), sizes)
        member = random.random((len(owners), self.genres)) < 0.15
        first = np.where(
            random.random(len(owners)) < 0.5,
            favourite[owners],
            random.integers(self.genres, size=len(owners)),
        )
        member[np.arange(len(owners)), first] = True
        found = ndtr(_mixed(own[owners], 0.5, random)) < np.where(member[:, 0], self.weak_rate, self.rate)
        outcomes = Outcomes(starts, found * random.choice(RANKS, len(owners), p=RANK_SHARES))
        genre = replace(labels(member.nonzero()[1], self.genres), starts=starts_of(member.sum(axis=1)))
        measures = {name: Mean(find_metric(name).per_user(outcomes)) for name in ("R@100", "nDCG@100")}
        measures["MRED(item.genre)"] = Sliced(1.0 - found, genre, starts)
        fold = fold_of(np.arange(self.users), outcomes.first_rank, number, **measures)
        return replace(
            fold,
            outcomes=outcomes,
            user_attributes={"plan": labels(plan, 3)},
            target_attributes={"genre": genre},
        )

    @property
    def mred(self):
        of_genre = 1 / self.genres + 0.15 * (1 - 1 / self.genres)
        of_two = 0.15 * (2 / self.genres + 0.15 * (1 - 2 / self.genres))
        gaps = [1 - of_genre, *[of_genre - of_two / of_genre] * (self.genres - 1)]
        return -abs(self.rate - self.weak_rate) * float(np.mean(np.abs(gaps)))


@dataclass(frozen=True)
class Sessions:
    """A query for each prefix. Sessions are of very unequal length, and the queries of one share their luck.

    A session is of one of four devices. Those of device 0 have a hit at `weak_rate`, and the others at `rate`.
    """

    sessions: int = 1000
    spread: float = 1.2  # the σ of the lognormal number of a session's queries, whose median is 2
    correlation: float = 0.9
    rate: float = 0.3
    weak_rate: float | None = None
    folds: int = 1

    def sample(self, random, *other_rates):
        """A run, and one on the same queries for each of `other_rates`, with some of each session's luck."""
        by_fold = [self._folds(random, number, (self.rate, *other_rates)) for number in range(self.folds)]
        return [record_of(*folds) for folds in zip(*by_fold, strict=True)]

    def _folds(self, random, number, rates):
        sizes = np.ceil(2 * random.lognormal(0, self.spread, self.sessions)).astype(int)
        owners, own = np.repeat(np.arange(self.sessions), sizes), random.standard_normal(self.sessions)
        length = labels(
            np.searchsorted([2, 4, 8], np.arange(len(owners)) - starts_of(sizes)[owners] + 1, "right"), 4
        )
        device = labels(random.integers(4, size=self.sessions)[owners], 4)
        for rate in rates:
            luck = _mixed(_mixed(own, 0.5, random)[owners], self.correlation, random)
            hits = ndtr(luck) < np.where(device.codes == 0, self.weak_rate or rate, rate)
            ranks = hits * random.choice(RANKS, len(owners), p=RANK_SHARES)
            sliced = {"by length": Sliced(1.0 - hits, length), "by device": Sliced(1.0 - hits, device)}
            fold = fold_of(np.arange(len(owners)), ranks, number, luck=Mean(5 + luck), **sliced)
            yield replace(
                fold,
                key="query",
                unit="session",
                units=owners + number * self.sessions,
                user_attributes={"length": length, "device": device},
                targets=np.zeros(len(owners), dtype=np.int32),
            )


@dataclass(frozen=True)
class Plans:
    """Users on one of four plans, the first the smallest, with three more columns, and a genre for each target.

    A training moves the hit rate of all users by a normal `luck`, and that of each plan by `plan_luck` more.
    """

    users: int = 1000
    rate: float = 0.68
    folds: int = 1  # each tests all users
    luck: float = 0.0
    plan_luck: float = 0.0
    shares = (0.1, 0.3, 0.3, 0.3)

    def flat(self, first):
        """Each plan's rate, if the first's is `first` and the others make up for it."""
        return (first, *[(self.rate - self.shares[0] * first) / (1 - self.shares[0])] * 3)

    def sample(self, random, *models, trainings=1):
        """The trainings of each model, on the same users. A model is its rate in each plan, or None for `rate`."""
        columns = {"plan": random.choice(4, self.users, p=self.shares)}
        columns |= {f"c{place}": random.integers(4, size=self.users) for place in range(3)}
        own = random.standard_normal(self.users)
        folds = [(_mixed(own, 0.6, random), random.integers(4, size=self.users)) for _ in range(self.folds)]
        data = DataInfo("simulated", str(random.integers(1 << 62)), synthetic=True)
        return [
            [replace(self._training(random, rates, columns, folds), data=data) for _ in range(trainings)]
            for rates in models
        ]

    def _training(self, random, rates, columns, shared):
        rates = (
            np.array(rates or self.rate) + random.normal(0, self.luck) + random.normal(0, self.plan_luck, 4)
        )
        attributes, folds = {name: labels(codes, 4) for name, codes in columns.items()}, []
        for number, (luck, genre) in enumerate(shared):
            hits = ndtr(_mixed(luck, 0.8, random)) < rates[columns["plan"]]
            ranks = hits * random.choice(RANKS, self.users, p=RANK_SHARES)
            fold = fold_of(np.arange(self.users), ranks, number, attributes["c0"])
            folds.append(
                replace(fold, user_attributes=attributes, target_attributes={"genre": labels(genre, 4)})
            )
        return record_of(*folds)


def study_of(**trainings):
    return Experiment([Setting("simulated", "none", trainings)])


def with_cold_users(random, counts=(3, 10, 60), rate=0.3, other_rate=0.3):
    """Two runs with folds of 100 users each, of whom `counts` are cold and have a value for the test "cold"."""
    runs = [[], []]
    for number, count in enumerate(counts):
        users, shared = np.arange(100) + 100 * number, random.standard_normal(100)
        for folds, level in zip(runs, (rate, other_rate), strict=True):
            hits = ndtr(_mixed(shared, 0.5, random)) < level
            folds.append(
                fold_of(users, hits, number, cold=Mean(np.where(np.arange(100) < count, hits, np.nan)))
            )
    return [record_of(*folds) for folds in runs]


@dataclass(frozen=True)
class Revenue:
    """A lognormal amount for each of a `share` of the users, negative for a share `refunds` of them."""

    sigma: float = 2.0
    users: int = 300
    share: float = 1.0
    refunds: float = 0.0
    folds: int = 1  # each tests all users, whose amounts are correlated between folds
    weighted: bool = False

    @property
    def mean(self):
        return float(self.share * (1 - 2 * self.refunds) * np.exp(self.sigma**2 / 2))

    def sample(self, random, *factors):
        """A run, and one on the same users for each of `factors`, with some of its luck and that times its mean."""
        own = random.standard_normal(self.users)
        signs = (random.random(self.users) < self.share) * np.where(
            random.random(self.users) < self.refunds, -1, 1
        )
        weights = random.exponential(size=self.users) if self.weighted else None

        def run(factor):
            amounts = [
                signs * factor * np.exp(self.sigma * _mixed(own, 0.8, random)) for _ in range(self.folds)
            ]
            folds = (
                fold_of(np.arange(self.users), own > 0, number, revenue=Mean(values, weights))
                for number, values in enumerate(amounts)
            )
            record = record_of(*(replace(it, measures={"revenue": it.measures["revenue"]}) for it in folds))
            return replace(record, suite=SuiteInfo("shop", "revenue"))

        return [run(factor) for factor in (1, *factors)]


def revenue_run(amounts, model="model"):
    """One fold, whose only test is each user's revenue."""
    fold = fold_of(np.arange(len(amounts)), amounts > 0)
    record = record_of(
        replace(fold, measures={"revenue": Mean(np.asarray(amounts, dtype=float))}), model=model
    )
    return replace(record, suite=SuiteInfo("shop", "revenue"))


@dataclass(frozen=True)
class Spending:
    """A `share` of the users spend a lognormal amount, and the others nothing. The mean over all is 1."""

    share: float
    sigma: float

    def sample(self, random, users):
        amounts = np.exp(self.sigma * random.standard_normal(users) - self.sigma**2 / 2) / self.share
        return revenue_run(amounts * (random.random(users) < self.share))


def difference(baseline, other, test):
    """Return `other` less `baseline`, as the comparison engine judges it."""
    return Differences({"old": [baseline], "new": [other]}).of(test, "new", "old")


def standings_of(trainings):
    return standings(Differences(trainings), list(trainings))


@dataclass(frozen=True)
class Lottery:
    """Models whose hit rate moves by a normal `luck` from one training to the next, for all users at once.

    Models share most of a user's luck, and the trainings of one model share nearly all of it.
    """

    luck: float = 0.1
    seeds: int = 5
    users: int = 500

    def hits(self, random, rates):
        """By model, training and user."""
        shape = (len(rates), self.seeds, self.users)
        shared = np.broadcast_to(random.standard_normal(self.users), (len(rates), self.users))
        own = np.repeat(_mixed(shared.ravel(), 0.8, random).reshape(shared.shape), self.seeds, axis=0)
        levels = np.array(rates)[:, None] + self.luck * random.standard_normal(shape[:2])
        return ndtr(_mixed(own.ravel(), 0.95, random)).reshape(shape) < levels[..., None]

    def error(self, random, draws=2000):
        """The true standard error of the gap between two equal models."""
        return np.std([np.diff(self.hits(random, (0.5, 0.5)).mean(axis=(1, 2))) for _ in range(draws)])

    def sample(self, random, *rates):
        """Each model's trainings. The models are named 0, 1 and so on."""
        return {
            str(place): [scored(HIT_RATE=row) for row in rows]
            for place, rows in enumerate(self.hits(random, rates))
        }


def scored(**values):
    """A run of one fold with no scores. Each test has a value for each user, and the first is the headline."""
    means = {name: Mean(np.asarray(it, dtype=float)) for name, it in values.items()}
    size = len(next(iter(values.values())))
    record = record_of(replace(fold_of(np.arange(size), np.zeros(size)), measures=means))
    return replace(record, suite=SuiteInfo("shop", next(iter(values))))


def _mixed(common, correlation, random):
    return correlation**0.5 * common + (1 - correlation) ** 0.5 * random.standard_normal(len(common))
