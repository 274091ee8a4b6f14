"""Negatives that a split draws."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare

import evalrs
from evalrs.errors import InputError
from evalrs.splits import CompleteBasket, Given, LeaveLastN, NextBasket, NextItem, SimilarItems, UserKFold
from tests.support.candidates import candidates_of


def shop(seed, items=60):
    """Synthetic. Items from 1000 on are new in the last quarter."""
    random, size = np.random.default_rng(seed), 600
    users, times = random.integers(40, size=size), np.arange(size)
    ids = random.integers(items, size=size) + 1000 * ((times > 450) & (random.random(size) < 0.1))
    return pd.DataFrame(
        {
            "user_id": users,
            "session_id": times // 150,
            "item_id": [f"i{it}" for it in ids],
            "timestamp": times,
        }
    )


@pytest.mark.slow
@pytest.mark.parametrize("negatives", [3, 30, 500])
@pytest.mark.parametrize("kind", [LeaveLastN, UserKFold, NextItem, NextBasket, CompleteBasket, SimilarItems])
def test_the_targets_and_so_many_train_items_that_are_new_to_the_query(kind, negatives, monkeypatch):
    monkeypatch.setattr("evalrs.splits.query_candidates._BLOCK_CELLS", 500)
    period = {"at": 450} if "at" in kind.__dataclass_fields__ else {}
    fold = kind(negatives=negatives, **period).fold(evalrs.Dataset.read(shop(negatives)), 0, 7)
    train, held = fold.train(), fold.test_truth
    targets = (
        pd.Series(fold.dataset.tables.item_ids.values[held.items])
        .groupby(held.ids.repeat(np.diff(held.starts)))
        .agg(set)
    )
    short = 0
    for query in fold.asked().itertuples():
        own = targets[query.query_id]
        free = (
            set(train.item_id) - set(train.item_id[train.user_id == query.user_id]) - set(query.items) - own
        )
        assert own <= set(query.candidates) <= own | free
        assert len(set(query.candidates)) == len(query.candidates) == len(own) + min(negatives, len(free))
        short += len(free) < negatives
    assert [note.split()[1] for note in fold.notes if "fewer than" in note] == [str(short)] * bool(short)


@pytest.mark.parametrize("negatives", [2, 9])
def test_the_draw_is_even_and_so_is_the_place_of_the_target(negatives):
    users = np.arange(3000)
    train = pd.DataFrame(
        {"user_id": [*users, *users, *[-1] * 15], "item_id": [0] * 3000 + [7] * 3000 + [*range(15)]}
    )
    data = evalrs.Dataset.read(train, test=pd.DataFrame({"user_id": users, "item_id": 3}))
    cells = Given(negatives=negatives).fold(data, 0, 1).asked()["candidates"]
    counts = Counter(item for cell in cells for item in cell if item != 3)
    assert set(counts) == set(range(15)) - {0, 3, 7}
    assert chisquare([*counts.values()]).pvalue > 0.001
    assert chisquare(np.bincount([cell.index(3) for cell in cells], minlength=negatives + 1)).pvalue > 0.001
    assert chisquare([*Counter(frozenset(cell) for cell in cells).values()]).pvalue > 0.001


def test_the_seed_fixes_the_draw():
    data = evalrs.Dataset.read(shop(1))
    first, again, other = (candidates_of(LeaveLastN(negatives=5).fold(data, 0, seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_targets_that_no_negative_could_be_are_noted():
    train = pd.DataFrame({"user_id": [1, 2, 3, 4], "item_id": [1, 2, 3, 4]})
    test = pd.DataFrame({"user_id": [1, 2, 3], "item_id": [1, 9, 4]})  # a repeat, a new item, neither
    fold = Given(overlap="keep", negatives=1).fold(evalrs.Dataset.read(train, test=test), 0, 1)
    assert [note[:26] for note in fold.notes] == ["A model can tell 2 targets"]


def test_negatives_and_candidates_together_are_refused():
    with pytest.raises(InputError, match="Give only one"):
        LeaveLastN(negatives=5).fold(evalrs.Dataset.read(shop(1), candidates=["i1"]), 0, 1)
