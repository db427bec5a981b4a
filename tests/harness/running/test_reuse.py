import csv
import io
import json
import shutil
import signal
import sys

import pytest
import torch

import farroom
from farroom.results import store
from tests.harness.studies import TOY_SUITE, Study, until

OTHER_AGENT = '[agents.other]\nuse = "other:Other"\n'


def add_other_agent(study):
    (study.folder / "other.py").write_text("from toys import Drifter\nclass Other(Drifter): ...\n")
    study.write(TOY_SUITE + OTHER_AGENT)


def test_results_are_the_same_whatever_the_workers(tmp_path):
    suite = """
        seeds = 2
        steps = 2048
        tasks.maze = { env = "maze", max_steps = 60, evaluation_episodes = 2, evaluation_marks = 2 }
        agents.ppo-rnd = { copies = 16, width = 16 }
        agents.dqn-count = { copies = 16, width = 16, warm_up = 256 }
    """
    alone, together = Study(tmp_path / "a", suite), Study(tmp_path / "b", suite)
    alone.run("--workers", 1)
    together.run("--workers", 3)
    results = alone.results()
    assert results == together.results()
    assert results["maze", "ppo-rnd", 0]["policy"] != results["maze", "ppo-rnd", 1]["policy"]
    for study, most in ((alone, 1), (together, 3)):
        sharing = [trial.record.provenance.trials_on_machine for trial in study.trials().values()]
        assert max(sharing) == most


def test_a_seed_gives_the_same_result_whichever_others_run(study, undisturbed):
    study.run("--first-seed", 1, "--seeds", 1)
    assert study.results() == {("walk", "drifter", 1): undisturbed["walk", "drifter", 1]}


def test_only_new_seeds_and_agents_run_and_the_others_stay(study):
    study.run()
    first = {key: trial.record for key, trial in study.trials().items()}
    assert "1 to run on cpu, 2 reused" in study.run("--seeds", 3)
    add_other_agent(study)
    assert "2 to run on cpu, 0 reused" in study.run("--agents", "other")
    assert study.statuses() == ["done"] * 5
    assert "different seeds: 0-2 for drifter; 0-1 for other" in farroom.load(study.out).notes[0]
    assert all(study.trials()[key].record == record for key, record in first.items())


def test_an_earlier_runs_seeds_are_in_the_figures_only_on_request(study):
    study.run("--first-seed", 1000, "--seeds", 3)
    assert "Seeds 1000-1002 of earlier runs stay in the folder" in study.run("--first-seed", 20)

    def seeds(choice=None):
        return sorted(farroom.load(study.out, seeds=choice).trials["seed"])

    assert seeds() == [20, 21]
    assert seeds("all") == [20, 21, 1000, 1001, 1002]
    assert seeds("21,1000-1001") == seeds([21, 1000, 1001]) == [21, 1000, 1001]
    with pytest.raises(farroom.InputError, match=r"no seed 22\. They have 20-21,1000-1002"):
        seeds("20-22")
    assert study.command("report", "out", "--out", "tuning", "--seeds", "1000-1002").status == 0
    rows = csv.DictReader((study.folder / "tuning" / "trials.csv").read_text().splitlines())
    assert [row["seed"] for row in rows] == ["1000", "1001", "1002"]


def test_a_changed_setting_reruns_says_why_and_keeps_the_old_results(study):
    study.run("--seeds", 3)
    old = study.trials()["walk", "drifter", 2]
    output = study.run("--set", "agents.drifter.lean=0.9")
    assert "lean went from 0.5 to 0.9" in output
    assert [t.record.agent_settings["lean"] for t in study.trials().values()] == [0.9, 0.9]
    assert (old.folder / store.RECORD).exists()
    assert "0 to run on cpu, 3 reused" in study.run("--seeds", 3)


def test_every_form_of_a_report_says_which_settings_are_not_the_defaults(study):
    assert "differ from the defaults" not in study.run(report=True)
    printed = study.run("--set", "agents.drifter.lean=0.9", report=True)
    files = [study.out / name for name in ("report.html", "leaderboard.md", "leaderboard.tex")]
    for text in (printed, *(file.read_text().replace("\\", "") for file in files)):
        assert "lean = 0.9 (default 0.5)" in text


def test_a_changed_file_reruns_only_the_trials_that_used_it(study):
    add_other_agent(study)
    study.run()
    with (study.folder / "other.py").open("a") as file:
        file.write("Other.sees_reward = False\n")
    assert "walk/other was not chosen, and keeps earlier results" in study.run(
        "--agents", "drifter"
    )
    output = study.run()
    assert "2 to run on cpu, 2 reused" in output
    assert "walk/other runs again" in output
    assert "the source of other changed" in output


def test_results_of_earlier_code_are_not_passed_off_as_the_present_codes(study):
    add_other_agent(study)
    study.run()
    baseline = shutil.copytree(study.out, study.folder / "baseline")
    with (study.folder / "other.py").open("a") as file:
        file.write("Other.sees_reward = False\n")
    study.run("--agents", "drifter")
    stale = "run since the source of other changed"
    assert farroom.load(study.out).notes == [f"walk/other has not been {stale}."]
    finding = farroom.check(study.out, baseline).findings[1]
    assert (finding.outcome, finding.detail) == ("undecided", f"not {stale}")
    study.run()
    assert not farroom.load(study.out).notes


def test_a_new_normalisation_reaches_the_report_without_a_rerun(study):
    study.run()
    assert "0 to run" in study.run("--set", "tasks.walk.low=0", "--set", "tasks.walk.high=50")
    assert {trial.record.score_range for trial in study.trials().values()} == {(0, 50)}


def test_results_under_an_earlier_protocol_keep_their_own_normalisation(study):
    add_other_agent(study)
    study.run("--seeds", 1, "--set", "tasks.walk.low=0", "--set", "tasks.walk.high=50")
    changes = (f"--set=tasks.walk.{change}" for change in ("length=2", "low=0", "high=9"))
    study.run("--seeds", 1, "--agents", "other", *changes)
    assert [trial.record.score_range for trial in study.trials().values()] == [(0, 50), (0, 9)]


def test_a_dry_run_lists_the_plan_and_writes_nothing(study):
    study.run("--dry-run")
    assert not study.out.exists()
    study.run()
    manifest = (study.out / store.MANIFEST).read_bytes()
    row = study.run("--dry-run", "--seeds", 5).splitlines()[1]
    assert row.split()[:-2] == [
        "walk",
        "drifter",
        "cpu",
        "320",
        "1",
        "0.4",
        "GB",
        "0-1",
        "-",
        "2-4",
    ]
    assert (study.out / store.MANIFEST).read_bytes() == manifest


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--set", "agents.drifter.gigabytes=1000000"], "needs about 1,000,000.4 GB of memory"),
        (["--seeds", 100_001], "more than 100,000 trials"),
        (
            ["--set", "agents.drifter.laen=1"],
            "laen (from --set): unknown key. Did you mean 'lean'?",
        ),
        (["--seeds", 0], "--seeds: found 0"),
        (["--device", "gpu"], "Valid: auto, cpu, cuda"),
        pytest.param(
            ["--device", "cuda"],
            "finds no GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_bad_input_exits_2_before_anything_is_written(study, options, words):
    assert words in study.run(*options, status=2)
    assert not study.out.exists()


def test_another_suites_folder_is_refused(study):
    study.run()
    assert "holds the suite 'toy'" in study.run("--set", "name=another", status=2)
    assert study.statuses() == ["done", "done"]


def test_a_run_does_not_take_over_an_exported_baseline(study):
    study.run("--seeds", 1, "--out", "earlier")
    assert study.command("export", "earlier", "--out", "out").status == 0
    assert "would overwrite trials.csv" in study.run(status=2)
    assert not (study.out / store.MANIFEST).exists()


def test_odd_names_stay_text_and_stay_inside_the_folder(study):
    names = ["../../up", "[bold]A/b", "[bold]a/B", "é" * 300]
    tables = "".join(f'[agents."{name}"]\nuse = "toys:Drifter"\n' for name in names)
    study.write(TOY_SUITE + tables)
    assert "walk/[bold]A/b seed 0" in study.run("--seeds", 1)
    trials = study.trials()
    assert [agent for _, agent, _ in trials] == ["drifter", *names]
    folders = [trial.folder.resolve() for trial in trials.values()]
    assert {folder.parents[2] for folder in folders} == {study.out.resolve() / "trials" / "walk"}
    assert len({str(folder.parents[1]).lower() for folder in folders}) == 5


def test_a_script_whose_terminal_is_not_utf_8_runs_any_name(study, monkeypatch):
    study.write(TOY_SUITE.replace("agents.drifter", 'agents."\u03b5"'))
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="latin-1")
    monkeypatch.setattr(sys, "stdout", terminal)
    farroom.run(study.folder / "suite.toml", out=study.out, seeds=1, device="cpu", report=False)
    assert rb"walk/\u03b5 seed 0: score" in terminal.buffer.getvalue()


@pytest.mark.parametrize("name", [store.RECORD, store.EPISODES, store.CHECKSUMS])
def test_a_damaged_trial_is_named_kept_and_run_again(study, undisturbed, name):
    study.run()
    path = study.trials()["walk", "drifter", 1].folder / name
    path.write_bytes(path.read_bytes()[:20])
    output = study.run()
    assert f"{path.relative_to(study.folder)} is damaged" in output
    assert "1 to run on cpu, 1 reused" in output
    assert study.results() == undisturbed
    assert (path.parent.with_name("seed-1.damaged-1") / name).stat().st_size == 20


def test_a_damaged_manifest_is_rebuilt_without_a_rerun(study):
    study.run()
    (study.out / store.MANIFEST).write_text("{")
    assert "0 to run on cpu, 1 reused" in study.run("--seeds", 1)
    assert "0 to run on cpu, 2 reused" in study.run()


def test_a_folder_in_a_newer_format_is_left_alone(study):
    study.out.mkdir()
    (study.out / store.MANIFEST).write_text(json.dumps({"format": 99}))
    assert "written in format 99" in study.run(status=2)
    assert json.loads((study.out / store.MANIFEST).read_text()) == {"format": 99}


def test_a_moved_folder_is_reused(study, tmp_path_factory):
    study.run()
    moved = Study(tmp_path_factory.mktemp("moved"))
    shutil.copytree(study.out, moved.out)
    assert "0 to run on cpu, 2 reused" in moved.run()


def test_a_run_ends_with_a_leaderboard_and_shows_an_impossible_pair_as_that(study):
    study.write(TOY_SUITE + '[agents.pupil]\nuse = "toys:Pupil"\n')
    output = study.run("--set", "tasks.walk.demonstrations=0", report=True)
    assert "walk/pupil is not applicable: needs demonstrations, which the task withholds" in output
    assert "Track: exploration" in output
    assert (study.out / "report.html").exists()
    rows = csv.DictReader((study.out / "trials.csv").read_text().splitlines())
    pupil = [(row["status"], row["score"]) for row in rows if row["agent"] == "pupil"]
    assert pupil == [("not_applicable", "")] * 2


def test_a_terminal_gets_live_bars_and_a_log_gets_none(study):
    sweep, _ = study.hold("--seeds", 1, FORCE_COLOR=1, TERM="xterm")
    until(lambda: "96 / 320" in sweep.output)
    sweep.signal(signal.SIGINT)
    sweep.wait()
    assert "\x1b" not in study.run()


def test_tensorboard_gets_the_curve(study):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    study.run("--seeds", 1, "--set", "tensorboard=true")
    (trial,) = study.trials().values()
    scalars = events.EventAccumulator(str(trial.folder / store.TENSORBOARD)).Reload()
    expected = [(point.step, point.score) for point in trial.record.curve]
    assert [(event.step, event.value) for event in scalars.Scalars("score")] == expected
    assert len(expected) == 4
