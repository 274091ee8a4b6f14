"""Each form of a policy against sums by hand, and the refusals."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import evalrs
from evalrs.errors import InputError
from evalrs.io.roles import role_mapping
from tests.support import run_cli

LOG = pd.DataFrame(
    {
        "impression_id": [1, 1, 2, 2, 3, 3],
        "user_id": ["ann", "ann", "bob", "bob", "ann", "ann"],
        "position": [1, 2, 1, 2, 1, 2],
        "item_id": ["a", "b", "b", "c", "c", "b"],
        "click": [1, 0, 0, 1, 0, 1],
        "propensity": [0.5, 0.25, 0.2, 0.5, 0.4, 0.25],
        "propensity_prefix": [0.5, 0.2, 0.2, 0.1, 0.4, 0.1],
    }
)
LISTS = {"ann": ["a", "b"], "bob": ["b", "c"]}  # the weights are 2, 4, 5, 2, 0 and 4
LONG = pd.DataFrame(
    {"user_id": ["ann", "ann", "bob", "bob"], "item_id": list("abbc"), "position": [1, 2, 1, 2]}
)
EVEN = pd.DataFrame({"item_id": list("abab"), "position": [1, 1, 2, 2], "probability": 0.5})
FORMS = {
    "a dict": LISTS,
    "wide": pd.DataFrame(LISTS).T.rename_axis("user_id"),
    "positions": LONG,
    "ranks from 0": LONG.assign(position=LONG.position - 1).rename(columns={"position": "rank"}),
    "ranks and a model's probabilities": LONG.rename(columns={"position": "rank"}).assign(
        probability=[0.3, 0.1] * 2
    ),
    "probabilities": LONG.assign(probability=1.0),
    "longer lists, and more users": {"ann": list("abz"), "bob": list("bca"), "cy": list("cba")},
    "by impression": pd.DataFrame(
        {"impression_id": [1, 2, 3], "items": [LISTS[user] for user in LOG.user_id[::2]]}
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("first_position", [0, 1])
def test_lists_in_any_form_give_the_sums_by_hand(form, first_position):
    log = LOG.assign(position=LOG.position - 1 + first_position)
    policy = FORMS[form]
    if form == "probabilities":
        policy = policy.assign(position=policy.position - 1 + first_position)
    found = evalrs.estimate(log, policy).to_dict()
    # The weights of the prefixes are 2, 5, 5, 10, 0 and 0.
    expected = {"snips": 8 / 17, "ips": 8 / 6, "rips": 12 / 6, "ess": 17**2 / 65, "effective_clicks": 64 / 24}
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_files_and_named_columns(tmp_path):
    names = {"user_id": "who", "click": "rating", "propensity": "p", "position": "place"}
    LOG.rename(columns=names).to_csv(tmp_path / "log.csv", sep=";", decimal=",", index=False)
    (tmp_path / "new.json").write_text(json.dumps(LISTS))
    flags = [f"--column={pair}" for pair in ("user=who", "reward=rating", "propensity=p", "position=place")]
    done = run_cli(
        "estimate", "--log", tmp_path / "log.csv", "--predictions", tmp_path / "new.json", "--json", *flags
    )
    assert json.loads(done.stdout)["value"] == pytest.approx(8 / 17)


def test_a_position_is_still_a_rank_elsewhere():
    assert role_mapping({"position": "rank", "probability": "score"}) == {
        "rank": "position",
        "score": "probability",
    }


def test_an_empty_slot_earns_nothing():
    estimate = evalrs.estimate(LOG, {"ann": ["a", "b"], "bob": ["b"]})
    assert estimate["snips"] == pytest.approx((2 + 4) / (2 + 4 + 5 + 1 + 4))
    assert "empty_slots" in [note.code for note in estimate.remarks]


def test_only_the_top_positions():
    assert evalrs.estimate(LOG, {"ann": ["a"], "bob": ["b"]}, positions=1)["snips"] == pytest.approx(2 / 7)


def test_one_outcome_of_yes_and_no_is_the_reward():
    log = LOG.drop(columns="click").assign(purchased=np.where(LOG.click, "yes", "no"))
    assert evalrs.estimate(log, LISTS)["snips"] == pytest.approx(8 / 17)


def test_blank_rewards_are_zero_if_no_cell_says_zero():
    log = LOG.assign(click=LOG.click.replace(0, np.nan))
    assert evalrs.estimate(log, LISTS)["snips"] == pytest.approx(8 / 17)


@pytest.mark.parametrize(
    "keys", list(itertools.product([[], ["user_id"], ["impression_id"]], repeat=2)), ids=str
)
def test_sparse_joins_equal_those_of_pandas(keys):
    """The policy has the first key. The reward model and the candidates have the second."""
    random = np.random.default_rng(len(str(keys)))
    items = np.array([3, 10**12, 17, 99, 5])  # the log never shows the last
    log = pd.DataFrame({"impression_id": np.repeat(np.arange(60) * 7, 2), "position": [1, 2] * 60})
    log["user_id"] = "u" + (log.impression_id % 9).astype(str)
    log["item_id"] = random.choice(items[:4], len(log))
    log = log.assign(click=random.integers(2, size=len(log)), propensity=random.uniform(0.2, 0.6, len(log)))
    log = log.sample(frac=1, random_state=0).reset_index(drop=True)

    def grid(key):
        slots = log[[*key, "position"]].drop_duplicates()
        return slots.merge(pd.DataFrame({"item_id": items}), how="cross").sample(frac=1, random_state=1)

    slot = [*keys[0], "position"]
    policy = grid(keys[0]).groupby(slot).head(3).assign(probability=lambda rows: random.random(len(rows)))
    policy["probability"] /= policy.groupby(slot).probability.transform("sum")
    model = grid(keys[1]).assign(prediction=lambda rows: random.random(len(rows)))
    candidates = pd.concat([log[[*keys[1], "item_id"]], model[model.item_id == 3][[*keys[1], "item_id"]]])
    candidates = candidates.drop_duplicates()

    shown = log.merge(policy, how="left").merge(model, how="left").fillna({"probability": 0})
    weights = shown.probability / shown.propensity
    offers = log.drop(columns="item_id").merge(policy).merge(model)
    direct = (offers.probability * offers.prediction).sum() / len(log)
    expected = {
        "snips": (weights * shown.click).sum() / weights.sum(),
        "dm": direct,
        "dr": direct + (weights * (shown.click - shown.prediction)).mean(),
    }
    ranked = candidates.assign(rank=candidates.groupby(keys[1]).cumcount()) if keys[1] else candidates
    estimate = evalrs.estimate(log, policy, model, candidates=ranked)
    assert {key: estimate.to_dict()[key] for key in expected} == pytest.approx(expected, rel=1e-12)
    outside = 1 - offers.merge(candidates).probability.sum() / len(log)
    assert estimate.measures("snips")[0].unlogged.mean() == pytest.approx(outside)


def test_a_hole_is_counted_where_heavy_weights_hide_it():
    random = np.random.default_rng(3)
    logger = np.array([0.9, 0.098, 0.002])
    items = random.choice(3, 3000, p=logger)
    log = pd.DataFrame({"item_id": items, "propensity": logger[items], "click": random.random(3000) < 0.1})
    policy = pd.DataFrame({"item_id": range(4), "probability": [0.2, 0.2, 0.4, 0.2]})
    estimate = evalrs.estimate(log, policy)
    found = estimate.to_dict()
    assert found["support_alarm"] and found["unsupported"] == pytest.approx(0.2)
    assert found["high"] > 0.8 * 0.1 + 0.2 and found["verdict"] == "unclear"
    assert estimate.remarks[0].code == "unsupported"


def test_items_that_a_short_log_lacks_by_chance_are_no_hole():
    items = np.random.default_rng(0).integers(1000, size=500)
    log = pd.DataFrame({"item_id": items, "propensity": 0.001, "click": items % 2})
    found = evalrs.estimate(log, pd.DataFrame({"item_id": range(1000), "probability": 0.001})).to_dict()
    assert not found["support_alarm"] and found["high"] - found["low"] < 0.1


REFUSALS = {
    "evalrs explore": (LOG.drop(columns="propensity"), LISTS, {}),
    "row 2: 'propensity' is '0'": (LOG.assign(propensity=[0.5, 0, 1, 1, 1, 1]), LISTS, {}),
    "row 1: 'propensity' is '12.5'": (LOG.assign(propensity=12.5), LISTS, {}),
    "row 1: 'propensity' is empty": (LOG.assign(propensity=np.nan), LISTS, {}),
    "row 3: 'click' is empty": (LOG.assign(click=[1, 0, None, 0, 0, 0]), LISTS, {}),
    "'position' is '1.5'": (LOG.assign(position=1.5), LISTS, {}),
    "could each be the reward": (LOG.assign(reward=2), LISTS, {}),
    'columns={"reward": "NAME"}': (LOG.rename(columns={"click": "revenue"}), LISTS, {}),
    "gives 'revenu' as the reward": (LOG, LISTS, {"columns": {"reward": "revenu"}}),
    "and no position": (LOG.drop(columns="position"), LISTS, {}),
    "the log has no rows": (LOG[:0], LISTS, {}),
    "position 1 sum to 1.2": (LOG, EVEN.assign(probability=0.6), {}),
    'columns={"score": "probability"}': (LOG, LONG.assign(probability=0.3), {}),
    "lies from 0 to 1": (LOG, EVEN.assign(probability=[1.5, -0.5] * 2), {}),
    "'a' twice at position 1": (LOG, EVEN.assign(item_id="a"), {}),
    "counts positions from 0": (LOG, EVEN.assign(position=[0, 0, 1, 1]), {}),
    "nothing for 1 of the 2 users of the log, such as 'bob'": (LOG, {"ann": ["a", "b"]}, {}),
    "positions=1": (LOG, {"ann": ["a"], "bob": ["b"]}, {}),
    "shows none of the log's items": (LOG, ["x", "y"], {}),
    "No row of the log shows": (LOG, {"ann": ["b", "a"], "bob": ["a", "b"]}, {}),
    "has no user column": (LOG.drop(columns="user_id"), LONG, {}),
    "not the log's user or impression": (
        LOG.assign(session_id=1),
        LONG.rename(columns={"user_id": "session_id"}),
        {},
    ),
    "lacks an item that the policy shows at position 2 of user 'bob'": (
        LOG,
        LISTS,
        {"reward_model": EVEN.rename(columns={"probability": "prediction"})},
    ),
    "not among the candidates": (LOG, LISTS, {"candidates": LISTS}),
    "too small for an item": (LOG.assign(propensity=1e-200), LISTS, {}),
    "no user, position or probability": (LOG, EVEN[["item_id"]], {}),
    'columns={"reward": "purchases"}': (LOG.drop(columns="click").assign(purchases=range(6)), LISTS, {}),
    "has no time": (LOG, evalrs.models.Popular(), {}),
    "no column 'plan' to slice by": (LOG, LISTS, {"by": "plan"}),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_a_refusal_names_its_cause(words):
    log, policy, options = REFUSALS[words]
    with pytest.raises(InputError) as refusal:
        evalrs.estimate(log, policy, **options)
    assert words in str(refusal.value)
