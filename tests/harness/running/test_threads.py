"""Idle OpenMP threads must not spin for long on the cores of a trial's emulators.

With OMP_DISPLAY_ENV, GNU OpenMP prints the settings that it took as torch loaded it.
"""

import re
import subprocess
import sys

import pytest

import farroom
from farroom.running.threads import openmp_environment

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs GNU OpenMP")


@pytest.fixture(autouse=True)
def _display(monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    monkeypatch.setenv("OMP_DISPLAY_ENV", "VERBOSE")


def spin_counts(output):
    return set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", output))


def test_the_command_line_loads_torch_with_brief_spinning(study):
    command = [sys.executable, "-m", "farroom", "run", "suite.toml", "--dry-run"]
    done = subprocess.run(command, cwd=study.folder, capture_output=True, text=True, check=True)
    assert spin_counts(done.stderr) == {"5000"}


def test_a_script_that_has_loaded_torch_runs_its_sweep_with_brief_spinning(study, capsys):
    farroom.run(study.folder / "suite.toml", out=study.out, seeds=1, device="cpu", report=False)
    assert spin_counts(capsys.readouterr().out) == {"5000"}


def test_what_the_command_line_has_set_is_passed_on_to_a_clusters_nodes(monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    for name, value in (first := openmp_environment()).items():
        monkeypatch.setenv(name, value)
    assert openmp_environment() == first == {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "5000"}
