import itertools

import pytest
import torch

from farroom.api import Agent, TrainingEnvironment
from farroom.measuring import stopwatch
from tests.trials import SMALL_MAZE, Clock, Signs, brief, start, tensors, train


class Endless(Agent):
    """Has a loop of its own, and follows the signs only during its second hundred steps."""

    steps = 0

    def iterate(self, env):
        while True:
            self.steps = env.steps
            env.step(torch.zeros(self.context.copies, dtype=torch.int64))

    def policy(self):
        side = 1 if 100 <= self.steps < 200 else 0
        return lambda observation, first: observation[:, side].long()


def test_the_score_is_the_final_policys_and_marks_fall_inside_one_long_iteration():
    outcome = train(Endless, 400, Signs, settings={"copies": 4}, marks=4)
    assert [(point.step, point.score) for point in outcome.curve] == [
        (100, 0),
        (200, 1),
        (300, 0),
        (400, 0),
    ]
    assert (outcome.figures.steps, outcome.figures.score) == (400, 0)


def test_an_agent_is_handed_nothing_but_the_contract():
    class Curious(Endless):
        def iterate(self, env):
            assert {name for name in dir(env) if name[0] != "_"} == {
                name for name in dir(TrainingEnvironment) if name[0] != "_"
            }
            super().iterate(env)

    assert train(Curious, 8, Signs, settings={"copies": 4}).figures.steps == 8


def test_evaluation_changes_nothing_in_training():
    task = SMALL_MAZE | {"sticky": 0.25}
    once, often = (
        train("ppo-rnd", 1024, task=task, settings=brief("ppo-rnd"), marks=marks)
        for marks in (1, 5)
    )
    assert torch.equal(tensors(once.policy_state), tensors(often.policy_state))
    assert once.figures.cells == often.figures.cells


def test_what_was_not_measured_is_none():
    figures = train("random", 64, Signs, settings={"copies": 4}).figures
    assert (figures.rooms, figures.cells, figures.gpu_util, figures.expert_queries) == (None,) * 4
    cloned = train("bc", 64, Signs, settings={"updates": 1}).figures
    assert (cloned.steps, cloned.steps_per_s, cloned.first_reward_step) == (0, None, None)


def test_rooms_include_the_final_evaluations():
    figures = train("random", 4, Clock, settings={"copies": 1}, episodes=4).figures
    assert figures.rooms == 5


def test_throughput_leaves_evaluation_out(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(stopwatch, "perf_counter", lambda: now[0])
    monkeypatch.setattr(stopwatch.StepRunner, "compile_seconds", 0)

    class Slow(Clock):
        def step(self, action):
            now[0] += 1000 if self.setup.evaluation else 1
            return super().step(action)

    figures = train("random", 128, Slow, settings={"copies": 2}, episodes=2, marks=2).figures
    assert (figures.environment_s, figures.evaluation_s) == (64, 6000)
    assert (figures.steps_per_s, figures.frames_per_s) == (2, 8)


def test_compiling_is_no_part_of_a_trials_training_time(monkeypatch):
    monkeypatch.setattr(stopwatch, "perf_counter", itertools.accumulate([0, 1, 43]).__next__)
    monkeypatch.setattr(stopwatch.StepRunner, "compile_seconds", 0)
    clock = stopwatch.Stopwatch()
    clock.lap("environment")
    stopwatch.StepRunner.compile_seconds += 40
    clock.lap("learning")
    assert clock.training_seconds() == 4


def test_a_loss_that_is_not_a_number_fails_the_trial():
    trial = start("ppo", 1024, task=SMALL_MAZE, settings=brief("ppo"))
    with torch.no_grad():
        trial.agent.model[0].dense[0].weight.fill_(torch.nan)
    with pytest.raises(FloatingPointError, match="nan at step 128"):
        trial.advance()


def test_demonstrations_are_whole_episodes_without_rewards():
    trial = start("bc", 64, task=SMALL_MAZE | {"sticky": 0.25}, demonstrations=5)
    shown = trial.agent.context.demonstrations
    assert shown.done.sum() == 5
    assert shown.done[-1]
    assert not shown.reward.any()
    within = ~shown.done[:-1, 0]
    assert torch.equal(shown.final_observation[:-1][within], shown.observation[1:][within])
