"""The evidence for bfloat16 as a default: ten seeds a side learn as fast with it as without."""

from typing import NamedTuple

import numpy as np
import pytest
import torch
from scipy.stats import ttest_ind

from farroom.api import Blueprint, Facts, Spaces
from farroom.results.frames import area_under_curve
from farroom_suites.envs.tensor_environment import TensorEnvironment
from tests.trials import train

pytestmark = pytest.mark.slow

SEEDS, MARGIN = range(100, 110), 0.05
SIDE, TILE = 4, 16


class State(NamedTuple):
    ball: torch.Tensor
    paddle: torch.Tensor


class Catch(TensorEnvironment):
    """A ball falls down a noisy 64x64 screen, and a paddle moves to catch it."""

    def __init__(self, config, setup):
        super().__init__(config, setup, SIDE - 1)

    @classmethod
    def blueprint(cls, config):
        return Blueprint(Spaces((1, SIDE * TILE, SIDE * TILE), torch.uint8, 3), 1, SIDE - 1, True)

    def initial_state(self, time):
        return State(*(self.integers(2, time.episode) % SIDE).unbind(1))

    def transition(self, state, action, time):
        paddle, landed = (state.paddle + action - 1).clamp(0, SIDE - 1), time.step == SIDE - 1
        return State(state.ball, paddle), (landed & (paddle == state.ball)).float(), landed, Facts()

    def observe(self, state, time):
        copies = torch.arange(len(state.ball))
        tiles = self.integers(SIDE**2, *time).view(-1, SIDE, SIDE) % 48
        tiles[copies, time.step, state.ball] = 255
        tiles[copies, -1, state.paddle] = 160
        return tiles.byte().repeat_interleave(TILE, 1).repeat_interleave(TILE, 2)[:, None]


@pytest.mark.parametrize("name", ["ppo", "ppo-rnd"])
def test_bfloat16_is_shown_to_be_within_the_margin_on_a_screen(name):
    def results(bfloat16):
        settings = {"bfloat16": bfloat16, "rollout": 32, "anneal": False}
        runs = (
            train(name, 8192, Catch, {}, settings, episodes=256, marks=4, seed=s) for s in SEEDS
        )
        return np.array([(run.figures.score, area_under_curve(run.curve)) for run in runs])

    half, full = results(True), results(False)
    print(name, "score and curve area:", half.mean(0), half.std(0), full.mean(0), full.std(0))
    assert full[:, 0].mean() > 0.6  # Chance is 0.25.
    assert (
        ttest_ind(half + MARGIN, full, equal_var=False, alternative="greater").pvalue.max() <= 0.05
    )
