import pytest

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
    ("bound", "verdict"),
    [
        ({"at_least": 0.7}, "holds"),
        ({"at_least": 0.71}, "contradicted"),
        ({"at_most": 0.7}, "holds"),
        ({"at_most": 0}, "contradicted"),
    ],
)
def test_a_bound_is_compared_with_the_mean(tmp_path, bound, verdict):
    assert judge(tmp_path, cell("t", "a", [0.7] * 3), of="t/a", **bound)["verdict"] == verdict


def test_an_environments_own_metric_can_be_claimed(tmp_path):
    watcher = cell("t", "a", [0, 0], metrics=[{"tv_share": 0.4}, {"tv_share": 0.8}])
    claim = judge(tmp_path, watcher, metric="tv_share", of="t/a", at_least=0.5)
    assert claim["verdict"] == "holds"
    assert claim["evidence"] == "t/a 0.6 (2 seeds, from 0.4 to 0.8); claimed at least 0.5"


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
    ("under", "verdict"), [([10, 10], "holds"), ([10, 11], "contradicted"), ([1, -1], "undecided")]
)
def test_a_ratio_is_of_the_two_means(tmp_path, under, verdict):
    cells = cell("t", "a", [7, 9]), cell("u", "a", under)
    assert judge(tmp_path, *cells, of="t/a", over="u/a", at_least=0.8)["verdict"] == verdict
