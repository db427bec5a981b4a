"""Demonstrations from `.npz` files."""

import math

import numpy as np
import pytest
import torch

from farroom import InputError
from farroom.experts.episodes import as_demonstrations
from farroom.planning.suite_file import read_suite
from farroom.planning.tasks import resolve_task

SEEN = np.arange(5 * 4).reshape(5, 4) / 100
ACTIONS = np.array([0, 1, 1, 0, 1])
ENDS = np.array([0, 1, 0, 0, 1])


@pytest.fixture
def read(tmp_path):
    def episodes(env="gym:CartPole-v1", name="play.npz", task=None, **arrays):
        if arrays:
            np.savez_compressed(tmp_path / name, **arrays)
        table = {"env": env, "demonstrations_from": str(tmp_path / name), **(task or {})}
        return resolve_task(read_suite({"tasks": {"t": table}}), "t").teaching.episodes

    return episodes


@pytest.mark.parametrize(
    "arrays",
    [
        {"obs": SEEN, "actions": ACTIONS, "dones": ENDS.astype(bool)},
        {"observations": SEEN, "acts": ACTIONS[:, None], "terminals": ENDS.astype(float)},
        {"obs": SEEN[:, None], "actions": ACTIONS * 1.0, "episode_starts": np.roll(ENDS, 1)},
        {"obs": SEEN, "acts": ACTIONS, "indices": [2], "infos": np.array([{}] * 5)},
        {"obs": SEEN, "acts": ACTIONS, "indices": [0, 2, 5]},
        {"obs": SEEN[[0, 1, 1, 2, 3, 4, 4]], "acts": ACTIONS, "indices": [2], "terminal": [1, 1]},
    ],
)
def test_each_way_of_saving_gives_the_same_episodes(read, arrays):
    shown = as_demonstrations(read(**arrays))
    steps = shown.transitions
    assert torch.equal(steps.observation[:, 0], torch.tensor(SEEN).float())
    assert steps.action[:, 0].tolist() == ACTIONS.tolist()
    assert steps.terminated[:, 0].tolist() == ENDS.tolist()
    assert (shown.episodes, shown.score) == (2, None)


def test_rewards_last_observations_and_time_limits_are_kept(read):
    arrays = {"obs": SEEN, "actions": ACTIONS, "dones": ENDS, "next_obs": SEEN + 1}
    first, second = episodes = read(task={"max_steps": 3}, rewards=np.arange(5), **arrays)
    assert as_demonstrations(episodes).score == 5
    assert first.observations[-1, 0] == pytest.approx(1.04)
    assert (first.terminated, second.terminated) == (True, False)


def test_a_gymnasium_tasks_actions_are_in_its_own_units(read):
    arrays = {"obs": SEEN[:2, :3], "dones": [0, 1]}
    (episode,) = read("gym:Pendulum-v1", actions=[-2.0, 1.0], **arrays)
    assert episode.actions.tolist() == [[-1], [0.5]]
    with pytest.raises(InputError, match="row 1 is outside"):
        read("gym:Pendulum-v1", actions=[0, 2.5], **arrays)


def test_ram_is_shown_in_the_tasks_order(read):
    task = {"observation": "ram", "ram_shuffle_seed": 3}
    (episode,) = read("atari", task=task, obs=[np.arange(128)], actions=[17], dones=[1])
    from farroom_suites.envs.atari.environment import ram_order

    assert tuple(episode.observations[0].tolist()) == ram_order(3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"obs": None, "states": SEEN}, "no obs or observations, only"),
        ({"dones": None}, "no episode_starts or dones"),
        ({"obs": SEEN[:4]}, "4 observations for 5 actions"),
        ({"obs": SEEN[:, :3]}, "shape"),
        ({"obs": SEEN * math.nan}, "not finite in row 0"),
        ({"obs": np.array([SEEN[:2], SEEN[2:]], object)}, "pickled objects"),
        ({"actions": ACTIONS + 1}, "include 2"),
        ({"actions": ACTIONS / 2}, "whole numbers"),
        ({"actions": np.eye(2)[ACTIONS]}, "has 2 numbers"),
        ({"dones": ENDS[:4]}, "dones has the shape"),
        ({"dones": np.arange(5)}, "0 or 1"),
        ({"indices": [3, 2]}, "rising rows"),
    ],
)
def test_a_wrong_file_gets_its_cause(read, changes, message):
    arrays = {"obs": SEEN, "actions": ACTIONS, "dones": ENDS} | changes
    with pytest.raises(InputError, match=f"play.npz: .*{message}"):
        read(**{name: array for name, array in arrays.items() if array is not None})


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("play.pkl", "pickles are unsafe"),
        ("play.npy", "one array"),
        ("play.hdf5", "h5py"),
        ("play.bin", "numpy.savez"),
        ("play.npz", "not a whole .npz"),
    ],
)
def test_another_kind_of_file_gets_advice_that_fits_it(read, tmp_path, name, advice):
    (tmp_path / name).write_bytes(b"\x80\x04\x00\xff")
    with pytest.raises(InputError, match=advice) as raised:
        read(name=name)
    assert "CSV UTF-8" not in str(raised.value)
