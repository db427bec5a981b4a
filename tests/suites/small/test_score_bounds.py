import pytest
import torch

from farroom.api import Environment, Setup
from farroom.planning.catalogue import catalogue, load_class

NAMES = "maze goal-maze platformer dungeon lane cue obstacle courtyard beacon sentences"
COPIES = 32


@pytest.mark.parametrize("name", NAMES.split())
@pytest.mark.parametrize("by_expert", [False, True])
def test_no_episode_scores_outside_the_declared_bounds(name, by_expert):
    kind = load_class(catalogue("environments")[name], Environment)
    config, generator = kind.Config(), torch.Generator().manual_seed(0)
    blueprint = kind.blueprint(config)
    env = kind(config, Setup(COPIES, 0, torch.device("cpu"), evaluation=True))
    env.reset()
    playing, scores = torch.ones(COPIES, dtype=torch.bool), torch.zeros(COPIES)
    while playing.any():
        random = blueprint.spaces.random_actions(COPIES, None, generator)
        step = env.step(env.expert() if by_expert else random)
        scores += step.reward * playing
        playing &= ~(step.terminated | step.truncated)
    least, most = blueprint.score_bounds
    assert least <= scores.min() <= scores.max() <= most
