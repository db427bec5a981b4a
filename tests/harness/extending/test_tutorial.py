"""The tutorial's files and commands, on a small budget."""

import re
import runpy
from pathlib import Path

import pytest

import farroom
from tests.harness.studies import Study

PAGE = Path(__file__).parents[3] / "docs" / "tutorial.md"


def test_the_tutorial_runs_from_its_first_file_to_a_loaded_policy(tmp_path, monkeypatch):
    pytest.importorskip("optuna")
    page = (
        PAGE.read_text().replace("102_400", "4096\nseeds = 1").replace("--trials 16", "--trials 2")
    )
    study = Study(tmp_path)
    for text, name in re.findall(r"```\w+\n(# (\S+\.\w+)\n.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text)
    for command in re.findall(r"^\$ farroom (.*)", page, re.MULTILINE):
        finished = study.command(*command.split(), CUDA_VISIBLE_DEVICES="")
        assert finished.status == 0, finished.output
    results = farroom.load(tmp_path / "held-out")
    assert [entry.record.tuning.trials for entry in results.entries] == [2, 2]
    first, last = results.diagnostics["ensemble_loss"].dropna().iloc[[0, -1]]
    assert last < first
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path("play.py")["done"]
