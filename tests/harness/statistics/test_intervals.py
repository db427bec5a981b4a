import numpy as np
import pytest
from scipy import stats

from farroom.results.scales import SUCCESS, scale_of
from farroom.statistics.aggregates import (
    aggregate,
    mean_interval,
    performance_profile,
    probability_of_improvement,
)
from farroom.statistics.intervals import binomial, mean_of
from farroom.statistics.ranks import rank_ranges, separation
from farroom.statistics.samples import Sample
from tests.harness.statistics.report_simulations import (
    bounds_held,
    chances,
    coverage,
    graded_levels,
    separations,
)


def arrays(*tasks):
    return [np.array(scores, dtype=float) for scores in tasks]


def samples(*tasks):
    return [Sample(scores, scale_of(scores)) for scores in arrays(*tasks)]


def shares(*tasks):
    return [Sample(scores, SUCCESS) for scores in arrays(*tasks)]


def test_aggregates_match_a_hand_calculation():
    found = aggregate(samples([0, 0, 0, 4], [0.2, 0.4, 0.6, 0.8], [3, 3, 3, 3]))
    assert found["mean"].value == pytest.approx((1 + 0.5 + 3) / 3)
    assert found["median"].value == pytest.approx(1)
    assert found["iqm"].value == pytest.approx((0.2 + 0.4 + 0.6 + 0.8 + 3 + 3) / 6)
    assert found["optimality_gap"].value == pytest.approx((0.75 + 0.5 + 0) / 3)


def test_losing_seeds_on_a_hard_task_does_not_raise_the_iqm():
    assert aggregate(samples([1] * 10, [0] * 3))["iqm"].value == pytest.approx(0.5)
    # Each 0.2 weighs 2 and each other run 2/3, and a weight of 2 is dropped from each end.
    uneven = aggregate(samples([0.2, 0.2], [0, 0.5, 0.8, 1, 1, 1]))["iqm"]
    assert uneven.value == pytest.approx((0.2 * 8 / 3 + (0.5 + 0.8) * 2 / 3) / 4)


def test_the_interval_of_a_difference_is_welchs():
    first, second = arrays([1, 2, 4, 8], [0, 1, 1, 2, 2, 3])
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert mean_of([first]).minus(mean_of([second])).interval() == pytest.approx(tuple(expected))


@pytest.mark.parametrize("kind", ["Normal", "Log-normal"])
@pytest.mark.parametrize("tasks", [1, 3])
def test_intervals_of_graded_scores_cover_at_least_88_percent(kind, tasks):
    assert min(coverage(kind, graded_levels(tasks), 5, 400).values()) >= 0.88


@pytest.mark.parametrize(("seeds", "tasks"), [(3, 1), (5, 1), (10, 1), (3, 3), (5, 3)])
def test_intervals_of_all_or_nothing_scores_cover_at_least_93_percent(seeds, tasks):
    for levels in chances(tasks):
        assert min(coverage("0 or 1", levels, seeds, 1000).values()) >= 0.93, levels


def test_intervals_cover_when_a_solved_task_scores_a_little_under_1():
    assert min(coverage("0 or about 0.97", (0.75,), 5, 300).values()) >= 0.93


def test_a_median_that_rests_on_an_all_or_nothing_task_allows_for_its_neighbours_noise():
    above, below = [0.45, 0.47, 0.5, 0.53, 0.55], [0.1, 0.11, 0.12, 0.13, 0.14]
    median = aggregate([*shares([1, 1, 0, 0, 0]), *samples(above, below)])["median"]
    assert median.low < 0.125 < median.value < 0.52 < median.high


def test_two_seeds_get_no_interval():
    assert np.isnan([figure[1:] for figure in aggregate(samples([1, 2])).values()]).all()


@pytest.mark.parametrize("successes", [0, 4, 14, 15])
def test_the_mean_of_zeros_and_ones_gets_the_exact_binomial_interval(successes):
    runs = (np.arange(15) < successes).reshape(3, 5)
    expected = stats.binomtest(successes, 15).proportion_ci()
    assert mean_interval(shares(*runs))[1:] == pytest.approx(tuple(expected))


def test_the_closed_form_agrees_with_gaffkes_bootstrap():
    scores = np.array([0, 0.86, 0.95, 0.97, 1])
    weights = np.random.default_rng(0).dirichlet(np.ones(6), 100_000)
    low = np.quantile(weights @ np.append(scores, 0), 0.025)
    high = np.quantile(weights @ np.append(scores, 1), 0.975)
    assert mean_interval(shares(scores))[1:] == pytest.approx((low, high), abs=0.02)


def test_graded_scores_get_students_interval():
    scores = [0.9, 0.91, 0.93, 0.92, 0.9]
    expected = stats.ttest_1samp(scores, 0).confidence_interval()
    assert mean_interval(samples(scores))[1:] == pytest.approx(tuple(expected))


@pytest.mark.parametrize("tasks", [1, 3, 10])
@pytest.mark.parametrize("score", [0, 0.5, 1])
def test_agreeing_seeds_are_not_certainty(tasks, score):
    for figure in aggregate(shares(*[[score] * 5] * tasks)).values():
        assert 0.05 < figure.high - figure.low < 0.6


@pytest.mark.parametrize("kind", ["0 or 1", "Normal"])
def test_a_bound_at_the_true_mean_holds_at_most_one_time_in_twenty(kind):
    assert bounds_held(kind, 0.7, 5, 1000) <= 0.05


def test_one_lucky_seed_widens_an_iqm_of_zero():
    iqm = aggregate(samples([400, 0, 0, 0, 0]))["iqm"]
    assert iqm.value == 0
    assert iqm.high > 100


def test_intervals_repeat_whatever_the_order_of_seeds():
    first, second = aggregate(samples([1, 5, 2, 9])), aggregate(samples([9, 2, 1, 5]))
    assert first["iqm"] == pytest.approx(second["iqm"], rel=1e-12)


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
    above = performance_profile(arrays([1], [0, 0, 0, 1]), np.array([-1, 0.5, 1]))
    assert above.tolist() == [1, 0.625, 0]


def ranks(*agents):
    return rank_ranges([arrays(*tasks) for tasks in agents])


@pytest.mark.parametrize(("seeds", "tasks"), [(3, 1), (5, 1), (10, 1), (3, 3), (5, 3)])
def test_identical_agents_are_separated_at_most_one_time_in_twenty(seeds, tasks):
    assert separations("0 or 1", (0.5,) * tasks, (0.5,) * tasks, seeds, 600) <= 0.05


def test_a_clear_difference_separates_agents():
    assert ranks([[0] * 5] * 3, [[1] * 5] * 3) == [(2, 2), (1, 1)]
    assert ranks([[1, 1, 1, 1, 0]], [[0] * 5]) == [(1, 1), (2, 2)]
    assert ranks([[1, 1, 1, 0, 0]], [[0] * 5]) == [(1, 2), (1, 2)]
    assert separations("0 or 1", (0.9,) * 3, (0.1,) * 3, 5, 100) >= 0.95


def test_separation_is_the_same_from_either_side():
    for first, second in np.random.default_rng(0).normal(size=(30, 2, 2, 4)):
        assert separation(first + 1, second) == -separation(second, first + 1)


def test_agents_that_overlap_share_a_range_of_ranks():
    close, closer, far = [[9, 10, 11, 10, 12]], [[10, 9, 11, 9, 11]], [[0, 1, 2, 1, 0]]
    assert ranks(close, closer, far) == [(1, 2), (1, 2), (3, 3)]


def test_unanimous_seeds_separate_agents_from_three_seeds_on():
    assert ranks([[1, 1, 1]], [[0, 0, 0]]) == [(1, 1), (2, 2)]
    assert ranks([[1, 1]], [[0, 0]]) == [(1, 2), (1, 2)]


def test_the_mean_decides_between_two_iqms_of_zero():
    zeros = [[0, 0, 0]] * 4
    assert ranks([[1, 1, 1], *zeros], [[0, 0, 0], *zeros]) == [(1, 1), (2, 2)]
