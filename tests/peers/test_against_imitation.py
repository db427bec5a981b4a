"""The outside check: the same demonstrations and budgets as the `imitation` library's agents."""

import os
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from farroom_suites.envs.gym_task import GymTask
from tests.peers.controllers import CONTROLLERS
from tests.trials import complete, start

pytestmark = pytest.mark.bench

SEEDS = range(3)
DEMONSTRATIONS = 8
STEPS = {"bc": 1, "dagger": 4000, "gail": 81_920}
RANDOM_SCORE = {"CartPole-v1": 22, "Pendulum-v1": -1230}
MARGIN = 0.05
"""Of the way from random play's score to the expert's: about the noise of three seeds."""
TORQUE = 2.0


class Scripted(GymTask):
    @classmethod
    def blueprint(cls, config):
        return replace(super().blueprint(config), has_expert=True)

    def reset(self):
        self.seen = super().reset()
        return self.seen

    def step(self, action):
        step = super().step(action)
        self.seen = step.observation
        return step

    def expert(self):
        action = torch.tensor(np.array([CONTROLLERS[self.config.id](x) for x in self.seen.numpy()]))
        return action / TORQUE if action.is_floating_point() else action


def ours(task, agent, seed, file):
    """The score, the seconds of training and the expert's score. It writes the demonstrations."""
    options = {"episodes": 32, "demonstrations": DEMONSTRATIONS, "seed": seed}
    trial = start(agent, STEPS[agent], Scripted, {"id": task}, **options)
    started = time.perf_counter()
    while trial.advance():
        pass
    seconds, shown = time.perf_counter() - started, trial.agent.context.demonstrations
    action = shown.action * TORQUE if shown.action.is_floating_point() else shown.action
    fields = {
        "observation": shown.observation,
        "after": shown.final_observation,
        "done": shown.done,
    }
    np.savez(file, action=action[:, 0], **{name: field[:, 0] for name, field in fields.items()})
    figures = complete(trial).figures
    return figures.score, seconds, figures.expert_score


def theirs(python, task, agent, seed, file):
    script = Path(__file__).with_name("imitation_side.py")
    command = [python, script, task, agent, str(seed), str(STEPS[agent]), file]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return [float(number) for number in result.stdout.split()[-2:]]


@pytest.mark.parametrize("agent", STEPS)
@pytest.mark.parametrize("task", CONTROLLERS)
def test_ours_scores_no_worse_in_half_the_time(task, agent, tmp_path):
    python, file = os.environ.get("IMITATION_PYTHON"), tmp_path / "shown.npz"
    if not python:
        pytest.skip("run `tox -e imitation-peer,imitation`")
    runs = [(*ours(task, agent, k, file), *theirs(python, task, agent, k, file)) for k in SEEDS]
    score, seconds, expert, their_score, their_seconds = np.mean(runs, 0)
    print(f"\n{task} {agent}: expert {expert:.0f}; ours {score:.0f} in {seconds:.1f} s; ", end="")
    print(f"theirs {their_score:.0f} in {their_seconds:.1f} s")
    assert score >= their_score - MARGIN * (expert - RANDOM_SCORE[task])
    assert seconds <= their_seconds / 2
