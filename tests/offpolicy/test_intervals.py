import numpy as np
import pytest
from scipy import stats

from evalrs.metrics.measures import Weighted
from evalrs.offpolicy.policy_gaps import PolicyGap
from evalrs.offpolicy.sample import WeightedSample
from tests.support.logs import Scenario, World, coverage

SCENARIOS = {
    "rare clicks": Scenario(3000, rate=0.004),
    "heavy weights": Scenario(2000, skew=1.5, is_random=True),
    "repeated users": Scenario(1000, 3, skew=1, users=100, is_random=True),
    "missing support": Scenario(2000, hole="items", skew=1.5, is_random=True),
    "revenue": Scenario(2000, amounts="lognormal 1", is_random=True),
}


@pytest.mark.parametrize(("clicks", "rows"), [(0, 40), (1, 7), (38, 10_000), (12, 12)])
def test_with_equal_weights_it_is_clopper_and_pearsons(clicks, rows):
    sample = WeightedSample(Weighted(np.ones(rows), (np.arange(rows) < clicks) * 1.0), None)
    exact = stats.binomtest(clicks, rows).proportion_ci(method="exact")
    assert sample.interval() == pytest.approx((exact.low, exact.high), abs=1e-9)


@pytest.mark.parametrize("name", SCENARIOS)
def test_intervals_cover_the_truth_and_an_equal_policy_seldom_wins(name):
    found = coverage(SCENARIOS[name], runs=200)
    assert found.pop("false win") <= 0.05
    assert found.pop("given") > 0.95
    assert min(found.values()) >= 0.93, found


def test_a_click_or_two_decide_nothing_at_the_level_of_a_slice():
    random = np.random.default_rng(0)
    scenario = Scenario(600, rate=0.002)
    clear = 0
    for _ in range(400):
        world = World(scenario, random, items_matter=False)
        sample = world.log(random).sample(world.policy)
        clear += PolicyGap.of(sample.as_logged(), sample).is_clear(0.002)
    assert clear <= 2


def test_where_items_compete_only_rips_has_an_interval():
    found = coverage(Scenario(3000, 3, rate=0.4, is_random=True, competes=True), runs=40)
    assert found["given"] == 0 and found["rips"] >= 0.93


@pytest.mark.parametrize("seed", range(10))
def test_a_gap_agrees_with_its_p_value_and_its_reverse(seed):
    random = np.random.default_rng(seed)
    world = World(Scenario(2000, rate=0.2, users=300), random)
    sample = world.log(random).sample(world.policy)
    gap = PolicyGap.of(sample.as_logged(), sample)
    low, high = gap.interval()
    assert low < gap.value < high and (gap.p_value < 0.05) == (low > 0 or high < 0)
    assert gap.reversed().interval() == pytest.approx((-high, -low))
    assert np.ptp(gap.interval(0.01)) > high - low > np.ptp(gap.with_more(users=4).interval())


def test_a_longer_log_is_foreseen_exactly():
    random = np.random.default_rng(1)
    weights = random.choice([0, 4.0], 500, p=[0.75, 0.25])
    rewards = (random.random(500) < 0.2) * 1.0
    short = WeightedSample(Weighted(weights, rewards), None)
    long = WeightedSample(Weighted(np.tile(weights, 3), np.tile(rewards, 3)), None)
    assert short.bounds.repeated(3).supported_interval() == pytest.approx(long.bounds.supported_interval())


@pytest.mark.parametrize(
    ("fault", "weights", "rewards", "units"),
    [
        ("no_match", np.zeros(100), np.ones(100), None),
        ("excess_weight", np.full(100, 3.0), np.ones(100), None),
        ("negative_rewards", np.ones(100), np.linspace(-1, 1, 100), None),
        ("few_rewards", np.ones(100), np.repeat([0, 20.0], [80, 20]), None),
        ("heavy_tail", np.ones(100), np.linspace(0.01, 1, 100) ** -2, None),
        ("few_units", np.ones(100), np.ones(100), np.arange(100) % 5),
    ],
)
def test_no_interval_is_given_where_none_would_hold(fault, weights, rewards, units):
    sample = WeightedSample(Weighted(weights, rewards), units)
    assert (sample.fault, sample.interval()) == (fault, None)
    assert PolicyGap.of(sample.as_logged(), sample) is None
