import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from farroom.results import store
from tests.harness.studies import TOY_SUITE, gone, held, until

OFTEN = ("--set", "checkpoint_interval=0")


def interrupted_once(study, *options):
    sweep, _ = study.hold("--seeds", 1, *options)
    sweep.signal(signal.SIGINT)
    assert sweep.wait().status == 130
    return study.trials()["walk", "drifter", 0].folder


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_checkpoints_and_the_next_run_ends_the_same(study, undisturbed, number):
    sweep, processes = study.hold("--workers", 1)
    sweep.signal(number)
    assert sweep.wait().status == 130
    until(lambda: all(map(gone, processes)))
    assert study.statuses() == ["interrupted", "interrupted"]
    assert not list(study.out.rglob(store.POLICY))

    assert "2 to run (1 from checkpoints)" in study.run()
    assert study.results() == undisturbed
    resumed, fresh = study.trials().values()
    assert (resumed.record.provenance.resumes, fresh.record.provenance.resumes) == (1, 0)
    assert "resumed at step 96" in (resumed.folder / store.LOG).read_text()
    assert not list(study.out.rglob("*.unfinished"))


def test_a_sigterm_that_reaches_the_trial_first_is_no_failure(study):
    sweep, (trial, _) = study.hold("--seeds", 1)
    trial.terminate()
    assert sweep.wait().status == 130
    assert (study.trials()["walk", "drifter", 0].folder / store.CHECKPOINT).exists()


def test_nothing_outlives_a_sweep_that_is_killed(study, undisturbed):
    sweep, _ = study.hold("--workers", 2, *OFTEN, trials=2)
    descendants = psutil.Process(sweep.process.pid).children(recursive=True)
    assert len(descendants) >= 4
    sweep.signal(signal.SIGKILL)
    sweep.wait()
    until(lambda: all(map(gone, descendants)))
    assert "2 from checkpoints" in study.run()
    assert study.results() == undisturbed


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_when_a_script_is_stopped_its_sweep_checkpoints_and_ends(study, monkeypatch, number):
    markers = study.folder / "markers"
    markers.mkdir()
    monkeypatch.setenv("HOLD", str(markers))
    # A test runner that was started in the background passes on an ignored SIGINT.
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    code += (
        "import farroom; farroom.run('suite.toml', out='out', seeds=1, device='cpu', report=False)"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=study.folder) as script:
        until(lambda: held(markers))
        descendants = psutil.Process(script.pid).children(recursive=True)
        script.send_signal(number)
    assert script.returncode == -number
    until(lambda: all(map(gone, descendants)))
    (trial,) = study.trials().values()
    assert trial.record.status == "interrupted"
    assert (trial.folder / store.CHECKPOINT).exists()


def test_a_second_sweep_on_the_folder_is_refused(study):
    sweep, processes = study.hold("--seeds", 1)
    assert "another sweep is running" in study.run(status=2)
    assert not any(map(gone, processes))
    assert len(study.trials()) == 1
    sweep.signal(signal.SIGINT)
    assert sweep.wait().status == 130


def test_a_failing_trial_is_marked_with_its_log_and_the_others_finish(study):
    causes = {
        "raise": "ZeroDivisionError: no luck",
        "nan": "the agent's loss is nan",
        "quiet-nan": "state.lean holds NaN",
        "killed": "runs out of memory",
        "exit": "SystemExit",
    }
    study.write(TOY_SUITE + f"fault = {[*causes, 'none']}")
    output = study.run("--seeds", 1, status=1)
    trials = {t.record.agent_settings["fault"]: t for t in study.trials().values()}
    assert trials.pop("none").record.status == "done"
    for fault, trial in trials.items():
        assert (trial.record.status, trial.record.figures.score) == ("failed", None)
        assert causes[fault] in trial.record.reason
        assert causes[fault] in output
        assert causes[fault] in (trial.folder / store.LOG).read_text()
    assert "about to divide" in (trials["raise"].folder / store.LOG).read_text()
    assert "5 to run on cpu, 1 reused" in study.run("--seeds", 1, status=1)


def test_a_hung_trial_is_killed_and_its_log_says_where(study):
    study.run(
        "--seeds", 1, "--set", "agents.drifter.fault=hang", "--set", "hang_timeout=3", status=1
    )
    (trial,) = study.trials().values()
    assert trial.record.reason.startswith("hung")
    assert "_misbehave" in (trial.folder / store.LOG).read_text()


def test_a_killed_trials_children_go_too_and_it_resumes_next_time(study, undisturbed):
    sweep, (trial, child) = study.hold("--seeds", 1, *OFTEN)
    trial.kill()
    assert sweep.wait().status == 1
    until(lambda: gone(child))
    assert study.statuses() == ["failed"]
    study.run()
    assert study.results() == undisturbed


def test_a_flipped_bit_in_a_checkpoint_is_named_and_never_trained_on(study, undisturbed):
    checkpoint = interrupted_once(study) / store.CHECKPOINT
    content = bytearray(checkpoint.read_bytes())
    content[content.index(b"iterations") + 1] ^= 1
    checkpoint.write_bytes(content)
    assert "checkpoint.pt is damaged" in study.run()
    assert study.results() == undisturbed


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_stops_the_sweep_and_harms_nothing(study, undisturbed):
    study.run("--first-seed", 1, "--seeds", 1)
    work = interrupted_once(study)
    checkpoint = (work / store.CHECKPOINT).read_bytes()
    (work / f"{store.CHECKPOINT}.draft").symlink_to("/dev/full")
    assert "No space left on device" in study.run(*OFTEN, status=1)
    assert study.statuses() == ["interrupted", "done"]
    assert (work / store.CHECKPOINT).read_bytes() == checkpoint
    study.run()
    assert study.results() == undisturbed


def test_episodes_that_cannot_be_restored_are_recorded_as_restarted(study):
    option = ("--set", "tasks.walk.restorable=false")
    interrupted_once(study, *option)
    study.run(*option)
    restarted = [t.record.provenance.episodes_restarted for t in study.trials().values()]
    assert restarted == [True, False]
