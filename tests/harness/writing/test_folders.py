"""Reports, exports and run folders: a user's files stay, and farroom's own are replaced."""

import errno
import itertools
import json
import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from farroom.errors import InputError
from farroom.reporting.outputs import REPORT_INDEX, refuse_to_overwrite, report_files
from farroom.reporting.page import Page
from farroom.writing.atomic import replace_files
from tests.harness.results.synthetic import cell, farroom, write_run, write_scores
from tests.harness.studies import Study
from tests.harness.writing.snapshots import dangling_link, each_takeover, edit, own_text, snapshot


@pytest.fixture
def scores(tmp_path):
    """A source whose report has other tables than those below, and no curves or maps."""
    return write_scores(tmp_path / "scores.csv", {("a", "u"): [1]})


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    run = write_run(folder / "run", cell("t", "a", [0, 1]), extras=True)
    assert farroom("report", run, "--out", folder / "report") == 0
    return folder


@pytest.fixture
def report(first, tmp_path):
    return Path(shutil.copytree(first / "report", tmp_path / "report"))


@each_takeover
@pytest.mark.parametrize("name", ["leaderboard.md", "report.html", "figures/map-t+a.png"])
def test_a_file_that_became_the_users_stops_a_report(first, report, name, take_over, capsys):
    take_over(report / name)
    before = snapshot(report)
    assert farroom("report", first / "run", "--out", report) == 2
    assert str(report / name) in capsys.readouterr().err
    assert snapshot(report) == before


@pytest.mark.parametrize("name", ["leaderboard.md", REPORT_INDEX, "figures"])
def test_a_users_file_does_not_make_its_folder_a_report(scores, tmp_path, name):
    (out := tmp_path / "out").mkdir()
    own_text(out / name)
    (out / "notes.txt").write_text("mine")
    before = snapshot(out)
    assert farroom("report", scores, "--out", out) == 2
    assert snapshot(out) == before


def test_stale_figures_go_and_the_users_figures_stay(report, scores):
    figures = report / "figures"
    shutil.copy(figures / "curves-t.svg", figures / "curves-t-copy.svg")
    edit(figures / "map-t+a.png")
    assert farroom("report", scores, "--out", report) == 0
    assert {"curves-t-copy.svg", "map-t+a.png"} <= set(snapshot(figures))
    assert not (figures / "curves-t.svg").exists()


def test_nothing_is_written_or_deleted_through_a_linked_figures_folder(report, scores, tmp_path):
    (report / "figures").symlink_to((report / "figures").rename(tmp_path / "paper"))
    before = snapshot(tmp_path)
    assert farroom("report", scores, "--out", report) == 2
    assert snapshot(tmp_path) == before


def test_an_index_claims_no_file_outside_its_folder(report, tmp_path):
    outside = shutil.copy(report / "tasks.csv", tmp_path)
    written = json.loads((report / REPORT_INDEX).read_text())["report_sha256"]["tasks.csv"]
    listed = dict.fromkeys(["tasks.csv", "../tasks.csv", outside], written)
    (report / REPORT_INDEX).write_text(json.dumps({"report_sha256": listed}))
    assert report_files(report) == {report / REPORT_INDEX, report / "tasks.csv"}


def test_a_report_that_cannot_be_drawn_leaves_the_earlier_one(report, scores, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Page, "write", fail)
    before = snapshot(report)
    assert farroom("report", scores, "--out", report) == 2
    assert snapshot(report) == before


@pytest.mark.parametrize("failing", range(6))
def test_an_interruption_at_any_move_restores_the_earlier_files(tmp_path, monkeypatch, failing):
    replace_files(tmp_path, dict.fromkeys(["index", "a", "stale/b"], b"old"), ())
    before, calls, rename = snapshot(tmp_path), itertools.count(), Path.rename
    earlier = {tmp_path / name for name, content in before.items() if content}

    def interrupted(source, target):
        visible = {c for name, c in snapshot(tmp_path).items() if c and not name.startswith(".")}
        assert visible != {b"old", b"new"}, "a kill now would leave a mix"
        if next(calls) == failing:
            raise KeyboardInterrupt
        rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        replace_files(tmp_path, dict.fromkeys(["index", "a", "fresh/b"], b"new"), earlier)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", ["pdf", "png"])
def test_a_report_of_0_3_0_is_replaced_whole(old, scores, tmp_path, name):
    assert farroom("report", scores, "--out", old / name) == 0
    assert farroom("report", scores, "--out", tmp_path / "fresh") == 0
    assert snapshot(old / name).keys() == snapshot(tmp_path / "fresh").keys()


def test_a_run_and_an_export_of_0_3_0_are_written_again(old):
    trials = snapshot(old / "run" / "trials")
    refuse_to_overwrite(old / "run")
    assert farroom("report", old / "run", "--out", old / "run") == 0
    assert farroom("export", old / "run", "--out", old / "export", "--force") == 0
    assert snapshot(old / "run" / "trials") == trials


@pytest.mark.parametrize(
    "name", ["tasks.csv", "leaderboard.md", "tasks.tex", "report.html", "figures/curves-maze.svg"]
)
def test_a_users_file_inside_a_report_of_0_3_0_is_not_the_reports(old, name):
    assert old / "run" / name in report_files(old / "run")
    own_text(old / "run" / name)
    assert old / "run" / name not in report_files(old / "run")


@pytest.mark.parametrize("kind", ["pdf", "png"])
def test_a_users_plot_or_copy_inside_a_report_of_0_3_0_is_not_the_reports(old, kind):
    figures = old / kind / "figures"
    before = report_files(old / kind)
    shutil.copy(figures / f"curves-maze.{kind}", figures / f"curves-maze-copy.{kind}")
    Figure().savefig(figures / f"throughput.{kind}")
    assert report_files(old / kind) == before - {figures / f"throughput.{kind}"} != before


@each_takeover
@pytest.mark.parametrize("name", ["leaderboard.md", "episodes.parquet", "export.json"])
def test_a_file_that_became_the_users_stops_even_a_forced_export(first, tmp_path, name, take_over):
    assert farroom("export", first / "run", "--out", tmp_path) == 0
    take_over(tmp_path / name)
    before = snapshot(tmp_path)
    assert farroom("export", first / "run", "--out", tmp_path, "--force") == 2
    assert snapshot(tmp_path) == before


def test_an_export_keeps_a_users_picture_that_is_named_like_its_own(first, tmp_path):
    assert farroom("export", first / "run", "--out", tmp_path) == 0
    own_text(tmp_path / "atlas-0123456789ab.png")
    before = snapshot(tmp_path)
    assert farroom("export", first / "run", "--out", tmp_path) == 0
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("place", [own_text, dangling_link])
@pytest.mark.parametrize(
    "name", ["run.json", "sweep.lock", "leaderboard.md", "figures/curves-walk.svg"]
)
def test_a_run_is_refused_before_it_trains(tmp_path, name, place):
    study = Study(tmp_path)
    (study.out / name).parent.mkdir(parents=True)
    place(study.out / name)
    before = snapshot(study.out)
    assert f"will not overwrite out/{name}" in study.run(status=2, report=True)
    assert snapshot(study.out) == before


def test_files_placed_later_in_a_run_folder_outlast_the_next_run(tmp_path):
    study = Study(tmp_path)
    study.run("--seeds", 1, report=True)
    work = study.trials()["walk", "drifter", 0].folder.with_name("seed-1.unfinished")
    work.mkdir()
    mine = [study.out / "run.json.draft", study.out / "figures" / "mine.svg", work / "notes.txt"]
    for path in mine:
        own_text(path)
    study.run(report=True)
    assert study.statuses() == ["done", "done"]
    assert [path.read_text() for path in mine] == ["mine\n"] * 3

    own_text(study.out / "tasks.csv")
    assert "will not overwrite out/tasks.csv" in study.run("--seeds", 3, status=2, report=True)
    study.run("--seeds", 3)
    assert (study.out / "tasks.csv").read_text() == "mine\n"


def test_the_starter_writes_through_no_link_and_may_be_written_twice(tmp_path):
    dangling_link(tmp_path / "my_agent.py")
    assert farroom("new", tmp_path) == 2
    assert list(snapshot(tmp_path)) == ["my_agent.py"]
    assert [farroom("new", tmp_path / "twice") for _ in range(2)] == [0, 0]


def test_a_run_is_not_written_over_an_export(old):
    with pytest.raises(InputError, match="holds an export"):
        refuse_to_overwrite(old / "export")
