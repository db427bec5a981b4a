"""Debugging, diagnostics, time estimates and what a run prints."""

import re
import subprocess
import sys
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import farroom
from farroom.measuring import diagnostics
from farroom.planning.plan import make_plan
from farroom.planning.suite_file import Selection, parse_override, read_suite
from farroom.running import estimates
from farroom.running.forecast import Forecast, makespan
from tests.harness import toys
from tests.harness.studies import TOY_SUITE, Study

STOPPER = """
from toys import Drifter

class Stopper(Drifter):
    def iterate(self, env):
        if self.iterations == 2:
            breakpoint()
        return super().iterate(env)
"""


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def test_a_breakpoint_works_with_debug_and_asks_for_it_otherwise(study):
    (study.folder / "stopper.py").write_text(STOPPER)
    words = ["run", "suite.toml", "--agents", "stopper:Stopper", "--device", "cpu", "--debug"]
    typed = "p env.steps * 1000\nc\n"
    command = [sys.executable, "-m", "farroom", *words]
    done = subprocess.run(command, cwd=study.folder, input=typed, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"\(Pdb\) 64000\n.*seed 0: score \d", done.stdout, re.DOTALL)
    assert not (study.folder / "runs").exists()
    assert "needs --debug" in study.run("--agents", "stopper:Stopper", status=1)
    assert "Leave out --ray and --dry-run" in study.run("--debug", "--dry-run", status=2)


def test_debug_in_python_gives_the_trials_result_and_its_exception(study):
    study.run()
    suite = study.folder / "suite.toml"
    sys.modules.pop("toys", None)
    (score,) = farroom.run(suite, first_seed=1, device="cpu", debug=True).trials["score"]
    assert score == study.trials()["walk", "drifter", 1].record.figures.score
    with pytest.raises(ZeroDivisionError):
        farroom.run(suite, set={"agents.drifter.fault": "raise"}, device="cpu", debug=True)
    sys.modules.pop("toys")


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 3000))
def test_thinned_diagnostics_are_the_means_of_their_iterations(count):
    log = diagnostics.DiagnosticLog()
    for iteration in range(1, count + 1):
        log.add(10 * iteration, {"loss": iteration})
    assert len(log.rows) >= min(count, diagnostics.MOST_ROWS // 2)
    ends = [0, *(row["iteration"] for row in log.rows)]
    assert [row["loss"] for row in log.rows] == [(a + 1 + b) / 2 for a, b in pairwise(ends)]
    log.flush()
    assert len(log.rows) < diagnostics.MOST_ROWS
    assert log.rows[-1]["step"] == 10 * count


def test_diagnostics_are_stored_plotted_and_sent_to_tensorboard(study):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    study.run("--seeds", 1, "--steps", 32 * 40, "--set", "tensorboard=true", report=True)
    results = farroom.load(study.out)
    rows, episodes = results.diagnostics, results.episodes.query("phase == 'train'")
    assert rows["step"].tolist() == list(range(32, 32 * 41, 32))
    last = episodes[episodes["step"] > 32 * 38]
    assert rows["training_score"].iloc[-2:].min() <= last["score"].mean()
    assert last["score"].mean() <= rows["training_score"].iloc[-2:].max()
    assert "training_score" in (study.out / "figures/diagnostics-walk.svg").read_text()
    (trial,) = study.trials().values()
    logged = events.EventAccumulator(str(trial.folder / "tensorboard")).Reload()
    assert [event.step for event in logged.Scalars("agent/loss")] == rows["step"].tolist()


def test_wandb_gets_a_run_for_each_trial_grouped_by_task_and_agent(study):
    pytest.importorskip("wandb")
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": study.folder}
    study.run("--set", "wandb=lab", **offline)
    files = sorted(study.folder.glob("wandb/offline-run-*/*.wandb"))
    assert len(files) == 2
    for content in (file.read_bytes() for file in files):
        assert all(text in content for text in (b"lab", b"walk/drifter", b'"lean"', b"success"))
        assert content.count(b"agent/loss") >= 10


def test_a_trials_time_is_extrapolated_from_a_sample_of_it(monkeypatch):
    """On a clock that a step of all copies moves by 1 ms in training and by 2 ms in evaluation."""
    now, step = [0.0], toys.Corridor.step

    def timed(self, action):
        now[0] += 0.002 if self.setup.evaluation else 0.001
        return step(self, action)

    monkeypatch.setattr(toys.Corridor, "step", timed)
    monkeypatch.setattr(estimates, "perf_counter", lambda: now[0])
    task = {"env": "tests.harness.toys:Corridor", "length": 50, "max_steps": 20}
    suite = {"steps": 400_000, "tasks": {"t": task}}
    suite["agents"] = {"a": {"use": "tests.harness.toys:Drifter"}}
    (pair,) = make_plan(read_suite(suite), Selection(), "cpu", 1).pairs
    assert estimates.trial_seconds(pair, 0.2) == pytest.approx(100 + 10 * 0.04, rel=0.01)
    assert now[0] < 0.5


def test_a_dry_run_gives_times_and_says_when_cores_are_capped(study):
    study.write(TOY_SUITE + '[agents.broken]\nuse = "toys:Drifter"\nfault = "raise"')
    output = study.run("--dry-run", "--set", "tasks.walk.cores=4096")
    assert re.search(r"drifter .* \d+\.\d s\n.*broken .* -\n", output)
    assert re.search(r"Time: about .*without 2 trials", output)
    assert "walk asks for 4096 cores, and is capped" in output
    assert not study.out.exists()


def test_the_time_left_follows_the_pace_so_far():
    def job(task, effort):
        record = SimpleNamespace(task=task, agent="a")
        return SimpleNamespace(pair=SimpleNamespace(record=record, effort=effort))

    short, long = job("short", 1), job("long", 3)
    forecast = Forecast([short] * 3 + [long] * 2)
    assert forecast.seconds_left([(short, 0.0, 0.0)]) is None
    assert forecast.seconds_left([(short, 0.5, 10.0)]) == 5 + 2 * 10 + 2 * 30
    forecast.finished(short, 20.0)
    assert forecast.seconds_left([(short, 0.5, 0.0), (long, 0.5, 100.0)]) == 110
    assert makespan([3, 3, 2, 2], [0, 0]) == 5


def test_a_run_of_one_task_ends_with_its_result_and_omits_other_claims(study):
    claim = (
        '[[claims]]\ntext = "{0} is solved"\nmetric = "score"\nof = "{0}/drifter"\nat_least = 1\n'
    )
    other = '[tasks.far]\nenv = "toys:Corridor"\n'
    study.write(TOY_SUITE + other + claim.format("walk") + claim.format("far"))
    output = study.run("--tasks", "walk", report=True)
    assert "walk is solved" in output
    assert "far is solved" not in output
    title, _, row = output.splitlines()[-3:]
    assert (title, row.split()[0]) == ("Task: walk", "drifter")


def test_null_unsets_a_setting_on_the_command_line_and_in_a_file():
    def memory(agent, *changes):
        suite = {"steps": 64, "tasks": {"m": {"env": "maze"}}, "agents": {"ppo-rnd": agent}}
        plan = make_plan(read_suite(suite, map(parse_override, changes)), Selection(), "cpu", 1)
        return plan.pairs[0].resolved.config.bonus_memory

    assert memory({}) > 0
    assert memory({}, "agents.ppo-rnd.bonus_memory=null") is None
    assert memory({"bonus_memory": "null"}) is None
    with pytest.raises(farroom.InputError, match="found null, but it should be an integer"):
        memory({}, "agents.ppo-rnd.copies=null")
