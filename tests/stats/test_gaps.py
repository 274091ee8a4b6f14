import numpy as np
import pytest
from scipy import stats

from evalrs.stats.gaps import Gap, SeedVariance, holm, satterthwaite

OLD, NEW = [0.30, 0.34, 0.29, 0.35, 0.32], [0.41, 0.33, 0.45]


def test_satterthwaite_by_hand():
    assert satterthwaite([1, 3], [4, 2]) == pytest.approx(16 / (1 / 4 + 9 / 2))
    assert satterthwaite([1, 1], [np.inf, 4]) == pytest.approx(16)
    assert satterthwaite([0, 2], [1, 7]) == pytest.approx(7)


def test_luck_is_the_variance_of_the_mean():
    assert SeedVariance.of([1.0, 2.0, 6.0]) == SeedVariance(7 / 3, 2)
    assert (
        SeedVariance.of([0.3])
        == SeedVariance.of([0.3, 0.1 + 0.2])
        == SeedVariance.of([0.0, 0.0])
        == SeedVariance()
    )


def test_with_no_noise_of_users_it_is_welchs_test():
    gap = Gap(np.mean(NEW) - np.mean(OLD), 0, 0, (SeedVariance.of(OLD), SeedVariance.of(NEW)))
    welch = stats.ttest_ind(NEW, OLD, equal_var=False)
    error, freedom = gap.total(0)
    assert gap.value / error == pytest.approx(welch.statistic)
    assert 0.85 * welch.df < freedom <= welch.df  # the fewer trainings are trusted less

    even = Gap(np.mean(NEW) - np.mean(OLD[:3]), 0, 0, (SeedVariance.of(OLD[:3]), SeedVariance.of(NEW)))
    welch = stats.ttest_ind(NEW, OLD[:3], equal_var=False)
    assert even.p_value == pytest.approx(welch.pvalue)
    assert even.interval() == pytest.approx(tuple(welch.confidence_interval()))


def test_both_variances_add_and_few_trainings_are_not_trusted():
    error, freedom = Gap(1, 3, 3, (SeedVariance(16, 2),), users=101).total(3)
    feared = 16 * 2 / stats.chi2.ppf(0.2, 2)
    assert error == 5
    assert freedom == pytest.approx((9 + feared) ** 2 / (81 / 100 + feared**2 / 2))
    assert freedom < 25**2 / (81 / 100 + 256 / 2)


def test_the_least_detectable_gap_has_80_percent_power():
    assert Gap(0, 1, 1).detectable() == pytest.approx(1.95996 + 0.84162, abs=1e-3)
    for level in (0.05, 0.05 / 1225):
        least = Gap(0, 0, 0, (SeedVariance(2, 4), SeedVariance(2, 4))).detectable(level)
        assert stats.nct.sf(stats.t.isf(level / 2, 8), 8, least / 2) == pytest.approx(0.8, abs=1e-4)
    assert Gap(0, 0, 0).detectable() is None and Gap(0, 0, 0).p_value == 1


def test_holm_by_hand():
    adjusted, levels = holm([0.04, 0.01, 0.03, 0.005])
    assert adjusted == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert levels == pytest.approx([0.05 / 2, 0.05 / 3, 0.05 / 2, 0.05 / 4])
    assert holm([]) == ([], [])
