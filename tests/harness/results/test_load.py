import os
from pathlib import Path

import pytest

from farroom.errors import InputError
from farroom.results.load import load
from farroom.results.records import Claim
from tests.harness.results.synthetic import cell, farroom, write_run, write_scores


def board(*sources, **options):
    return load(*sources, **options).leaderboard().set_index("agent")


@pytest.mark.skipif("FARROOM_TEST_DATA" not in os.environ, reason="FARROOM_TEST_DATA is not set")
def test_diamonds_scores_give_its_published_aggregates():
    data = Path(os.environ["FARROOM_TEST_DATA"])
    row = board(data / "atari100k-diamond.csv", reference=data / "atari100k-reference.csv").iloc[0]
    figures = row[["tasks", "seeds", "mean", "median", "iqm", "optimality_gap"]].tolist()
    assert figures == pytest.approx([26, 5, 1.4590, 0.3734, 0.6408, 0.4802], abs=5e-5)


def test_a_run_gives_trials_curves_and_episodes(tmp_path):
    metrics = [{"tv_share": 0.25}] * 2
    maze = cell("maze", "a", [10, 30], score_range=(10, 50), metrics=metrics)
    results = load(write_run(tmp_path, maze, extras=True))
    trial = results.trials.iloc[1]
    assert trial[["score", "normalised", "auc", "tv_share"]].tolist() == [30, 0.5, 15, 0.25]
    assert trial[["rooms", "gpu_util"]].isna().all()
    assert results.curves.query("seed == 1")["score"].tolist() == [0, 15, 30]
    assert results.episodes.query("seed == 1 and step == 1000")["score"].tolist() == [30]


def test_an_environments_metric_may_have_the_name_of_any_of_our_columns(tmp_path):
    plain = load(write_run(tmp_path / "plain", cell("t", "a", [1, 1])))
    names = [*plain.trials.columns, *plain.tasks().columns]
    run = write_run(tmp_path / "run", cell("t", "a", [1, 1], metrics=[dict.fromkeys(names, 7)] * 2))
    tasks = load(run).tasks()
    assert tasks[plain.tasks().columns].equals(plain.tasks())
    assert (tasks[[f"env_{name}" for name in names]] == 7).all(axis=None)


def test_failed_and_missing_seeds_are_counted_and_only_a_failed_one_scores_nothing(tmp_path):
    run = write_run(tmp_path, cell("t", "a", [1, None, "interrupted", 1]), cell("t", "b", [None]))
    rows = board(run)
    assert rows.loc["a", ["seeds", "failed", "missing", "mean"]].tolist() == [2, 1, 1, 2 / 3]
    assert rows.loc["b", "failed"] == 1
    assert rows.loc["b", ["mean", "rank"]].isna().all()


def test_a_csv_may_have_more_seeds_on_one_task_than_on_another(tmp_path, capsys):
    scores = write_scores(tmp_path / "s.csv", {("a", "x"): range(6), ("a", "y"): range(3)})
    assert board(scores).loc["a", ["seeds", "most_seeds", "missing"]].tolist() == [3, 6, 0]
    assert farroom("report", scores, "--out", tmp_path / "out") == 0
    assert " 3-6 " in capsys.readouterr().out
    assert "missing" not in (tmp_path / "out" / "leaderboard.md").read_text(encoding="utf-8")


def test_the_mean_and_successful_seeds_stand_beside_an_iqm_of_zero(tmp_path):
    row = board(write_scores(tmp_path / "s.csv", {("a", "t"): [400, 0, 0, 0, 0]})).loc["a"]
    assert row[["iqm", "mean", "successful_seeds"]].tolist() == [0, 80, 0.2]


def test_equal_seeds_are_reported_as_such(tmp_path):
    row = board(write_run(tmp_path, cell("t", "a", [0.1] * 3))).loc["a"]
    assert row["note"] == "all seeds scored the same"
    assert 0 < row["mean_low"] < 0.1 < 0.5 < row["mean_high"] < 1


def test_privileged_agents_have_their_own_track(tmp_path):
    helped = cell("t", "dagger", [1] * 3, grants=["expert_queries"])
    rows = board(write_run(tmp_path, cell("t", "rnd", [0.5] * 3), helped))
    assert rows["track"].tolist() == ["exploration", "expert_queries"]
    assert rows["rank"].tolist() == [1, 1]


def test_skipping_the_hard_task_earns_no_rank(tmp_path):
    unfit = cell("hard", "picky", ["planned"] * 3, status="not_applicable", reason="no expert")
    cells = cell("easy", "picky", [0.9] * 3), unfit
    cells += cell("easy", "whole", [1] * 3), cell("hard", "whole", [0] * 3)
    cells += cell("easy", "weak", [0] * 3), cell("hard", "weak", [0] * 3)
    results = load(write_run(tmp_path, *cells))
    rows = results.leaderboard()
    assert rows["agent"].tolist() == ["whole", "weak", "picky"]
    assert rows["rank"].isna().tolist() == [False, False, True]
    assert rows["missing"].tolist() == [0, 0, 0]
    pair = results.improvement().query("agent == 'whole' and over == 'picky'").iloc[0]
    assert pair[["tasks", "probability"]].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("solved", "unsolved", "mean"), [(500, 20, 0.02), (-13, -200, 0), (1, 0, 0)]
)
def test_a_task_without_a_range_counts_for_the_agent_that_solved_it(
    tmp_path, solved, unsolved, mean
):
    cells = [cell("maze", agent, [0] * 5) for agent in "ab"]
    cells += [cell("own", "a", [solved] * 5, score_range=None, success=[1] * 5)]
    cells += [cell("own", "b", [unsolved] * 5, score_range=None, success=[0] * 5)]
    rows = board(write_run(tmp_path, *cells))
    assert rows[["tasks", "rank", "mean", "successful_seeds"]].to_numpy().tolist() == [
        [2, 1, 0.5, 0.5],
        [2, 2, mean, 0],
    ]


def test_successful_seeds_are_not_given_where_a_task_cannot_be_judged(tmp_path):
    cells = cell("maze", "a", [0] * 3), cell("pole", "a", [500] * 3, score_range=None)
    mixed = board(write_run(tmp_path / "run", *cells))
    costs = board(write_scores(tmp_path / "s.csv", {("a", "acrobot"): [-80, -85, -90]}))
    assert mixed["successful_seeds"].isna().all()
    assert costs["successful_seeds"].isna().all()


def test_raw_scores_are_aggregated_where_no_task_has_a_range(tmp_path):
    pole = cell("pole", "a", [500] * 3, score_range=None)
    alone = board(write_run(tmp_path / "alone", pole))
    assert alone.loc["a", ["mean", "scale"]].tolist() == [500, "raw"]
    assert alone.loc["a", ["optimality_gap", "successful_seeds"]].isna().all()


def test_a_reference_that_lacks_a_task_is_refused(tmp_path):
    (tmp_path / "ranges.csv").write_text("task,low,high\npong,0,1\n")
    scores = write_scores(tmp_path / "s.csv", {("a", "Pong"): [1]})
    with pytest.raises(InputError, match=r"no row for task 'Pong'\. Did you mean 'pong'"):
        load(scores, reference=tmp_path / "ranges.csv")


def test_a_reference_that_would_change_nothing_is_refused(tmp_path):
    (tmp_path / "ranges.csv").write_text("task,low,high\nMaze,0,2\n")
    run = write_run(tmp_path / "run", cell("maze", "a", [1]))
    with pytest.raises(InputError, match="no row for task 'maze'"):
        load(run, reference=tmp_path / "ranges.csv")


def test_two_ranges_for_one_task_need_a_reference(tmp_path):
    first = write_run(tmp_path / "first", cell("t", "a", [1]))
    second = write_run(tmp_path / "second", cell("t", "b", [1], score_range=(0, 2)))
    with pytest.raises(InputError, match=r"\(0.0, 1.0\) in .*first, and \(0.0, 2.0\) in .*second"):
        load(first, second)
    (tmp_path / "ranges.csv").write_text("task,low,high\nt,0,4\n")
    assert board(first, second, reference=tmp_path / "ranges.csv")["mean"].tolist() == [0.25] * 2


def test_further_seeds_pool_and_a_shared_trial_counts_once(tmp_path):
    first = write_run(tmp_path / "first", cell("t", "a", [0, 0, None]))
    second = write_run(tmp_path / "second", cell("t", "a", [0, 1, 1], first_seed=1))
    assert board(first, second).loc["a", ["seeds", "failed", "mean"]].tolist() == [4, 0, 0.5]


def test_two_protocols_are_not_pooled(tmp_path):
    short = write_run(tmp_path / "short", cell("t", "a", [0]))
    results = load(short, write_run(tmp_path / "long", cell("t", "a", [1], steps=2000)))
    assert results.trials["task"].tolist() == ["t (short)", "t (long)"]
    assert "steps: 1000 against 2000" in results.notes[0]


@pytest.mark.parametrize(
    ("task", "change"),
    [("t", {"code": "2", "first_seed": 5}), ("u", {"code": "2"}), ("t", {"device": "cuda"})],
)
def test_two_versions_of_an_agent_are_not_pooled(tmp_path, task, change):
    old = write_run(tmp_path / "old", cell("t", "a", [0], code="1"))
    new = write_run(tmp_path / "new", cell(task, "a", [1], **{"code": "1"} | change))
    assert board(old, new)["mean"].to_dict() == {"a (old)": 0, "a (new)": 1}


def test_defaults_that_differ_by_task_leave_an_agent_whole(tmp_path):
    run = write_run(tmp_path, cell("t", "a", [0]), cell("u", "a", [1], agent_id="for pixels"))
    assert board(run)["tasks"].to_dict() == {"a": 2}


def test_outside_scores_share_a_runs_scale_but_not_its_track(tmp_path):
    run = write_run(tmp_path / "run", cell("t", "a", [5], score_range=(0, 10)))
    results = load(run, write_scores(tmp_path / "paper.csv", {("a", "t"): [8]}))
    rows = results.leaderboard()[["track", "agent", "mean"]].to_numpy().tolist()
    assert rows == [["exploration", "a (study)", 0.5], ["outside", "a (paper)", 0.8]]
    assert "matched to the runs by task name alone" in results.notes[0]


def test_the_same_seed_in_two_csvs_is_refused(tmp_path):
    files = [write_scores(tmp_path / name, {("a", "t"): [1]}) for name in ("x.csv", "y.csv")]
    with pytest.raises(InputError, match=r"x\.csv and .*y\.csv both hold agent 'a'"):
        load(*files)


def test_a_seed_that_found_no_reward_counts_as_the_latest(tmp_path):
    often = cell("t", "often", [1, 1, 0], first_reward_step=[10, 30, None])
    once = cell("t", "once", [1, 0, 0], first_reward_step=[10, None, None])
    steps = load(write_run(tmp_path, often, once)).tasks()["first_reward_step"]
    assert steps.fillna(-1).tolist() == [30, -1]


def test_a_name_typed_in_two_ways_is_pointed_out(tmp_path):
    scores = {("ppo", "t"): [1], ("PPO.", "t"): [1], ("ppo2", "t"): [1]}
    (note,) = load(write_scores(tmp_path / "s.csv", scores)).notes
    assert "'ppo' and 'PPO.' look alike" in note


def test_choosing_tasks_ranks_the_agents_that_ran_them(tmp_path):
    cells = cell("easy", "a", [0.5] * 3), cell("hard", "a", [0] * 3), cell("hard", "c", [1] * 3)
    ours = write_run(tmp_path / "ours", *cells)
    mine = write_run(tmp_path / "mine", cell("easy", "b[size=2]", [1] * 3))
    assert board(mine, ours)["rank"].isna().all()
    assert board(mine, ours, tasks="easy")["rank"].to_dict() == {"b[size=2]": 1, "a": 2}
    assert set(board(mine, ours, agents=["b,c"]).index) == {"b[size=2]", "c"}
    with pytest.raises(InputError, match=r"no 'esy'\. Did you mean 'easy'"):
        load(ours, tasks="esy")
    with pytest.raises(InputError, match="None of the chosen agents ran"):
        load(ours, tasks="easy", agents="c")
    assert farroom("report", ours, "--tasks", "easy", "--out", ours) == 2


def test_a_claim_that_one_source_ran_is_not_also_listed_as_not_run(tmp_path):
    claims = [Claim(text="a solves it", metric="score", of="t/a", at_least=0.5)]
    ours = write_run(tmp_path / "ours", cell("t", "a", [1] * 6), claims=claims)
    mine = write_run(tmp_path / "mine", cell("t", "b", [0] * 3), claims=claims)
    assert load(mine, ours).claims()["verdict"].tolist() == ["holds"]
    assert load(mine).claims()["verdict"].tolist() == ["undecided"]
    assert load(mine, ours, agents="b").claims().empty
    assert load(mine, tasks="t").claims()["verdict"].tolist() == ["undecided"]


def test_the_note_on_an_agents_versions_names_what_differs(tmp_path):
    old = write_run(tmp_path / "old", cell("t", "a", [1], agent_settings={"epochs": 2}, code="1"))
    new = write_run(tmp_path / "new", cell("t", "a", [1], agent_settings={"epochs": 4}, code="2"))
    (note,) = load(old, new).notes
    assert "(epochs: 2 against 4; the source of agents.a)" in note


def test_a_run_and_its_own_trials_csv_count_once(tmp_path):
    pair, records = cell("t", "a", [0, 1])
    versioned = [record.model_copy(update={"code": {"a": "version 1"}}) for record in records]
    run = write_run(tmp_path / "run", (pair, versioned))
    load(run).trials.to_csv(table := tmp_path / "trials.csv", index=False)
    for sources in ((run, table), (table, run)):
        assert load(*sources).trials["agent"].tolist() == ["a", "a"]
