"""The baselines for sessions, baskets and similar items, against their definitions in plain Python."""

import json
from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import evalrs
from evalrs import models, splits
from evalrs.errors import InputError
from evalrs.models.history import History
from evalrs.models.session_items import Sessions
from evalrs.runs.command import BASELINES, find_model
from tests.models.support import asked, picks, sasrec
from tests.models.test_baselines import frame, trained
from tests.support import shared

ITEMS = 25
each_seed = pytest.mark.parametrize("seed", range(4))


class Log:
    """Random sessions, oldest first, as shuffled rows. Their ids count from 0 for each user, latest first."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.sessions = [(int(random.integers(12)), self.draw(8)) for _ in range(90)]
        self.sessions.append((0, list(range(ITEMS))))
        rows = [
            (user, len(self.of(user)) - len(self.of(user, at + 1)), item, 100 * at + 30 * place)
            for at, (user, items) in enumerate(self.sessions)
            for place, item in enumerate(items)
        ]
        columns = ["user_id", "session_id", "item_id", "timestamp"]
        self.train = pd.DataFrame(rows, columns=columns).sample(frac=1, random_state=seed)
        self.listeners = self.train.groupby("item_id")["user_id"].nunique()

    def draw(self, most):
        return self.random.integers(ITEMS, size=self.random.integers(1, most)).tolist()

    def of(self, user, among=None):
        return [items for owner, items in self.sessions[:among] if owner == user]

    def check(self, model, scores_of, *, exact=True):
        """`scores_of(user, shown)` gives a mapping. The users from 12 are new."""
        cases = [(user, self.draw(7)) for user in range(15)] + [(user, []) for user in range(12)]
        queries = asked([shown for _, shown in cases], [user for user, _ in cases], repeats=True)
        for case, found in zip(cases, picks(trained(model, self.train), queries), strict=True):
            scores = defaultdict(int, scores_of(*case))
            expected = sorted(range(ITEMS), key=lambda it, s=scores: (-s[it], -self.listeners[it], it))
            assert [scores[it] for it in found] == pytest.approx([scores[it] for it in expected])
            assert found == expected or not exact


def listed(train):
    history = History.of(train)
    sessions = Sessions.of(train, history)
    runs = np.split(history.items.values[sessions.items], sessions.starts[1:-1])
    return [
        f"{user}:{''.join(run)}" for user, run in zip(history.users.values[sessions.users], runs, strict=True)
    ]


def test_the_train_frame_as_sessions():
    train = frame("bz by ax aw av au at", timestamp=[5, 5, 9, 1, 7, 7, 2])
    assert listed(train[["user_id", "item_id"]]) == ["b:zy", "a:xwvut"]
    assert listed(train) == ["a:wtvux", "b:zy"]
    train["session_id"] = ["s", "s", "s", "s", None, None, "r"]
    assert listed(train) == ["a:wx", "a:t", "b:zy", "a:v", "a:u"]
    train["timestamp"] = pd.to_datetime(train["timestamp"], unit="D")
    assert listed(train.assign(relevance=[1, 1, 1, 0, 1, 0, 0])) == ["b:zy", "a:v", "a:x"]


@each_seed
@pytest.mark.parametrize(
    ("model", "steps", "kept"),
    [
        (models.Markov(), 1, ITEMS),
        (models.SequentialRules(steps=3), 3, 20),
        (models.SequentialRules(max_rules=4), 10, 4),
    ],
)
def test_rules(seed, model, steps, kept):
    log = Log(seed)

    def scores(user, shown):
        found = Counter()
        for _, items in log.sessions:
            for at in (at for at, item in enumerate(items) if item == (shown or log.of(user)[-1])[-1]):
                for distance, item in enumerate(items[at + 1 : at + 1 + steps], 1):
                    found[item] += Fraction(1, distance)
        strongest = sorted(found, key=lambda item: (-found[item], -log.listeners[item], item))
        return {item: found[item] for item in strongest[:kept]}

    log.check(model, scores)


@each_seed
@pytest.mark.parametrize(("neighbours", "sample"), [(4, 9), (20, 5), (100, 1000)])
def test_vsknn(seed, neighbours, sample):
    log = Log(seed)

    def scores(user, shown):
        shown = shown or log.of(user)[-1]
        weights = {item: Fraction(place, len(shown)) for place, item in enumerate(shown, 1)}
        latest = [set(items) for _, items in log.sessions[::-1] if set(items) & set(shown)][:sample]
        alike = [(sum(weights.get(item, 0) for item in items), items) for items in latest]
        nearest = sorted(alike, key=lambda pair: -pair[0])[:neighbours]
        votes = Counter()
        for weight, items in nearest:
            steps_back = next(step for step, item in enumerate(reversed(shown), 1) if item in items)
            votes.update(dict.fromkeys(items, weight / steps_back))
        return votes

    log.check(models.VSKNN(neighbours=neighbours, sample=sample), scores, exact=False)


@each_seed
def test_frequent(seed):
    log = Log(seed)
    log.check(
        models.Frequent(),
        lambda user, shown: Counter([*shown, *(item for items in log.of(user) for item in set(items))]),
    )


@each_seed
def test_frequent_can_break_ties_by_first_purchase(seed):
    log = Log(seed)

    def scores(user, shown):
        bought = [item for items in log.of(user) for item in dict.fromkeys(items)]
        ranked = Counter(bought + shown).most_common()  # ties stay in the order of their first coming
        return {item: ITEMS - place for place, (item, _) in enumerate(ranked)}

    log.check(models.Frequent(ties="first"), scores)


def test_frequents_ties_with_no_sessions():
    train = frame("az ay ax aw bx", weight=[1, 1, 1, 1.01, 1])
    user = pd.DataFrame({"user_id": ["a"]})
    assert picks(trained(models.Frequent(repeats=True), train), user) == [list("wxyz")]
    assert picks(trained(models.Frequent(repeats=True, ties="first"), train), user) == [list("wzyx")]
    with pytest.raises(InputError, match="popular or first"):
        models.Frequent(ties="last")


def test_frequent_counts_plays_where_there_are_no_sessions():
    model = trained(models.Frequent(repeats=True), frame("ax ay ay az bw bx", weight=[1, 1, 1, 5, 1, 1]))
    assert picks(model, pd.DataFrame({"user_id": ["a"]})) == [["z", "y", "x", "w"]]


@each_seed
@pytest.mark.parametrize("neighbours", [3, 100])
def test_cooccurrence(seed, neighbours):
    log = Log(seed)

    def scores(user, shown):
        found = Counter()
        for item in set(shown or [item for items in log.of(user) for item in items]):
            holding = [set(items) for _, items in log.sessions if item in items]
            counts = Counter(other for items in holding for other in items - {item})
            for other in sorted(counts, key=lambda it, c=counts: (-c[it], -log.listeners[it], it))[
                :neighbours
            ]:
                found[other] += counts[other] / len(holding)
        return found

    log.check(models.Cooccurrence(neighbours=neighbours), scores, exact=False)


@each_seed
@pytest.mark.parametrize(("neighbours", "groups"), [(3, 3), (300, 7)])
def test_tifuknn(seed, neighbours, groups):
    log = Log(seed)

    def vector(baskets):
        rows = [0.9**age * np.isin(range(ITEMS), basket) for age, basket in enumerate(baskets[::-1])]
        parts = np.array_split(rows, min(groups, len(rows)))[::-1]  # the latest groups hold one more
        return np.mean([0.6 ** (groups - g) * part.mean(axis=0) for g, part in enumerate(parts, 1)], axis=0)

    def scores(user, shown):
        own = vector(log.of(user) + [shown] * bool(shown))
        others = [vector(log.of(other)) for other in range(12) if other != user]
        nearest = sorted(others, key=lambda other: np.linalg.norm(other - own))[:neighbours]
        return enumerate(0.8 * own + 0.2 * np.mean(nearest, axis=0))

    log.check(
        models.TIFUKNN(neighbours=neighbours, groups=groups, group_decay=0.6, alpha=0.8), scores, exact=False
    )


def test_tifuknn_by_hand():
    # a's baskets x, y and z weigh 1/4, 1/2 and 1. The groups [x] and [y, z] weigh 0.1 and 1, over 2.
    # b has the one basket w, whose group weighs 0.1. It shares nothing with a, but is still nearer than c.
    train = frame("ax ay az bw cu cv", session_id=[1, 2, 3, 4, 5, 5])
    model = models.TIFUKNN(neighbours=1, groups=2, basket_decay=0.5, group_decay=0.1, alpha=0.8)
    (scores,) = trained(model, train).scores(np.array([0])).toarray()
    assert scores == pytest.approx([0, 0, 0.2 * 0.1, 0.8 * 0.0125, 0.8 * 0.125, 0.8 * 0.25])


def test_vsknn_reaches_the_value_of_its_authors_definition():
    folder = shared("sessions")
    data = evalrs.Dataset.read(folder / "train.tsv", test=folder / "test.tsv")
    suite = evalrs.Suite(["MRR@20"])
    result = evalrs.evaluate(models.VSKNN(k=20), data, split="next-item", suite=suite, verbose=False)
    assert result["MRR@20"] == pytest.approx(0.362, abs=0.002)


def test_sasrec_learns_an_order_that_the_last_item_alone_does_not_tell():
    runs = ["abxc", "baxd", "exf"] * 20
    train = pd.DataFrame(
        [(at, it) for at, run in enumerate(runs) for it in run], columns=["user_id", "item_id"]
    )
    model = trained(sasrec(k=1, length=3, dropout=0.0, epochs=80, learning_rate=0.005), train)
    shown = [list(run) for run in ("abx", "bax", "ex", "e", "ffbax")]
    assert picks(model, asked(shown)) == [["c"], ["d"], ["f"], ["x"], ["d"]]


def test_sasrec_predicts_each_item_but_a_sessions_first_once_in_an_epoch():
    model = trained(sasrec(length=3, epochs=1, batch_size=40), Log(0).train)
    windows = [pair for batch in model._batches() for pair in zip(*batch, strict=True)]
    predicted = [at for start, length in windows for at in range(start + 1, start + length + 1)]
    assert sorted(predicted) == sorted(set(range(len(model.sessions.items))) - set(model.sessions.starts))
    assert max(length for _, length in windows) == 3


def test_sasrec_follows_its_seed_and_not_the_threads():
    def lists(seed, threads):
        with threadpool_limits(threads):
            return picks(trained(sasrec(seed=seed, epochs=2), Log(0).train), asked([[1, 2], [3]]))

    assert lists(1, 1) == lists(1, 3) != lists(2, 1)


@pytest.mark.parametrize(("model", "name"), [(models.TIFUKNN, "alpha"), (models.SASRec, "dropout")])
def test_a_share_above_one_is_refused(model, name):
    with pytest.raises(InputError, match=f"{name} is 1.5"):
        model(**{name: 1.5})


def test_each_has_a_name_on_the_command_line():
    exported = set(models.__all__) - {"Baseline", "Implicit", "LensKit", "RecModel", "RecTools"}
    assert {find_model(name).__name__ for name in BASELINES} == exported


def as_golden(kind):
    """The golden models do not fill their lists, and break ties by id and not by popularity."""

    class Golden(kind):
        def predict(self, queries):
            items, users = self.history.items, self.history.users.codes(queries["user_id"])
            if kind is models.Markov:
                rows, table = items.codes([shown[-1] for shown in queries["items"]]), self.successors
            else:
                rows, table = users, self.counts
            lists = {}
            for key, row in zip(queries["query_id"][rows >= 0], rows[rows >= 0], strict=True):
                cells = slice(*table.indptr[row : row + 2])
                codes = table.indices[cells]
                lists[key] = items.values[codes[np.lexsort((codes, -table.data[cells]))[:20]]].tolist()
            return lists

    return Golden()


def check_golden(kind, data, split, expected, tests):
    result = evalrs.evaluate(
        as_golden(kind), data, split=split, suite=evalrs.Suite(tests), seed=1, verbose=False
    )
    assert [result[test] for test in tests] == pytest.approx([expected[test] for test in tests], abs=1e-9)


def test_markov_counts_as_the_golden_model_of_sessions():
    folder = shared("sessions")
    data = evalrs.Dataset.read(folder / "train.tsv", test=folder / "test.tsv")
    expected = json.loads((folder / "expected.json").read_text())["last"]
    check_golden(models.Markov, data, splits.NextItem(prefixes="last"), expected, ["HR@20", "MRR@20"])


@pytest.mark.slow
def test_frequent_counts_as_the_golden_model_of_baskets():
    folder = shared("shop")
    data = evalrs.Dataset.read(folder / "transactions.parquet", columns={"user": "household_id"})
    expected = json.loads((folder / "expected.json").read_text())
    check_golden(models.Frequent, data, splits.NextBasket(at="2017-12-01"), expected, ["R@10", "nDCG@10"])
