"""The gate never vouches for code that its trials did not run."""

import shutil
from xml.etree import ElementTree

import pytest

import farroom
from tests.harness.studies import Study

SUITE = """
name = "lab"
seeds = 4
steps = 64
[tasks.cue]
env = "cue"
low = 0
high = 1
evaluation_marks = 1
[agents.random]
"""
AGENTS = '''
from farroom_agents.random_agent import RandomAgent
from weights import WEIGHT

class A(RandomAgent):
    """Plays at rnadom."""
    weight = WEIGHT

class B(A):
    pass
'''
REWORDED = '''
"""Two agents."""
from weights import (
    WEIGHT,
)
from farroom_agents.random_agent import RandomAgent
# The first of them.
class A(RandomAgent):
    """Plays at random."""

    weight = (WEIGHT)
class B(A):
    """Also."""
'''


class Lab(Study):
    """A run of two agents and its export, with the code beside the suite or on PYTHONPATH."""

    def __init__(self, folder, place):
        super().__init__(folder, SUITE)
        self.code = folder / place
        self.code.mkdir(exist_ok=True)
        self.path = {} if place == "." else {"PYTHONPATH": self.code}
        self.edit("mylab.py", AGENTS)
        self.edit("weights.py", "WEIGHT = 1")
        self.run("--agents", "mylab:A,mylab:B", **self.path)
        assert self.command("export", "out", "--out", "base").status == 0

    def edit(self, name, text):
        (self.code / name).write_text(text)

    def check(self, *options, new="out", **environment):
        return self.command("check", new, "--against", "base", "--only-shared", *options,
                            **environment)  # fmt: skip


@pytest.fixture(params=[".", "lib"])
def lab(request, tmp_path):
    return Lab(tmp_path / "lab", request.param)


def test_an_edit_leaves_the_gate_undecided_until_every_pair_has_run_again(lab):
    assert lab.check().status == 0
    lab.edit("weights.py", "WEIGHT = 0")
    finished = lab.check("--junit", "gate.xml")
    assert finished.status == 3
    assert "not run since the source of weights changed" in finished.output
    assert len(ElementTree.parse(lab.folder / "gate.xml").findall("*/testcase/error")) == 2
    assert farroom.check(lab.out, lab.folder / "base").exit_code == 3
    assert lab.check(new="base", **lab.path).status == 3
    assert lab.check("--as-stored").status == 0
    assert lab.command("export", "out", "--out", "base").status == 2

    lab.run("--agents", "mylab:A", **lab.path)
    findings = farroom.check(lab.out, lab.folder / "base").findings
    assert {f.agent: f.outcome for f in findings} == {"mylab:A": "passed", "mylab:B": "undecided"}
    assert any("mylab:B has not been run since" in note for note in farroom.load(lab.out).notes)
    lab.run("--agents", "mylab:B", **lab.path)
    assert lab.check().status == 0


def test_code_that_is_gone_leaves_the_gate_undecided(lab):
    (lab.code / "weights.py").unlink()
    finished = lab.check()
    assert finished.status == 3
    assert "the source of weights went missing" in finished.output


def test_comments_docstrings_and_layout_rerun_nothing_and_split_nothing(lab):
    lab.edit("mylab.py", REWORDED)
    assert lab.check().status == 0
    assert "0 to run" in lab.run("--agents", "mylab:A,mylab:B", **lab.path)
    lab.run("--agents", "mylab:A", "--first-seed", 4, "--seeds", 1, "--out", "more", **lab.path)
    pooled = farroom.load(lab.folder / "base", lab.folder / "more").trials
    assert pooled.groupby("agent").size().to_dict() == {"mylab:A": 5, "mylab:B": 4}


def test_a_moved_study_is_judged_by_its_own_files(tmp_path):
    lab = Lab(tmp_path / "lab", ".")
    moved = shutil.copytree(lab.folder, tmp_path / "moved")
    lab.edit("weights.py", "WEIGHT = 0")
    assert farroom.check(moved / "out", moved / "base").exit_code == 0


def test_another_copy_on_the_import_path_counts_as_a_change(tmp_path):
    lab = Lab(tmp_path / "lab", "lib")
    other = shutil.copytree(lab.code, tmp_path / "other")
    (other / "weights.py").write_text("WEIGHT = 0")
    assert lab.check(PYTHONPATH=other).status == 3


def test_a_setting_changed_in_the_suite_file_counts_but_a_new_seed_count_does_not(tmp_path):
    lab = Lab(tmp_path / "lab", ".")
    lab.write(SUITE.replace("seeds = 4", "seeds = 9  # More."))
    assert lab.check().status == 0
    lab.write(SUITE + "copies = 3\n")
    finished = lab.check()
    assert finished.status == 3
    assert "its settings in suite.toml changed" in finished.output
