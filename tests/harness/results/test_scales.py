"""Bounds, failed seeds and lower-is-better scores, in every table and plot of a report."""

import numpy as np
import pandas as pd
import pytest

from farroom.errors import InputError
from farroom.planning.suite_file import read_suite
from farroom.planning.tasks import resolve_task
from farroom.reporting import plots
from farroom.reporting.series import find_series
from farroom.reporting.tables import Tables
from farroom.results.load import load
from farroom.results.summaries import tracks
from tests.harness.results.synthetic import cell, write_run, write_scores

AGGREGATES = ["mean", "median", "iqm"]
STEPS = {"fast": [20, 21, 22], "slow": [90, 91, 92]}


def csv(path, scores, **columns):
    """From {(agent, task): one score per seed}. A score of None is a failed seed."""
    frame = pd.read_csv(write_scores(path, scores))
    status = np.where(frame["score"].isna(), "failed", "done")
    frame.assign(status=status, **columns).to_csv(path, index=False)
    return path


def limits(frame, names):
    return frame[[f"{name}_{end}" for name in names for end in ("low", "high")]].to_numpy(float)


@pytest.mark.parametrize("columns", [{}, {"score_low": 0, "score_high": 1}])
def test_no_interval_of_a_share_leaves_0_to_1(tmp_path, columns):
    rng = np.random.default_rng(0)
    kinds = [lambda n: rng.integers(2, size=n), lambda n: rng.beta(0.3, 0.3, n), rng.random]
    scores = {
        (f"a{agent}", f"t{task}"): kinds[rng.integers(3)](rng.integers(3, 7))
        for agent in range(12)
        for task in range(1 + agent % 4)
    }
    results = load(csv(tmp_path / "s.csv", scores, **columns))
    names = [*AGGREGATES, "successful_seeds", *["optimality_gap"] * bool(columns)]
    pairs = results.improvement()[["low", "high"]].to_numpy()
    for found in (limits(results.leaderboard(), names), limits(results.tasks(), ["score"]), pairs):
        assert ((found >= 0) & (found <= 1)).all()


def test_a_score_may_pass_its_range_but_not_its_bounds(tmp_path):
    scores = [3000, 4700, 1500]
    atari = cell("atari", "a", scores, score_range=(0, 4753))
    capped = cell("capped", "b", scores, score_range=(0, 4753), score_bounds=(-100, 5000))
    results = load(write_run(tmp_path / "run", atari, capped))
    found = limits(results.tasks(), ["score"])
    assert found.ravel() == pytest.approx([0, 7043.9, -100, 5000], abs=0.1)
    assert results.leaderboard()["mean_high"].tolist() == pytest.approx(found[:, 1] / 4753)
    Tables.of(results).write(tmp_path / "out")
    assert limits(load(tmp_path / "out" / "trials.csv").tasks(), ["score"]) == pytest.approx(found)


def test_a_game_on_which_nobody_scored_is_not_taken_for_a_share(tmp_path):
    run = write_run(tmp_path, cell("atari", "a", [0] * 5, score_range=(0, 400), success=[0] * 5))
    assert load(run).tasks()["score_high"][0] == pytest.approx(400 * (1 - 0.025 ** (1 / 5)))


@pytest.mark.parametrize(
    ("columns", "told"),
    [
        ({"score_low": 1}, "only one of score_low and score_high"),
        ({"score_low": 1, "score_high": 1}, "score_low and score_high are both 1"),
        ({"max_possible_score": 1}, "score is 2, but max_possible_score is 1"),
        ({"min_possible_score": 3}, "score is 2, but min_possible_score is 3"),
    ],
)
def test_a_range_or_bound_that_cannot_be_right_is_refused(tmp_path, columns, told):
    with pytest.raises(InputError, match=f"line 2: {told}"):
        load(csv(tmp_path / "s.csv", {("a", "t"): [2]}, **columns))


@pytest.mark.parametrize(
    ("lucky", "steady", "columns"),
    [
        (1, 0.9, {}),
        (1, 0.9, {"score_low": 0, "score_high": 1}),
        (500, 450, {}),
        (-10, -20, {}),
        (-10, -200, {"score_low": -100, "score_high": 0}),
        (12, 20, {"score_low": 100, "score_high": 10}),
        (12, 150, {"score_low": 100, "score_high": 10}),
    ],
)
def test_an_agent_whose_seeds_mostly_failed_is_behind_a_steady_one(
    tmp_path, lucky, steady, columns
):
    scores = {("a", "t"): [lucky] * 3 + [None] * 7}
    scores["b", "t"] = steady * np.linspace(1, 1.03, 10)
    results = load(csv(tmp_path / "s.csv", scores, **columns))
    board = results.leaderboard().set_index("agent")
    assert list(board.index) == ["b", "a"]
    assert board.loc["b", "rank"] == 1
    assert (board.loc["a", AGGREGATES] < board.loc["b", AGGREGATES]).all()
    assert not board.loc["a", "successful_seeds"] > 0.3
    assert results.improvement()["probability"].tolist() == pytest.approx([0.3, 0.7])


@pytest.mark.parametrize("written", ["", "NaN", "-inf", "0.9"])
def test_a_failed_seeds_score_is_ignored_however_it_is_written(tmp_path, written):
    rows = f"agent,task,seed,score,status\na,t,0,1,done\na,t,1,{written},Failed\n"
    (tmp_path / "s.csv").write_text(rows)
    assert load(tmp_path / "s.csv").leaderboard()["mean"].tolist() == [0.5]


def test_failing_a_seed_never_improves_a_figure(tmp_path):
    rng = np.random.default_rng(0)
    scores = {("whole", task): list(rng.random(5)) for task in "xyz"}
    for agent in range(10):
        for task in "xyz":
            scores[f"a{agent}", task] = [
                None if rng.random() < 0.3 else score for score in scores["whole", task]
            ]
    board = load(csv(tmp_path / "s.csv", scores)).leaderboard().set_index("agent")
    names = [*AGGREGATES, "successful_seeds"]
    assert (board[names] <= board.loc["whole", names]).all(axis=None)


def test_failing_every_seed_of_the_hard_task_does_not_drop_that_task(tmp_path):
    scores = {("a", "easy"): [1] * 5, ("a", "hard"): [None] * 5}
    scores |= {("b", "easy"): [1] * 5, ("b", "hard"): [0.5] * 5}
    results = load(csv(tmp_path / "s.csv", scores))
    rows = results.leaderboard()[["agent", "rank", "mean", "successful_seeds"]]
    assert rows.to_numpy().tolist() == [["b", 1, 0.75, 1], ["a", 2, 0.5, 0.5]]
    assert results.tasks().query("failed == 5")["score"].isna().all()


def test_a_failed_seed_counts_in_the_task_table_and_in_the_plots(tmp_path):
    measured = {"success": [1] * 4, "rooms": [8] * 4, "first_reward_step": [5] * 4}
    cells = [cell("t", f"a[size={n}]", [1, None, None, None], **measured) for n in (1, 2, 3)]
    results = load(write_run(tmp_path, *cells))
    row = results.tasks().iloc[0]
    names = ["score", "normalised", "success", "rooms", "auc", "successful_seeds"]
    assert row[names].tolist() == [0.25, 0.25, 0.25, 2, 0.125, 1]
    assert np.isnan(row["first_reward_step"])
    assert next(tracks(results.trials)).scores["a[size=1]"]["t"].tolist() == [1, 0, 0, 0]

    score, rooms = plots.curves("t", results.curves, ["score", "rooms"]).panels
    assert score.lines[0].y == [0, 0.125, 0.25]
    assert rooms.lines[0].y == [2, 2, 2]
    for panel in plots.series(next(find_series(Tables.of(results)))).panels:
        assert panel.lines[0].y == [0.25] * 3


@pytest.mark.parametrize("origin", ["csv", "reference", "run"])
def test_a_range_whose_high_score_is_the_smaller_makes_lower_better(tmp_path, origin):
    scores = {(agent, "t"): steps for agent, steps in reversed(STEPS.items())}
    if origin == "csv":
        results = load(csv(tmp_path / "s.csv", scores, score_low=80, score_high=10))
    elif origin == "reference":
        (tmp_path / "ranges.csv").write_text("task,low,high\nt,80,10\n")
        results = load(csv(tmp_path / "s.csv", scores), reference=tmp_path / "ranges.csv")
    else:
        cells = [cell("t", agent, x, score_range=(80, 10)) for (agent, _), x in scores.items()]
        results = load(write_run(tmp_path / "run", *cells))
    board = results.leaderboard()
    rows = board[["agent", "rank", "successful_seeds"]].to_numpy().tolist()
    assert rows == [["fast", 1, 1], ["slow", 2, 0]]
    assert board["mean"].tolist() == pytest.approx([59 / 70, -11 / 70])
    assert results.improvement().set_index("agent")["probability"].to_dict() == {
        "fast": 1,
        "slow": 0,
    }
    fast = results.tasks().set_index("agent").loc["fast", ["score_low", "score", "score_high"]]
    assert fast.tolist() == pytest.approx([18.516, 21, 23.484], abs=1e-3)
    Tables.of(results).write(tmp_path / "out")
    table = (tmp_path / "out" / "leaderboard.md").read_text(encoding="utf-8").partition("Task: t")
    assert table[2].index("fast") < table[2].index("slow")


def test_a_suite_reverses_a_range_only_by_giving_both_ends(tmp_path):
    path = tmp_path / "suite.toml"
    tasks = '[tasks.both]\nenv = "cue"\nlow = 1\nhigh = 0\n[tasks.one]\nenv = "cue"\nlow = 2\n'
    path.write_text(f"steps = 10\n{tasks}[agents.random]\n")
    suite = read_suite(str(path), [])
    assert resolve_task(suite, "both").score_range == (1, 0)
    with pytest.raises(InputError, match=r"tasks\.one\.low: .* give both"):
        resolve_task(suite, "one")
