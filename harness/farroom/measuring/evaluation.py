"""Playing a fixed number of whole episodes, apart from training."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from farroom.api import Blueprint, Config, Environment, Policy, Setup, Step, stream_seed
from farroom.measuring.actions import ActionCheck, defers
from farroom.measuring.episodes import EpisodeStatistics, entries, stack
from farroom.measuring.generators import own_streams

STEPS_PER_SYNC = 32
"""How often a tensor program on a GPU is asked whether its episodes are over."""

Witness = Callable[[Tensor, Tensor, Step], None]
"""Is shown each step's observation, action and result."""


def ignore(observation: Tensor, action: Tensor, step: Step) -> None:
    pass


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
    """How many copies share these episodes.

    A copy that has finished keeps stepping until all have, so costly copies are kept few. Equal
    shares waste the fewest steps, and are used unless they more than double the longest share.
    """
    most = 1024 if blueprint.tensor_program else 4
    shortest = math.ceil(episodes / most)
    divisor = max(copies for copies in range(1, most + 1) if episodes % copies == 0)
    return divisor if episodes // divisor <= 2 * shortest else math.ceil(episodes / shortest)


def shares(episodes: int, copies: int, device: torch.device | None = None) -> Tensor:
    """How many of the episodes each copy plays, [copies]. They differ by at most one."""
    return episodes // copies + (torch.arange(copies, device=device) < episodes % copies)


@torch.no_grad()
def play(
    env: Environment,
    blueprint: Blueprint,
    policy: Policy,
    episodes: int,
    witness: Witness = ignore,
) -> EpisodeStatistics:
    """Each copy's number of episodes is fixed beforehand, so short ones are not favoured."""
    copies, device = env.setup.copies, env.setup.device
    quota = shares(episodes, copies, device)
    during = "the demonstrations" if env.setup.demonstration else "evaluation"
    check = ActionCheck(blueprint.spaces, copies, device, during)
    period = STEPS_PER_SYNC if blueprint.tensor_program and defers(device) else 1
    limit = math.ceil(episodes / copies) * blueprint.horizon
    observation = env.reset()
    first = torch.ones(copies, dtype=torch.bool, device=device)
    finished = torch.zeros(copies, dtype=torch.int64, device=device)
    steps = []
    for count in range(1, limit + 1):
        action = check(policy(observation, first))
        step = env.step(action)
        witness(observation, action, step)
        steps.append(entries(step))
        observation, first = step.observation, step.terminated | step.truncated
        finished += first
        if (count % period == 0 or count == limit) and (finished >= quota).all():
            check.raise_deferred()
            counts = EpisodeStatistics(blueprint, copies, device, quota)
            counts.add(stack(steps))
            return counts
    raise RuntimeError(f"an episode outlasted the environment's horizon of {blueprint.horizon}")


def evaluate(
    kind: type[Environment],
    config: Config,
    policy: Callable[[], Policy],
    episodes: int,
    trial: Setup,
    witness: Witness = ignore,
) -> EpisodeStatistics:
    """Play as the trial with `trial.seed` is evaluated, on random streams apart from training's."""
    blueprint, seed = kind.blueprint(config), stream_seed(trial.seed, "evaluation")
    setup = replace(trial, copies=copies_for(episodes, blueprint), seed=seed, evaluation=True)
    with own_streams(seed, setup.device), closing(kind(config, setup)) as env:
        torch.manual_seed(stream_seed(trial.seed, "evaluation policy"))
        return play(env, blueprint, policy(), episodes, witness)
