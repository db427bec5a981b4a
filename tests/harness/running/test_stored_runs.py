"""stored/format-1 was written by the first version. Never write it again: it must always open."""

import json
import shutil
from pathlib import Path

import pytest

import farroom
from farroom.results import store
from farroom.results.store import damage
from farroom.running.checkpoints import read_tensors
from tests.harness.results.synthetic import farroom as command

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
    assert list(results.claims()["verdict"]) == ["undecided"]  # Two seeds cannot show a bound.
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


def change_score(path):
    record = json.loads(path.read_text())
    record["figures"]["score"] += 1
    path.write_text(json.dumps(record))


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        (store.RECORD, change_score),
        (store.EPISODES, flip_a_bit),
        (store.ATLAS, flip_a_bit),
        (store.VISITS, Path.unlink),
        (store.CHECKSUMS, Path.unlink),
        (store.CHECKSUMS, lambda path: path.write_text("{}")),
    ],
)
def test_every_command_that_reads_a_trial_verifies_it(run, tmp_path, capsys, name, harm):
    (path,) = run.glob(f"trials/maze/*/*/seed-1/{name}")
    harm(path)
    out = tmp_path / "out.gif"
    for words in [
        ("report", run, "--out", out),
        ("check", run, "--against", FIRST),
        ("check", FIRST, "--against", run),
        ("export", run, "--out", out, "--unfinished"),
        ("history", run, "--out", out),
        ("watch", run, "--task", "maze", "--seed", 1, "--video", out),
    ]:
        assert command(*words) == 2
        assert f"{path}: missing, or changed" in capsys.readouterr().err
    assert not out.exists()


def test_a_policy_is_verified_until_it_is_deleted(study):
    study.run()
    first, second = (trial.folder / store.POLICY for trial in study.trials().values())
    shutil.copy(next(FIRST.rglob(store.POLICY)), second)
    with pytest.raises(store.DamagedError, match=r"seed-1/policy\.pt: missing, or changed"):
        farroom.load(study.out)
    first.unlink()
    second.unlink()
    assert list(farroom.load(study.out).trials["status"]) == ["done", "done"]
    assert "0 to run on cpu, 2 reused" in study.run()


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    with pytest.raises(farroom.InputError, match="not a run folder"):
        store.read_run(tmp_path)
