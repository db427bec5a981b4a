"""Playing a fixed number of whole episodes, apart from training."""

from collections.abc import Callable
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from farroom.api import Blueprint, Config, Environment, Policy, Step
from farroom.measuring.tally import Tally, entries, stack


class Evaluation(Config):
    evaluation_episodes: int = Field(64, ge=1, le=100_000, description="Episodes per evaluation.")
    evaluation_marks: int = Field(
        10, ge=1, le=1000, description="Evaluations, evenly spaced; the last is the final one."
    )

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        if blueprint.evaluation_episodes:
            return {"evaluation_episodes": blueprint.evaluation_episodes}
        return {} if blueprint.tensor_program else {"evaluation_episodes": 16}


def copies_for(episodes: int, blueprint: Blueprint) -> int:
    """How many copies share these episodes equally.

    A copy that has finished keeps stepping until all have, so costly copies are kept few.
    """
    most = 1024 if blueprint.tensor_program else 4
    return max(copies for copies in range(1, most + 1) if episodes % copies == 0)


@torch.no_grad()
def play(
    env: Environment,
    blueprint: Blueprint,
    policy: Policy,
    episodes: int,
    witness: Callable[[Tensor, Tensor, Step], None] = lambda observation, action, step: None,
) -> Tally:
    """Every copy plays the same number of episodes, so short ones are not favoured."""
    copies, device = env.setup.copies, env.setup.device
    quota = episodes // copies
    observation = env.reset()
    first = torch.ones(copies, dtype=torch.bool, device=device)
    finished = torch.zeros(copies, dtype=torch.int64, device=device)
    steps = []
    for _ in range(quota * blueprint.horizon):
        action = policy(observation, first)
        step = env.step(action)
        witness(observation, action, step)
        steps.append(entries(step))
        observation, first = step.observation, step.terminated | step.truncated
        finished += first
        if finished.min() >= quota:
            tally = Tally(blueprint, copies, device, quota)
            tally.add(stack(steps))
            return tally
    raise RuntimeError(f"an episode outlasted the environment's horizon of {blueprint.horizon}")
