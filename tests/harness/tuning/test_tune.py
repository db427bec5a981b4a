import signal
import tempfile
import tomllib
from pathlib import Path

import pytest

import farroom
from farroom.planning.plan import make_plan
from farroom.planning.suite_file import Selection, read_suite
from tests.harness.studies import Command, Study, until
from tests.trials import AGENTS, agent_named, home

pytest.importorskip("optuna")

SUITE = """
name = "toy"
seeds = 3
steps = 160

[tasks.walk]
env = "toys:Corridor"
length = 8
evaluation_episodes = 64
evaluation_marks = 2

[agents.drifter]
use = "toys:Drifter"
lean = 0.2
search_space = { lean = { low = 0, high = 1 }, copies = [2, 4] }

[agents.other]
use = "toys:Drifter"
search_space = { lean = [0.1, 0.3] }

[agents.random]

[[claims]]
text = "drifter beats other"
metric = "score"
higher = "walk/drifter"
lower = "walk/other"

[[claims]]
text = "drifter beats random"
metric = "score"
higher = "walk/drifter"
lower = "walk/random"
"""
TUNE = ["tune", "suite.toml", "--agents", "drifter,other", "--out", "out", "--device", "cpu"]


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path, SUITE)


def tune(study, *options, status=0):
    finished = study.command(*TUNE, "--seeds", 1, *options)
    assert finished.status == status, finished.output
    assert "Traceback" not in finished.output
    return finished.output


def test_agents_get_equal_budgets_and_the_winners_run_on_held_out_seeds(study):
    tune(study, "--trials", 10)
    trials = farroom.load(study.out).trials
    assert trials["agent"].str.partition("[")[0].value_counts().tolist() == [10, 10]
    assert set(trials["seed"]) == {1000}
    tuned = tomllib.loads((study.out / "tuned.toml").read_text())
    own = trials[trials["agent"].str.startswith("drifter")]
    best = own.loc[(own["score"] + own["auc"]).idxmax()]
    assert own["lean"].iloc[0] == 0.2 < best["lean"] == tuned["agents"]["drifter"]["lean"]
    assert [claim["text"] for claim in tuned["claims"]] == ["drifter beats other"]

    finished = study.command("run", "out/tuned.toml", "--out", "held", "--device", "cpu")
    assert finished.status == 0, finished.output
    results = farroom.load(study.folder / "held")
    assert set(results.trials["seed"]) == {0, 1, 2}
    assert results.claims()["verdict"].tolist() == ["holds"]
    assert "| drifter | 10 | 1000 | 1,600 |" in (study.folder / "held/leaderboard.md").read_text()
    assert "Tuning budgets" in (study.folder / "held/report.html").read_text()
    refused = study.command("run", "out/tuned.toml", "--first-seed", 998, "--out", "held")
    assert (refused.status, "tuned on seeds 1000" in refused.output) == (2, True)


def test_a_killed_search_ends_as_an_unbroken_one_on_other_workers(study, tmp_path):
    tune(study, "--trials", 4)
    markers = Path(tempfile.mkdtemp(dir=study.folder))
    held = Command(study.folder, [*TUNE, "--seeds", 1, "--trials", 10], {"HOLD": markers})
    until(lambda: list(markers.iterdir()))
    held.signal(signal.SIGKILL)
    held.wait()
    assert "trial=3]" not in tune(study, "--trials", 10)
    whole = Study(tmp_path / "whole", SUITE)
    tune(whole, "--trials", 10, "--workers", 1)
    assert whole.results() == study.results()
    assert (whole.out / "tuned.toml").read_text() == (study.out / "tuned.toml").read_text()


def test_tuning_uses_no_seed_or_layout_of_the_suite_and_keeps_a_guests_settings(study):
    study.write(
        """
        first_seed = 998
        steps = 64
        tasks.near = { env = "maze", layout_seed = 2, evaluation_marks = 1 }
        tasks.far = { env = "maze", layout_seed = 1002 }
        agents.ppo = { rollout = 2, width = 8 }
        """
    )
    guest = "farroom_agents.named:PPOCount"
    words = ["tune", "suite.toml", "--agents", guest, "--tasks", "near", "--out", "out"]
    finished = study.command(*words, "--trials", 2, "--seeds", 1, "--device", "cpu")
    assert finished.status == 0, finished.output
    for trial in study.trials().values():
        record = trial.record
        assert (record.seed, record.protocol["env.layout_seed"]) == (2000, 2002)
        assert record.agent_settings["width"] == 8
    (pair,) = make_plan(read_suite(study.out / "tuned.toml"), Selection(), "cpu", 1).pairs
    assert (pair.seeds[0], pair.task.config.layout_seed, pair.resolved.config.width) == (998, 2, 8)


def test_a_candidate_that_crashes_loses(study):
    tune(study, "--trials", 6, "--set", 'agents.other.search_space={fault=["raise"]}')
    assert "fault" not in tomllib.loads((study.out / "tuned.toml").read_text())["agents"]["other"]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("{laen=[1.0]}", "Did you mean 'lean'"),
        ("{lean=0.5}", "a list of choices, or a range"),
        ("{lean={low=1,high=0}}", "should be less than high"),
        ("{lean={low=0,high=1,log=true}}", "log scale needs it above 0"),
        ('{fault=["none", "fire"]}', "search_space.fault"),
        ("{copies={low=1.5,high=4}}", "search_space.copies"),
        ("{}", "no settings to tune"),
    ],
)
def test_a_bad_search_space_is_named_before_anything_runs(study, space, message):
    assert message in tune(study, "--set", f"agents.other.search_space={space}", status=2)
    assert not study.out.exists()


def test_an_edited_tuned_suite_is_never_overwritten(study):
    tune(study, "--trials", 2)
    file = study.out / "tuned.toml"
    file.write_text(edited := file.read_text().replace("seeds = 3", "seeds = 9"))
    assert "tuned.toml" in tune(study, "--trials", 3, status=2)
    assert file.read_text() == edited


@pytest.mark.parametrize("name", [name for name in AGENTS if name != "random"])
def test_every_built_in_agent_has_a_search_space_with_valid_ends(name):
    config, (env, task) = agent_named(name).Config, home(name)
    blueprint = env.blueprint(env.Config(**task))
    assert config.searched()
    for setting, values in config.searched().items():
        for value in (values["low"], values["high"]) if isinstance(values, dict) else values:
            assert getattr(config.resolve({setting: value}, blueprint), setting) == value
