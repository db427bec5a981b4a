"""CSV files of learning curves, and wide tables."""

import pandas as pd
import pytest

import farroom
from farroom.reporting.write import write_report

LONG = """agent,task,seed,step,score
Mine,maze,0,100,1
Mine,maze,0,0,0
Mine,maze,0,50,0.25
My Other,maze,0,0,0.5
My Other,maze,0,100,0.5
"""
WIDE = """Task;Seed;Step;Mine;My Other
maze;0;0;0;0,5
maze;0;50;0,25;
maze;0;100;1;0,5
"""


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        (tmp_path / "maze.csv").write_text(text)
        return farroom.load(tmp_path / "maze.csv")

    return loaded


@pytest.mark.parametrize("text", [LONG, WIDE, WIDE.replace("Task;", "").replace("maze;", "")])
def test_a_curve_gives_its_last_score_and_its_area(load, text):
    results = load(text)
    found = results.trials[["agent", "task", "score", "auc", "steps"]].to_numpy().tolist()
    assert found == [["Mine", "maze", 1, 0.375, 100], ["My Other", "maze", 0.5, 0.5, 100]]
    assert results.curves["step"].tolist() == [0, 50, 100, 0, 100]


def test_a_wide_table_of_final_scores(load):
    trials = load("task,PPO,RND,notes\nmaze,0,0.5,checked\nlevel,,1,\n").trials
    found = trials[["agent", "task", "score"]].to_numpy().tolist()
    assert found == [["PPO", "maze", 0], ["RND", "maze", 0.5], ["RND", "level", 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG + "Mine,maze,0,50,0.3\n", "line 7: duplicate of line 4"),
        (LONG + "Mine,maze,0,,0.3\n", "line 7: step is empty"),
        (LONG + "Mine,maze,0,-5,0.3\n", "line 7: step is -5"),
        ("algo,task,seed,return\nppo,maze,0,1\n", "no column agent, score"),
        ("task,PPO\nmaze,1\nlevel,n/a\nMean,1\n", "line 4: task is 'Mean'"),
        ("task,PPO\nmaze,1\nlevel,n/a\n", "line 3: ppo is 'n/a'"),
        ("task,seed,PPO,ppo\nmaze,0,1,1\n", "two columns are called"),
        ("task,seed,score\nmaze,0,1\n", "no column agent"),
    ],
)
def test_a_wrong_table_gets_its_cause(load, text, message):
    with pytest.raises(farroom.InputError, match=message):
        load(text)


def curves(path, delay):
    """Every seed ends at 1, and was logged at steps of its own."""
    rows = [
        ("mine", "maze", seed, step, float(step > delay + 10 * seed))
        for seed in range(6)
        for step in range(seed, 1000, 37)
    ]
    pd.DataFrame(rows, columns=["agent", "task", "seed", "step", "score"]).to_csv(path, index=False)
    return path


def test_the_gate_sees_slower_learning_in_outside_curves_and_the_report_draws_them(tmp_path):
    quick, slow = curves(tmp_path / "quick.csv", 100), curves(tmp_path / "slow.csv", 600)
    assert [farroom.check(new, quick).exit_code for new in (quick, slow)] == [0, 1]
    write_report([quick], tmp_path / "report")
    assert "mine" in (tmp_path / "report/figures/curves-maze.svg").read_text()
