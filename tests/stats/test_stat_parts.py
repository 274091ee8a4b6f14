import numpy as np
import pytest
from scipy import stats

from evalrs.metrics.measures import Mean
from evalrs.stats.bootstrap_samples import BootstrapSamples
from evalrs.stats.discovery import UserValues, adjusted_p_values
from evalrs.stats.means import Groups
from evalrs.stats.resampling import Resampler
from evalrs.stats.slices import binomial_quantiles
from tests.support.simulated import labels


@pytest.mark.parametrize("users", [300, 20_000])
def test_resampled_means_spread_by_the_standard_error(users):
    measure = Mean(np.random.default_rng(0).normal(5, 2, users))
    (sums,) = Resampler([np.arange(users)]).resampled([measure])
    assert measure.reduce(sums).std() == pytest.approx(stats.sem(measure.values), rel=0.1)


def test_a_user_has_one_weight_in_all_folds():
    users = [np.array(["a", "b", "c"], dtype=object), np.array(["c", "d"], dtype=object)]
    first, second = Resampler(users).resampled([Mean(np.array([0.0, 0, 1])), Mean(np.array([1.0, 0]))])
    assert np.array_equal(first[:, 0], second[:, 0])
    assert first[:, 0].var() == pytest.approx(1, abs=0.2)


def test_binomial_quantiles_are_scipys():
    rates, sizes = np.array([0.3, 0.98, 0.001, 0.5, 0.4]), np.array([5, 200, 30_000, 1, 10_000])
    expected = (
        stats.binom.ppf((np.arange(1000) + 0.5) / 1000, sizes[:, None], rates[:, None]) / sizes[:, None]
    )
    found = binomial_quantiles(rates, sizes, 1000)
    assert found[:4] == pytest.approx(expected[:4])
    assert found[4] == pytest.approx(expected[4], abs=1e-4)


def test_copies_of_a_row_count_once():
    values = np.random.default_rng(0).random(100)
    groups = Groups.of(np.tile(values, 3), np.tile(np.arange(100) % 2, 3), np.tile(np.arange(100), 3), 2)
    assert groups.rows.tolist() == [150, 150]
    assert groups.users.tolist() == [50, 50]
    assert groups.effective == pytest.approx([50, 50])


def test_an_interval_takes_a_known_bias_away_and_holds_its_value():
    errors = np.linspace(1, 2, 1001)
    assert BootstrapSamples.smooth(10, 10 + errors).interval() == pytest.approx((10 - 1.95, 10), abs=0.002)
    assert BootstrapSamples.smooth(10, 8.5 + errors).interval() == pytest.approx((9.525, 10.475), abs=0.002)


def test_adjusted_p_values_by_hand():
    one = adjusted_p_values(np.array([0.01, 0.04, np.nan, 0.03, 0.5]), np.zeros(5, dtype=int))
    assert one == pytest.approx([0.04, 0.16 / 3, np.nan, 0.16 / 3, 0.5], nan_ok=True)
    two = adjusted_p_values(np.array([0.01, 0.01, 0.9, 0.9]), np.array([0, 1, 1, 1]))
    assert two[:2] == pytest.approx([0.02, 0.03])


def test_a_groups_p_value_is_near_fishers():
    hits = np.r_[np.arange(100) < 18, np.arange(900) < 270].astype(float)
    codes = (np.arange(1000) >= 100).astype(int)
    low, high = UserValues(hits, np.arange(1000)).p_values([labels(codes)], 20, clustered=True)
    assert low == pytest.approx(stats.fisher_exact([[18, 82], [270, 630]], "less")[1], rel=0.15)
    assert high == 1
