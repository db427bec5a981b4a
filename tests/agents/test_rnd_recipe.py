"""`ppo-rnd` in the `montezuma` suite, against the facts of RND's published code."""

import pytest
import torch
from torch import nn

from farroom.planning.plan import make_plan
from farroom.planning.suite_file import Selection, read_suite
from tests.trials import agent_named, environment_named, start, tensors

SMALL = {"copies": 2, "rollout": 4, "batch_size": 4, "bonus_batch_size": 4, "warm_up": 16}


@pytest.fixture(scope="module")
def settings():
    plan = make_plan(read_suite("montezuma"), Selection(), "cpu", 1)
    (pair,) = (pair for pair in plan.pairs if pair.record.agent == "ppo-rnd")
    return pair.record.agent_settings


def small_trial(settings, **changes):
    task = {"game": "montezuma_revenge", "observation": "pixels"}
    changed = settings | SMALL | {"bfloat16": False} | changes
    return start("ppo-rnd", 64, environment_named("atari"), task, changed)


def dense_shapes(module):
    return [tuple(m.weight.shape[::-1]) for m in module.modules() if isinstance(m, nn.Linear)]


def test_the_networks_have_the_published_layers(settings):
    learner = small_trial(settings).agent.learner
    rnd = learner.streams[1].source
    assert dense_shapes(rnd.target) == [(3136, 512)]
    assert dense_shapes(rnd.model) == [(3136, 512), (512, 512), (512, 512)]
    leaks = [m.negative_slope for m in rnd.target.modules() if isinstance(m, nn.LeakyReLU)]
    assert leaks == [0.2] * 3
    trunk, branches = [(2304, 256), (256, 448)], [(448, 448), (448, 448), (448, 18), (448, 2)]
    assert dense_shapes(learner.model) == trunk + branches


def test_the_warm_up_starts_the_whitening_and_trains_nothing(settings):
    assert settings["warm_up"] == 819_200
    trial = small_trial(settings)
    learner = trial.agent.learner
    rnd = learner.streams[1].source
    before = [tensors(model.state_dict()) for model in (learner.model, rnd.model)]

    def unchanged():
        now = [tensors(model.state_dict()) for model in (learner.model, rnd.model)]
        return list(map(torch.equal, before, now))

    trial.advance(), trial.advance()
    assert (rnd.moments.count, unchanged()) == (16, [True, True])
    trial.advance()
    assert unchanged() == [False, False]


def test_gradients_are_not_clipped(settings):
    def first_moment(**changes):
        trial = small_trial(settings, warm_up=0, max_gradient_norm=1e-6, **changes)
        trial.advance()
        return trial.agent.learner.optimiser.state_dict()["_mean"].norm()

    assert first_moment(clip_gradients=True) < 1e-6 < 1e-3 < first_moment()


@pytest.mark.parametrize("setting", ["architecture", "bonus_architecture"])
def test_the_published_networks_refuse_a_vector(setting):
    maze, agent = environment_named("maze"), agent_named("ppo-rnd")
    blueprint = maze.blueprint(maze.Config())
    config = agent.Config.resolve({setting: "rnd"}, blueprint)
    assert "needs a picture" in agent.unsuitable(config, blueprint.spaces)
