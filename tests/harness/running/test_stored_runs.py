"""stored/format-1 was written by the first version. Never write it again: it must always open."""

import json
import shutil
from pathlib import Path

import pytest

import farroom
from farroom.results import store
from farroom.running.checkpoints import read_tensors
from farroom.running.files import damage

FIRST = Path(__file__).with_name("stored") / "format-1"


@pytest.fixture
def run(tmp_path):
    return Path(shutil.copytree(FIRST, tmp_path / "run"))


def test_a_run_in_the_first_format_opens():
    results = farroom.load(FIRST)
    walk = results.trials[results.trials["task"] == "walk"]
    statuses = ["done", "done", "failed", "interrupted", "not_applicable", "not_applicable"]
    assert list(walk["status"]) == statuses
    assert list(walk["score"].dropna()) == [25, 37.5]
    assert list(results.trials["cells"].dropna()) == [37, 51]
    assert (len(results.episodes), len(results.curves), len(results.visits)) == (80, 8, 88)
    assert list(results.claims()["verdict"]) == ["holds"]
    first = store.read_run(FIRST).trials[0].folder
    assert damage(first) is None
    assert read_tensors(first / store.POLICY) == {"iterations": 3}


@pytest.mark.parametrize("pattern", [store.MANIFEST, f"trials/maze/*/*/seed-1/{store.RECORD}"])
def test_a_newer_format_is_refused_by_name(run, pattern):
    (path,) = run.glob(pattern)
    path.write_text(json.dumps({"format": 99, "anything": "else"}))
    with pytest.raises(farroom.InputError, match="written in format 99") as refusal:
        store.read_run(run)
    assert str(path) in str(refusal.value)


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: path.write_text(path.read_text()[:100]),
        lambda path: path.write_text("[]"),
        lambda path: path.unlink(),
        lambda path: shutil.copy(path.parents[1] / "seed-0" / path.name, path),
    ],
    ids=["cut short", "another shape", "deleted", "another seed's"],
)
def test_a_damaged_record_is_named_and_never_skipped(run, harm):
    (path,) = run.glob(f"trials/maze/*/*/seed-1/{store.RECORD}")
    harm(path)
    with pytest.raises(store.DamagedError) as refusal:
        store.read_run(run)
    assert str(path) in str(refusal.value)


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    with pytest.raises(farroom.InputError, match="not a run folder"):
        store.read_run(tmp_path)
