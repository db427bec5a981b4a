import json

import pandas as pd
import pytest

from farroom.errors import InputError
from farroom.results.export import export
from farroom.results.load import load
from farroom.results.records import Claim
from tests.harness.results.synthetic import cell, write_run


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
    assert len(contents(tmp_path / "out")) == 5


def test_exporting_twice_gives_the_same_bytes(run, tmp_path):
    export(run, tmp_path / "one")
    export(run, tmp_path / "two")
    assert contents(tmp_path / "one") == contents(tmp_path / "two")


def test_renewing_replaces_the_results_and_keeps_other_files(run, tmp_path):
    out = tmp_path / "out"
    export(run, out)
    (out / "README.md").write_text("mine")
    export(write_run(tmp_path / "later", cell("u", "b", [1])), out)
    assert load(out).trials["agent"].tolist() == ["b"]
    assert (out / "README.md").read_text() == "mine"
    assert not list(out.glob("*.png"))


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


def test_a_damaged_file_is_named(run, tmp_path):
    export(run, tmp_path / "out")
    (tmp_path / "out" / "records.jsonl.xz").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"records\.jsonl\.xz: missing, or not the file"):
        load(tmp_path / "out")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "export.json").write_text(json.dumps({"format": 999}))
    with pytest.raises(InputError, match="Upgrade farroom"):
        load(tmp_path)
