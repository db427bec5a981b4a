import pytest
from scipy import stats

from farroom.results.load import load
from farroom.results.records import Claim
from tests.harness.results.synthetic import cell, write_run


def judge(path, *cells, **claim):
    run = write_run(path, *cells, claims=[Claim(**{"text": "so", "metric": "score"} | claim)])
    return load(run).claims().iloc[0]


@pytest.mark.parametrize(
    ("higher", "lower", "verdict"),
    [
        ([1, 1, 1], [0, 0, 0], "holds"),
        ([9, 8, 9], [3, 3, 4], "holds"),
        ([1, 1, 1, 1, 0], [0] * 5, "holds"),
        ([0, 0, 0], [1, 1, 1], "contradicted"),
        ([1, 1, 0], [0, 0, 0], "undecided"),
        ([0, 0, 0], [0, 0, 0], "undecided"),
        ([1, 1], [0, 0], "undecided"),
        ([1, 1, 1, 1, None], [0] * 5, "undecided"),
        ([1] * 5, [0, 0, 0, 0, "interrupted"], "undecided"),
    ],
)
def test_a_claim_that_one_agent_beats_another(tmp_path, higher, lower, verdict):
    cells = cell("t", "a", higher), cell("t", "b", lower)
    assert judge(tmp_path, *cells, higher="t/a", lower="t/b")["verdict"] == verdict


@pytest.mark.parametrize(
    ("scores", "bound", "verdict"),
    [
        ([0.49, 0.52, 0.5, 0.51, 0.5], {"at_least": 0.501}, "undecided"),
        ([0.49, 0.52, 0.5, 0.51, 0.5], {"at_least": 0.45, "at_most": 0.55}, "holds"),
        ([0.49, 0.52, 0.5, 0.51, 0.5], {"at_least": 0.45, "at_most": 0.47}, "contradicted"),
        ([1] * 5, {"at_least": 0.8}, "undecided"),
        ([1] * 5, {"at_least": 0.4, "at_most": 1}, "holds"),
        ([1] * 5, {"at_most": 0.4}, "contradicted"),
        ([1] * 17, {"at_least": 0.8}, "holds"),
        ([0] * 5, {"at_most": 0.1}, "undecided"),
        ([1, 1], {"at_least": 0.1}, "undecided"),
        ([1] * 20 + [None], {"at_least": 0.1}, "undecided"),
        ([0] * 20 + [None], {"at_most": 0.9}, "undecided"),
    ],
)
def test_a_bound_is_compared_with_the_interval_of_the_mean(tmp_path, scores, bound, verdict):
    assert judge(tmp_path, cell("t", "a", scores), of="t/a", **bound)["verdict"] == verdict


@pytest.mark.parametrize(("shift", "verdict"), [(-0.01, "holds"), (0.01, "undecided")])
def test_a_bound_on_graded_scores_holds_up_to_students_limit(tmp_path, shift, verdict):
    scores = [103, 96, 110, 99, 101]
    limit = stats.ttest_1samp(scores, 0).confidence_interval().low
    found = judge(tmp_path, cell("t", "a", scores), of="t/a", at_least=limit + shift)
    assert found["verdict"] == verdict


@pytest.mark.parametrize(("rooms", "bound"), [(1, {"at_most": 1}), (9, {"at_most": 9.5})])
def test_agreeing_seeds_do_not_prove_that_no_seed_finds_more_rooms(tmp_path, rooms, bound):
    same = cell("t", "a", [0] * 5, rooms=[rooms] * 5)
    assert judge(tmp_path, same, metric="rooms", of="t/a", **bound)["verdict"] == "undecided"


def test_an_environments_own_metric_can_be_claimed(tmp_path):
    watcher = cell("t", "a", [0] * 3, metrics=[{"tv_share": x} for x in (0.58, 0.6, 0.62)])
    claim = judge(tmp_path, watcher, metric="tv_share", of="t/a", at_least=0.5)
    assert claim["verdict"] == "holds"
    assert claim["evidence"] == "t/a 0.6 (3 seeds, from 0.58 to 0.62); claimed at least 0.5"


@pytest.mark.parametrize(
    ("claim", "reason"),
    [({"of": "t/b"}, "t/b was not run"), ({"of": "t/a", "metric": "rooms"}, "t/a has no rooms")],
)
def test_a_claim_without_data_is_undecided_and_says_why(tmp_path, claim, reason):
    found = judge(tmp_path, cell("t", "a", [1]), at_most=5, **claim)
    assert found[["verdict", "evidence"]].tolist() == ["undecided", reason]


@pytest.mark.parametrize(("task", "verdict"), [("t", "undecided"), ("u", "holds")])
def test_two_tasks_may_be_compared_but_not_one_task_under_two_budgets(tmp_path, task, verdict):
    cells = cell("t", "a", [1] * 3, steps=5000), cell(task, "b", [0] * 3)
    assert judge(tmp_path, *cells, higher="t/a", lower=f"{task}/b")["verdict"] == verdict


@pytest.mark.parametrize(
    ("under", "verdict"),
    [
        ([7.9, 8, 8.1], "holds"),
        ([9.8, 9.9, 10], "undecided"),
        ([19, 20, 21], "contradicted"),
        ([1, -1, 0], "undecided"),
        ([2, -1, 0.5], "undecided"),
    ],
)
def test_a_ratio_allows_for_the_noise_of_both_means(tmp_path, under, verdict):
    cells = cell("t", "a", [7.9, 8, 8.1]), cell("u", "a", under)
    assert judge(tmp_path, *cells, of="t/a", over="u/a", at_least=0.8)["verdict"] == verdict


@pytest.mark.parametrize(
    ("metric", "verdict"), [("score", "undecided"), ("negated_score", "holds")]
)
def test_negative_scores_have_a_ratio_only_as_costs(tmp_path, metric, verdict):
    cells = cell("t", "random", [-109, -110, -111]), cell("t", "bc", [-10, -11, -12])
    claim = judge(tmp_path, *cells, metric=metric, of="t/random", over="t/bc", at_least=2)
    assert claim["verdict"] == verdict
    assert ("negated_score" in claim["evidence"]) == (verdict == "undecided")


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ({"metric": "normalised", "higher": "t/fast", "lower": "t/slow"}, "holds"),
        ({"metric": "normalised", "of": "t/fast", "at_least": 0.8}, "holds"),
        ({"metric": "normalised", "of": "t/slow", "at_least": 0.8}, "contradicted"),
        ({"higher": "t/slow", "lower": "t/fast"}, "holds"),
        ({"of": "t/fast", "at_most": 30}, "holds"),
        ({"of": "t/slow", "at_most": 30}, "contradicted"),
        ({"of": "t/slow", "over": "t/fast", "at_least": 3}, "holds"),
    ],
)
def test_claims_where_a_lower_score_is_better(tmp_path, claim, verdict):
    steps = {"fast": [20, 21, 22], "slow": [90, 91, 92]}
    cells = [cell("t", agent, scores, score_range=(100, 10)) for agent, scores in steps.items()]
    assert judge(tmp_path, *cells, **claim)["verdict"] == verdict
