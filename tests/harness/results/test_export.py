import json

import pandas as pd
import pytest
from PIL import Image

from farroom.errors import InputError
from farroom.results.export import export
from farroom.results.load import load
from farroom.results.records import Claim
from farroom.running import files
from tests.harness.results.synthetic import cell, farroom, write_run


@pytest.fixture
def run(tmp_path):
    claim = Claim(text="a scores", metric="score", of="t/a", at_least=0.1)
    return write_run(tmp_path / "run", cell("t", "a", [0.1, 0.5, 1]), claims=[claim], extras=True)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_an_export_gives_the_runs_own_tables(run, tmp_path):
    export(run, tmp_path / "out")
    original, copy = load(run), load(tmp_path / "out")
    for name in ("trials", "curves", "visits"):
        pd.testing.assert_frame_equal(getattr(copy, name), getattr(original, name))
    pd.testing.assert_frame_equal(copy.claims(), original.claims())
    assert copy.episodes["score"].tolist() == [0.1, 0.5, 1]
    assert copy.sources[0].atlas("t") == original.sources[0].atlas("t")
    assert not {"policy.pt", "log.txt"} & set(contents(tmp_path / "out"))


def test_adding_keeps_the_other_pairs_in_their_order_with_their_episodes(run, tmp_path):
    out = tmp_path / "out"
    export(run, out, add=True)
    export(write_run(tmp_path / "b", cell("t", "b", [2, 3]), extras=True), out, add=True)
    export(write_run(tmp_path / "a", cell("t", "a", [7]), extras=True), out, add=True)
    results = load(out)
    expected = [["a", 0, 7], ["a", 1, 0.5], ["a", 2, 1], ["b", 0, 2], ["b", 1, 3]]
    for table in (results.trials, results.episodes):
        assert table[["agent", "seed", "score"]].to_numpy().tolist() == expected


@pytest.mark.parametrize("rerun", "abc")
def test_adding_takes_the_added_runs_map(tmp_path, rerun):
    earlier = [cell("t", agent, [1]) for agent in "abc"]
    export(write_run(tmp_path / "earlier", *earlier, extras=True), out := tmp_path / "out")
    later = write_run(tmp_path / "later", cell("t", rerun, [2]), extras=True)
    (picture,) = later.rglob("atlas.png")
    Image.new("RGB", (20, 20), "red").save(picture)
    files.seal(picture.parent)
    export(later, out, add=True)
    assert load(out).sources[0].atlas("t") == picture.read_bytes()


def test_adding_never_mixes_two_versions_of_an_agent_or_loses_seeds_unasked(run, tmp_path):
    out = tmp_path / "out"
    export(run, out)
    changed = write_run(tmp_path / "new", cell("t", "a", [7], agent_id="changed"))
    with pytest.raises(InputError, match="fewer finished seeds"):
        export(changed, out, add=True)
    export(changed, out, add=True, force=True)
    assert load(out).trials["score"].tolist() == [7]


def test_exporting_twice_gives_the_same_bytes(run, tmp_path):
    export(run, tmp_path / "one")
    export(run, tmp_path / "two")
    assert contents(tmp_path / "one") == contents(tmp_path / "two")


def test_renewing_replaces_the_results_and_keeps_other_files(run, tmp_path):
    out = tmp_path / "out"
    export(run, out)
    (out / "README.md").write_text("mine")
    export(write_run(tmp_path / "later", cell("u", "b", [1])), out, force=True)
    assert load(out).trials["agent"].tolist() == ["b"]
    assert (out / "README.md").read_text() == "mine"
    assert not list(out.glob("*.png"))


@pytest.mark.parametrize(
    ("later", "words"),
    [
        ([cell("t", "a", [1] * 3, suite="other")], "holds the suite 'other'"),
        ([cell("t", "b", [1] * 3), cell("t", "c", [1] * 3)], "t/a (0 against 3)"),
        ([cell("t", "a", [1] * 2)], "t/a (2 against 3)"),
        ([cell("t", "a", [1, 1, None])], "t/a (2 against 3)"),
        ([cell("t", "a", [1] * 3, outdated="lr changed")], "outdated, such as t/a (lr changed)"),
    ],
    ids=["another suite", "other pairs", "fewer seeds", "a failed seed", "outdated"],
)
def test_a_baseline_is_replaced_by_a_lesser_one_only_by_force(run, tmp_path, capsys, later, words):
    export(run, out := tmp_path / "out")
    before = contents(out)
    command = ("export", write_run(tmp_path / "later", *later), "--out", out, "--unfinished")
    assert farroom(*command) == 2
    assert words in capsys.readouterr().err
    assert contents(out) == before
    assert farroom(*command, "--force") == 0
    assert len(load(out).trials) == sum(len(pair.seeds) for pair, _ in later)


def test_a_baseline_is_renewed_with_other_seeds_and_more_pairs(run, tmp_path):
    export(run, tmp_path / "out")
    later = cell("t", "a", [1] * 3, first_seed=7), cell("t", "b", [1])
    export(write_run(tmp_path / "later", *later), tmp_path / "out")
    assert load(tmp_path / "out").trials["seed"].tolist() == [7, 8, 9, 0]


def test_an_unfinished_run_does_not_replace_a_baseline(run, tmp_path):
    export(run, tmp_path / "out")
    before = contents(tmp_path / "out")
    with pytest.raises(InputError, match=r"t/a seed 1 \(failed\)"):
        export(write_run(tmp_path / "broken", cell("t", "a", [1, None])), tmp_path / "out")
    assert contents(tmp_path / "out") == before


def test_a_folder_of_other_files_is_not_written_into(run, tmp_path):
    with pytest.raises(InputError, match="holds other files"):
        export(run, tmp_path)
    with pytest.raises(InputError, match="is a run folder"):
        export(run, run)


@pytest.mark.parametrize("pattern", ["records.*", "episodes.*", "visits.*", "atlas-*"])
def test_a_damaged_file_is_named(run, tmp_path, pattern):
    export(run, tmp_path / "out")
    (file,) = (tmp_path / "out").glob(pattern)
    file.write_bytes(b"cut")
    with pytest.raises(InputError, match=f"{file.name}: missing, or not the file"):
        load(tmp_path / "out")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "export.json").write_text(json.dumps({"format": 999}))
    with pytest.raises(InputError, match="Upgrade farroom"):
        load(tmp_path)
