"""Verdicts, videos and the speed history."""

import io
import os
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageSequence

from farroom.errors import InputError
from farroom.results.records import Provenance
from farroom.writing.signed import GIF, MARKDOWN
from tests.harness.results.synthetic import cell, farroom, write_run, write_scores
from tests.harness.writing.snapshots import (
    each_takeover,
    edit,
    link_to_the_same_content,
    own_text,
    snapshot,
)

each_option = pytest.mark.parametrize("option", ["--markdown", "--junit"])


@pytest.fixture
def check(tmp_path):
    """A gate that passes, with further options."""
    scores = {("a", "t"): [1 + seed / 100 for seed in range(10)]}
    new, baseline = (write_scores(tmp_path / name, scores) for name in ("new.csv", "baseline.csv"))
    return lambda *options: farroom("check", new, "--against", baseline, *options)


@each_option
@each_takeover
def test_a_verdict_replaces_an_earlier_one_until_it_is_the_users(
    check, tmp_path, option, take_over
):
    assert [check(option, tmp_path / "verdict") for _ in range(2)] == [0, 0]
    take_over(tmp_path / "verdict")
    before = snapshot(tmp_path)
    assert check(option, tmp_path / "verdict") == 2
    assert snapshot(tmp_path) == before


@each_option
@pytest.mark.parametrize(
    "name", ["old/export/export.json", "old/export/leaderboard.md", "old/run/run.json", "new.csv"]
)
def test_a_verdict_overwrites_no_results(check, old, tmp_path, option, name):
    before = snapshot(tmp_path)
    assert check(option, tmp_path / name) == 2
    assert snapshot(tmp_path) == before


def test_verdicts_of_0_3_0_are_replaced(check, old):
    assert check("--markdown", old / "verdict.md", "--junit", old / "verdict.xml") == 0
    assert "gate passed" in (old / "verdict.md").read_text()
    assert ElementTree.parse(old / "verdict.xml").find("testsuite").get("errors") == "0"


def test_a_verdict_fills_the_empty_summary_file_of_a_github_step(check, tmp_path):
    with (tmp_path / "summary").open("w+") as held_open:
        assert check("--markdown", tmp_path / "summary") == 0
        assert "gate passed" in held_open.read()


def test_a_verdict_goes_down_a_pipe():
    reading, writing = os.pipe()
    MARKDOWN.write(Path(f"/dev/fd/{writing}"), b"## Passed\n")
    os.close(writing)
    with os.fdopen(reading) as pipe:
        assert pipe.readline() == "## Passed\n"


def test_one_file_cannot_hold_both_verdicts(check, tmp_path):
    assert check("--markdown", tmp_path / "both", "--junit", tmp_path / "both") == 2
    assert not (tmp_path / "both").exists()


@each_option
def test_the_speed_gate_refuses_a_users_file_before_it_races(tmp_path, option, capsys):
    (tmp_path / "notes").write_text("mine")
    assert farroom("speed", "no-suite", "--against", tmp_path, option, tmp_path / "notes") == 2
    assert "will not overwrite" in capsys.readouterr().err


def animation(duration=100):
    first, *others = (Image.new("L", (320, 4), grey) for grey in (0, 100, 200))
    content = io.BytesIO()
    first.save(content, "GIF", save_all=True, append_images=others, duration=duration, loop=0)
    return content.getvalue()


@each_takeover
def test_a_video_replaces_an_earlier_one_until_it_is_the_users(old, take_over):
    path = old / "watch.gif"
    for _ in range(2):
        GIF.write(path, animation())
    with Image.open(path) as gif:
        greys = [np.array(frame.convert("L")).max() for frame in ImageSequence.Iterator(gif)]
    assert greys == [0, 100, 200]
    take_over(path)
    before = snapshot(old)
    with pytest.raises(InputError, match="will not overwrite"):
        GIF.write(path, animation())
    assert snapshot(old) == before


def test_a_video_does_not_replace_the_users_own_animation(tmp_path):
    (tmp_path / "mine.gif").write_bytes(animation(70))
    with pytest.raises(InputError, match="will not overwrite"):
        GIF.check(tmp_path / "mine.gif")


def add_a_column(path):
    path.write_text(path.read_text().replace("\n", ",note\n"))


def add_a_title(path):
    path.write_text("Our speeds\n" + path.read_text())


@pytest.fixture
def history(tmp_path):
    timed = cell("t", "a", [0], steps_per_s=[5], provenance=Provenance(commit="abc", cpu="Chip"))
    run = write_run(tmp_path / "run", timed)
    return lambda: farroom("history", run, "--out", tmp_path / "history.csv")


@pytest.mark.parametrize(
    "take_over", [add_a_column, add_a_title, edit, own_text, link_to_the_same_content]
)
def test_a_history_is_not_rewritten_without_what_the_user_added(history, tmp_path, take_over):
    assert [history(), history()] == [0, 0]
    take_over(tmp_path / "history.csv")
    before = snapshot(tmp_path)
    assert history() == 2
    assert snapshot(tmp_path) == before
