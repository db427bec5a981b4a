import math

import numpy as np
import pytest
from scipy import stats

from farroom.statistics.permutation import p_of_drop
from farroom.statistics.regression import detectable_drop, pair_level
from tests.harness.statistics import simulations


def column(*values):
    return np.array(values, dtype=float)[:, None]


def test_p_is_the_exact_permutation_tests():
    before, after = [3.0, 1.5, 4.0, 2.5, 6.0], [1.0, 2.0, 0.5, 3.0]
    expected = stats.permutation_test(
        (before, after), lambda x, y: np.mean(x) - np.mean(y), alternative="greater"
    )
    assert p_of_drop(column(*before), column(*after), 0.05) == pytest.approx(expected.pvalue)


def test_all_or_nothing_scores_give_fishers_p():
    p = p_of_drop(column(1, 1, 1, 1, 0), column(0, 0, 0, 0, 0), 0.05)
    assert p == pytest.approx(5 / math.comb(10, 4))


def test_copies_of_a_metric_and_constant_metrics_cost_no_power():
    before, after = column(4, 5, 6), column(1, 2, 3)
    wide = [np.hstack([side, 10 * side, 0 * side + 0.1]) for side in (before, after)]
    assert p_of_drop(*wide, 0.05).tolist() == [0.05, 0.05, 1]


def test_sampled_splits_do_not_depend_on_the_order_of_rows():
    before, after = np.random.default_rng(0).normal(size=(2, 12, 2))
    assert (p_of_drop(before, after, 0.05) == p_of_drop(before[::-1], after[::-1], 0.05)).all()


@pytest.mark.parametrize("kind", ["normal", "all or nothing"])
def test_unchanged_comparisons_fail_at_most_5_percent_of_the_time(kind):
    assert simulations.false_alarms(kind, 2000) <= 0.05


@pytest.mark.parametrize("change", ["drop", "collapse"])
def test_one_worse_pair_of_twelve_is_found_at_least_90_percent_of_the_time(change):
    assert simulations.detection(change, 1000) >= 0.9


def test_the_detectable_drop_is_caught_about_nine_times_in_ten():
    before, after = np.random.default_rng(0).standard_normal((2, 1000, 10, 1))
    unit = stats.zscore(np.arange(10.0), ddof=1)
    drop = detectable_drop(unit, unit, pair_level(12))
    assert simulations.fails(before, after - drop).mean() == pytest.approx(0.9, abs=0.04)


def test_the_speed_gate_passes_unchanged_code_19_times_in_20():
    assert sum(simulations.speed_gate(1.0, 1000)) <= 0.05


def test_the_speed_gate_catches_a_30_percent_slowdown():
    assert simulations.speed_gate(1.3, 1000)[0] >= 0.95
