import numpy as np
import pytest
from scipy import stats

from farroom.statistics.aggregates import (
    aggregate,
    performance_profile,
    probability_of_improvement,
)
from farroom.statistics.intervals import binomial, mean_of, rank_ranges
from tests.harness.statistics.simulations import coverage


def arrays(*tasks):
    return [np.array(scores, dtype=float) for scores in tasks]


def test_aggregates_match_a_hand_calculation():
    found = aggregate(arrays([0, 0, 0, 4], [0.2, 0.4, 0.6, 0.8], [3, 3, 3, 3]))
    assert found["mean"].value == pytest.approx((1 + 0.5 + 3) / 3)
    assert found["median"].value == pytest.approx(1)
    assert found["iqm"].value == pytest.approx((0.2 + 0.4 + 0.6 + 0.8 + 3 + 3) / 6)
    assert found["optimality_gap"].value == pytest.approx((0.75 + 0.5 + 0) / 3)


def test_losing_seeds_on_a_hard_task_does_not_raise_the_iqm():
    assert aggregate(arrays([1] * 10, [0] * 3))["iqm"].value == pytest.approx(0.5)
    # Each 0.2 weighs 2 and each other run 2/3, and a weight of 2 is dropped from each end.
    uneven = aggregate(arrays([0.2, 0.2], [0, 0.5, 0.8, 1, 1, 1]))["iqm"]
    assert uneven.value == pytest.approx((0.2 * 8 / 3 + (0.5 + 0.8) * 2 / 3) / 4)


def test_an_iqm_that_no_seed_moves_gets_no_interval_with_uneven_seeds():
    steady = [[0.1] * seeds for seeds in (3, 7, 6, 9)]
    iqm = aggregate(arrays([0.1, 0.5, -0.3], *steady))["iqm"]
    assert iqm.value == 0.1
    assert np.isnan(iqm.interval()).all()


def test_the_interval_of_a_difference_is_welchs():
    first, second = arrays([1, 2, 4, 8], [0, 1, 1, 2, 2, 3])
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert mean_of([first]).minus(mean_of([second])).interval() == pytest.approx(tuple(expected))


@pytest.mark.parametrize("kind", ["normal", "log-normal"])
@pytest.mark.parametrize("tasks", [1, 3, 10])
def test_95_percent_intervals_cover_at_least_90_at_five_seeds(kind, tasks):
    assert min(coverage(kind, tasks, 2000 if tasks < 10 else 1000).values()) >= 0.9


@pytest.mark.parametrize("scores", [[1, 2], [0.1, 0.1, 0.1], [0, 0, 0, 0, 0]])
def test_two_seeds_or_equal_seeds_get_no_interval(scores):
    for estimate in aggregate(arrays(scores)).values():
        assert np.isnan(estimate.interval()).all()


def test_one_lucky_seed_widens_an_iqm_of_zero():
    iqm = aggregate(arrays([400, 0, 0, 0, 0]))["iqm"]
    assert iqm.value == 0
    assert iqm.interval()[1] > 100


def test_intervals_repeat_whatever_the_order_of_seeds():
    first, second = aggregate(arrays([1, 5, 2, 9])), aggregate(arrays([9, 2, 1, 5]))
    assert first["iqm"].interval() == pytest.approx(second["iqm"].interval(), rel=1e-12)


@pytest.mark.parametrize("successes", [0, 2, 5])
def test_shares_get_the_exact_binomial_interval(successes):
    expected = stats.binomtest(successes, 5).proportion_ci()
    assert binomial(successes, 5) == pytest.approx((successes / 5, *expected))


def test_probability_of_improvement_counts_a_tie_as_half():
    pairs = [tuple(arrays([1, 2, 3], [2, 2, 2])), tuple(arrays([5, 5, 5], [0, 0, 0]))]
    chance, low, high = probability_of_improvement(pairs)
    assert chance == 0.75
    assert 0 < low < chance < high < 1


def test_a_profile_weighs_tasks_equally():
    shares = performance_profile(arrays([1], [0, 0, 0, 1]), np.array([-1, 0.5, 1]))
    assert shares.tolist() == [1, 0.625, 0]


def ranks(*agents):
    estimates = [aggregate(arrays(*tasks)) for tasks in agents]
    return rank_ranges([(found["iqm"], found["mean"]) for found in estimates])


def test_agents_that_overlap_share_a_range_of_ranks():
    close, closer, far = [[9, 10, 11, 10, 12]], [[10, 9, 11, 9, 11]], [[0, 1, 2, 1, 0]]
    assert ranks(close, closer, far) == [(1, 2), (1, 2), (3, 3)]


def test_unanimous_seeds_separate_agents_from_three_seeds_on():
    assert ranks([[1, 1, 1]], [[0, 0, 0]]) == [(1, 1), (2, 2)]
    assert ranks([[1, 1]], [[0, 0]]) == [(1, 2), (1, 2)]


def test_the_mean_decides_between_two_iqms_of_zero():
    zeros = [[0, 0, 0]] * 4
    assert ranks([[1, 1, 1], *zeros], [[0, 0, 0], *zeros]) == [(1, 1), (2, 2)]
