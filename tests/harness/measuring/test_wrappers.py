import inspect

import pytest
import torch

from farroom.api import Environment, Setup
from farroom.api.wrapper import Wrapper
from farroom.measuring.double_buffering import DoubleBuffered
from farroom_suites.envs.maze.environment import Maze
from tests.trials import CPU


def test_a_wrapper_forwards_every_method_of_an_environment():
    methods = {name for name, value in vars(Environment).items() if inspect.isfunction(value)}
    assert methods - set(vars(Wrapper)) == {"step_later"}


def test_an_asynchronous_step_goes_through_the_wrappers_own_step():
    class Generous(Wrapper):
        def step(self, action):
            step = super().step(action)
            return step._replace(reward=step.reward + 5)

    env = Generous(Maze(Maze.Config(), Setup(1, 0, CPU)))
    env.reset()
    assert env.step_later(env.expert())().reward == 5


def test_two_halves_draw_each_copy_as_the_whole_batch_does_and_refuse_state_resets():
    config, setup = Maze.Config(), Setup(5, 0, CPU)
    whole, halves = Maze(config, setup), DoubleBuffered(Maze, config, setup)
    for env in (whole, halves):
        env.reset()
        env.step(torch.arange(5))
    assert all((whole.render(copy) == halves.render(copy)).all() for copy in range(5))
    with pytest.raises(NotImplementedError, match="no state resets"):
        halves.snapshot(torch.arange(5))
