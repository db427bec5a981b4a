"""farroom's side of a race, with its meter on."""

from contextlib import ExitStack, closing

import torch

from farroom.api import Setup
from farroom.measuring.meter import Meter
from tests.trials import CPU, start

ENDLESS = 10**10
OPEN = ExitStack()
"""Closed after each benchmark."""
PLAIN_DQN = {
    **{"reward_weight": 1.0, "discount": 0.95, "n_step": 3, "trace_decay": 1.0, "double": True},
    **{"sequence_length": 8, "best_share": 0.0, "anneal_share": 1.0, "epsilon_share": 0.1},
    **{"final_epsilon": 0.4, "epsilon_spread": 1.0, "longest_hold": 1},
}
"""DQN without the parts that its peers lack."""


def training(name, steps, *arguments, **options):
    """A function that trains on for this many steps."""
    trial = start(name, ENDLESS, *arguments, **options)
    OPEN.callback(trial.close)

    def train():
        before = trial.steps
        while trial.steps < before + steps:
            trial.advance()
        return trial.steps - before

    return train


def stepping(kind, task, copies, length, cores=1, device=CPU):
    """A function that plays random actions, `length` in each copy, and reads the meter."""
    config = kind.Config(**task)
    blueprint = kind.blueprint(config)
    env = OPEN.enter_context(closing(kind(config, Setup(copies, 0, device, cores=cores))))
    meter = Meter(env, blueprint)

    def act(observation, first):
        return torch.randint(blueprint.spaces.actions, first.shape, device=device), None

    def play():
        batch = meter.collect(act, length, pure=True)
        meter.read()
        return batch.reward.numel()

    return play
