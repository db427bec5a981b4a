import json
import os
from pathlib import Path

import gymnasium
import pytest
from PIL import Image

from farroom.cli import main
from farroom.playback import video

SUITE = """
tasks.walk = { env = "tests.harness.toys:Corridor" }
tasks.pendulum = { env = "gym:Pendulum-v1" }
tasks.any = { env = "gym:tests.gym_toys:toys/Unbounded-v0" }
tasks.montezuma = { env = "atari", observation = "ram" }
"""


@pytest.fixture
def replay(tmp_path, capsys):
    """Returns the printed result, or the error that came with exit status 2."""
    (tmp_path / "suite.toml").write_text(SUITE)

    def run(actions, *options, task="walk"):
        path = actions
        if isinstance(actions, str):
            path = tmp_path / "actions.csv"
            path.write_bytes(actions.encode())
        with pytest.raises(SystemExit) as end:
            main(["replay", str(tmp_path / "suite.toml"), task, str(path), "--json", *options])
        printed = capsys.readouterr()
        return {0: lambda: json.loads(printed.out), 2: lambda: printed.err}[end.value.code]()

    return run


def test_a_whole_episode_gives_its_score_rooms_and_steps(replay):
    result = replay("action\n1\n0\n1\n1\n1\n1\n")
    assert result == {
        "score": 100,
        "rooms": 5,
        "steps": 6,
        "cells": None,
        "success": True,
        "ended": True,
    }


def test_a_file_that_stops_early_says_that_the_episode_had_not_ended(replay):
    result = replay("\ufeffmy run\r\n\r\nReward; Action\r\n0;1\r\n0;1\r\n")
    assert result == {
        "score": 0,
        "rooms": 2,
        "steps": 2,
        "cells": None,
        "success": None,
        "ended": False,
    }


@pytest.mark.parametrize(
    ("actions", "words"),
    [
        ("action\n" + "1\n" * 6, "line 5: the episode ended, with 2 actions left"),
        ("action\n" + "0\n" * 13, "line 13: the episode reached its time limit, with 1 actions"),
        ("action,reward\n1,0\n1,100\n", "line 3: the file lists a reward of 100, but it was 0"),
        ("action\n1\n2\n", "line 3: action is 2; the task's actions are 0 to 1"),
        ("action\n1\nright\n", "line 3"),
        ("1\n1\n", "expected a header with action"),
        ("episode,action\n0,1\n1,1\n", "holds 2 episodes"),
        ("episode,action\n0,1\n1,1\n0,1\n", "line 4: episode 0 goes on after another began"),
    ],
)
def test_a_file_that_does_not_fit_the_episode_is_refused_with_its_line(replay, actions, words):
    assert words in replay(actions)


def test_set_changes_the_task(replay):
    assert replay("action\n" + "1\n" * 6, "--set", "length=6")["score"] == 100
    assert replay("action\n1\n", "--set", "tasks.walk.length=1")["score"] == 100
    assert "Did you mean 'walk'?" in replay("action\n1\n", task="wlak")


def test_continuous_actions_have_a_column_each(replay):
    idle, pushed = (replay(f"action_0\n{push}\n", task="pendulum") for push in (0, 1))
    assert idle["score"] - pushed["score"] == pytest.approx(0.001 * 2**2, abs=1e-5)


@pytest.mark.parametrize(
    ("actions", "words"),
    [
        ("action_0\n1\n-1.5\n", "line 3: action_0 is -1.5; the task's action_0 is from -1 to 1"),
        ("action_0\nnan\n", "line 2: action_0 is 'nan'"),
        ("action_0,action_1\n0,0\n", "has a column action_1"),
        ("seed,action_0\n1,0\n2,0\n", "line 3: seed is 2, but its episode began with 1"),
        ("seed,action_0\n,0\n2,0\n", "line 2: seed is empty"),
        ("seed,action_0\n-1,0\n", "line 2: seed is -1"),
        ("seed,trial_seed,action_0\n1,1,0\n", "both the columns"),
    ],
)
def test_continuous_actions_and_seeds_that_do_not_fit_are_refused(replay, actions, words):
    assert words in replay(actions, task="pendulum")


def test_an_action_with_an_infinite_bound_is_played_as_it_is_written(replay):
    assert replay("action_0,action_1\n-3,40\n", task="any")["score"] == 37
    assert "action_1 is from 0 to inf" in replay("action_0,action_1\n3,-1\n", task="any")
    assert "action_0 is 1e+39" in replay("action_0,action_1\n1e39,1\n", task="any")


def test_a_seed_column_is_gymnasiums_seed_and_a_trial_seed_column_is_the_option(replay):
    env = gymnasium.make("Pendulum-v1")
    env.reset(seed=7)
    expected = env.step([0.0])[1]
    assert replay("seed,action_0\n7,0\n", task="pendulum")["score"] == pytest.approx(expected)
    by_option = replay("action_0\n0\n", "--seed", "7", task="pendulum")
    assert replay("trial_seed,action_0\n7,0\n", task="pendulum") == by_option
    assert "Leave --seed out" in replay("seed,action_0\n7,0\n", "--seed", "1", task="pendulum")


def test_a_long_video_is_thinned_evenly_and_never_cut(replay, tmp_path, monkeypatch):
    monkeypatch.setattr(video, "MOST_FRAMES", 4)
    path = tmp_path / "new" / "walk.gif"
    replay("action\n" + "1\n" * 10, "--set", "length=10", "--video", str(path))
    with Image.open(path) as gif:
        places = []
        for frame in range(gif.n_frames):
            gif.seek(frame)
            places.append(gif.convert("L").getbbox()[0] * 11 // gif.width)
    assert places == [0, 4, 8]
    assert "should end in .gif" in replay("action\n1\n", "--video", "walk.mp4")


def test_a_video_never_replaces_a_file_of_the_users(replay, tmp_path):
    path = tmp_path / "holiday.gif"
    Image.new("RGB", (4, 4)).save(path)
    before = path.read_bytes()
    assert "holiday.gif" in replay("action\n1\n", "--video", str(path))
    assert path.read_bytes() == before


@pytest.mark.skipif("FARROOM_TEST_DATA" not in os.environ, reason="FARROOM_TEST_DATA is not set")
def test_the_human_playthrough_scores_71500_in_24_rooms(replay):
    path = Path(os.environ["FARROOM_TEST_DATA"], "montezuma-playthrough.csv")
    exact = ["--set", "frame_skip=1", "--set", "sticky=0", "--set", "max_frames=108000"]
    result = replay(path, *exact, task="montezuma")
    assert (result["score"], result["rooms"], result["steps"]) == (71_500, 24, 53_057)
