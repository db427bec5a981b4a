"""What the docs show and what `farroom new` writes, run as a user would."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import farroom
from farroom.planning.catalogue import suite_path
from farroom.planning.plan import Selection, make_plan
from farroom.planning.suite_file import SuiteSettings, read_suite
from farroom.planning.tasks import HARNESS_KEYS
from tests.harness.studies import TOY_SUITE, Study

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A folder with the files of docs/extending.md in it."""
    page = (DOCS / "extending.md").read_text()
    for text, name in re.findall(r"```\w+\n(# (\S+\.\w+)\n.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield Study(tmp_path)
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_the_documented_agents_climb_the_documented_ladder(study):
    finished = study.command("run", "ladder.toml", "--out", "out", "--no-report", "--device", "cpu")
    assert finished.status == 0, finished.output
    climber, script, ppo, dqn = (trial.record for trial in study.trials().values())
    assert climber.figures.score == script.figures.score == 1
    for record in (ppo, dqn):
        assert record.figures.rooms == 4
        assert 0 < record.curve[-1].diagnostics["bonus_reward"] < 0.5


def test_an_agent_in_the_working_folder_joins_a_built_in_suite_and_can_be_watched(study):
    options = ["--tasks", "maze", "--agents", "random,rarity:PPORarity", "--steps", 2048]
    options += ["--seeds", 1, "--set", 'agents."rarity:PPORarity".bits=8', "--no-report"]
    assert study.command("run", "regression", "--out", "out", *options).status == 2
    options[3] = "ppo-count,rarity:PPORarity"
    finished = study.command("run", "regression", "--out", "out", "--device", "cpu", *options)
    assert finished.status == 0, finished.output
    ours, own = (trial.record for trial in study.trials().values())
    assert (own.agent, own.agent_settings["bits"]) == ("rarity:PPORarity", 8)
    assert own.protocol_id == ours.protocol_id
    options = ["--tasks", "maze", "--agents", "ppo-count", "--steps", 2048, "--seeds", 1]
    assert study.command("run", "regression", "--out", "out", "--no-report", *options).status == 0
    assert [trial.record for trial in study.trials().values()] == [ours, own]
    watched = study.command("watch", "out", "--agent", own.agent, "--video", "own.gif")
    assert watched.status == 0, watched.output
    with (study.folder / "rarity.py").open("a") as file:
        file.write("# A comment.\n")
    assert "not run since" not in study.command("check", "out", "--against", "out").output
    with (study.folder / "rarity.py").open("a") as file:
        file.write("Rarity.saved = ()\n")
    assert "source of rarity changed" in study.command("check", "out", "--against", "out").output


def test_list_shows_a_suites_file_and_an_agents_defaults_on_an_environment(study):
    assert study.command("list", "platformer.toml").output == suite_path("platformer").read_text()
    assert "level_seed = 0" in study.command("list", "platformer").output
    assert "copies = 128" in study.command("list", "ppo").output
    assert "copies = 16" in study.command("list", "ppo", "--env", "maze").output
    assert study.command("list", "ppo", "--env", "mazes").status == 2


def test_the_documented_tests_pass(study):
    found = runpy.run_path(str(study.folder / "test_contract.py"))
    found["test_the_ladder_keeps_the_contract"]()
    found["test_the_agents_keep_the_contract"]()


def test_the_documented_script_runs_without_a_main_guard(study):
    command = [sys.executable, "study.py"]
    script = subprocess.run(command, cwd=study.folder, capture_output=True, text=True, check=True)
    assert script.stdout.count("heights: 4 to run") == 1
    assert script.stdout.endswith("{'rungs-2': 1.0, 'rungs-3': 1.0}\n")


def test_python_callers_get_exceptions_for_bad_input_and_for_failed_trials(study, monkeypatch):
    monkeypatch.chdir(study.folder)
    with pytest.raises(farroom.InputError, match=r"^suite\.toml: .*Did you mean 'lean'"):
        farroom.run("suite.toml", set={"agents.drifter.laen": 1})
    with pytest.raises(farroom.TrialsFailedError):
        farroom.run("suite.toml", seeds=1, set={"agents.drifter.fault": "raise"}, report=False)
    assert list(farroom.load("runs/toy").trials["status"]) == ["failed"]


def test_an_installed_package_adds_names(study):
    site = study.folder / "site-packages"
    (site / "my_lab").mkdir(parents=True)
    (study.folder / "climber.py").rename(site / "my_lab" / "climber.py")
    catalogue = {"agents": {"climber": "my_lab.climber:Climber"}}
    (site / "my_lab" / "__init__.py").write_text(f"CATALOGUE = {catalogue}")
    (about := site / "my_lab-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: my_lab\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[farroom]\nmy_lab = my_lab:CATALOGUE\n")
    study.write(TOY_SUITE + "[agents.climber]\ncopies = 4\n")
    study.run("--agents", "climber", "--seeds", 1, PYTHONPATH=site)
    (trial,) = study.trials().values()
    assert trial.record.status == "done"
    assert "my_lab.climber" in trial.record.sources


def test_the_starter_runs_passes_its_test_and_is_never_overwritten(study, monkeypatch):
    assert study.command("new", "mine").status == 0
    small = ("--seeds", 1, "--steps", 4096, "--set", "tasks.maze.evaluation_marks=1")
    finished = study.command("run", "mine/suite.toml", "--out", "out", "--no-report", *small)
    assert finished.status == 0, finished.output
    assert study.statuses() == ["done"] * 4
    monkeypatch.syspath_prepend(study.folder / "mine")
    found = runpy.run_path(str(study.folder / "mine" / "test_my_agent.py"))
    found["test_the_agent_keeps_the_contract"](found["PPODistance"])

    (study.folder / "mine" / "my_agent.py").write_text("mine")
    (study.folder / "mine" / "suite.toml").unlink()
    assert study.command("new", "mine").status == 2
    assert (study.folder / "mine" / "my_agent.py").read_text() == "mine"
    assert not (study.folder / "mine" / "suite.toml").exists()


def test_the_suite_page_has_a_valid_example_and_every_key(tmp_path):
    page = (DOCS / "suites.md").read_text()
    (tmp_path / "example.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    plan = make_plan(read_suite(tmp_path / "example.toml"), Selection(), "cpu", 1)
    assert len(plan.pairs) == 7
    keys = {*SuiteSettings.model_fields, *HARNESS_KEYS} - {"tasks", "claims"}
    assert [key for key in keys if f"`{key}`" not in page] == []


@pytest.mark.parametrize("words", [["--help"], ["run", "--help"], ["list"], ["run", "nothing"]])
def test_help_lists_and_mistyped_names_load_no_torch(words):
    command = [sys.executable, "-X", "importtime", "-m", "farroom", *words]
    imported = re.findall(
        r"\| +(\S+)$", subprocess.run(command, capture_output=True, text=True).stderr, re.M
    )
    assert "farroom.cli" in imported
    assert "torch" not in imported
