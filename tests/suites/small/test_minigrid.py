import numpy as np
import pytest
import torch

from farroom.api import Setup
from farroom.conformance import check_environment
from farroom_suites.envs.minigrid import CHANNELS, MiniGrid, MiniGridConfig, _codes
from tests.trials import CPU

pytest.importorskip("envpool")
EMPTY = MiniGridConfig(id="MiniGrid-Empty-5x5-v0")


def test_it_keeps_the_contract():
    check_environment("minigrid", steps=280)


def test_the_port_and_the_original_agree_step_for_step_where_nothing_is_random():
    port, original = (MiniGrid(EMPTY, Setup(3, 0, CPU, evaluation=flag)) for flag in (False, True))
    assert torch.equal(port.reset(), original.reset())
    torch.manual_seed(0)
    wins = limits = 0
    for action in torch.randint(3, (400, 3)):
        ours, theirs = port.step(action), original.step(action)
        torch.testing.assert_close(ours[:5], theirs[:5])
        wins, limits = wins + ours.facts.success.sum(), limits + ours.truncated.sum()
    assert min(wins, limits) > 0


def test_codes_tell_apart_all_that_minigrid_does():
    from minigrid.core.constants import COLOR_NAMES
    from minigrid.core.world_object import Ball, Box, Door, Goal, Key, Lava, Wall

    things = [Wall(), Goal(), Lava(), *(kind(c) for kind in (Key, Ball, Box) for c in COLOR_NAMES)]
    things += [Door(c, *state) for c in COLOR_NAMES for state in ((1, 0), (0, 0), (0, 1))]
    codes = np.stack(
        [_codes()[tile] for tile in [(0, 0, 0), (1, 0, 0), *(t.encode() for t in things)]]
    )
    assert np.unique(codes, axis=0).shape == (len(things) + 2, CHANNELS)


def test_an_unknown_id_gets_the_nearest():
    with pytest.raises(ValueError, match="nearest is 'MiniGrid-KeyCorridorS3R3-v0'"):
        MiniGrid.blueprint(MiniGridConfig(id="MiniGrid-KeyCorridor-S3R3-v0"))
