"""Whole episodes, in the form in which they are imported and exported."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from farroom.api import Blueprint, Environment, Step, Transitions
from farroom.api.environment import Statistics
from farroom.measuring.demonstrations import Demonstrations
from farroom.measuring.evaluation import play, shares


@dataclass(frozen=True)
class Episode:
    observations: Tensor
    """[T + 1, ...]: the last is the final observation."""
    actions: Tensor
    rewards: Tensor
    """NaN where a file did not record them."""
    terminated: bool
    """False if the episode was truncated, or its recording stopped early."""
    success: bool | None = None
    statistics: Statistics | None = None
    """The running statistics that normalised the observations, if the environment has any."""

    @classmethod
    def of(cls, first: Tensor, taken: Sequence[tuple[Tensor, Step]], copy: int = 0) -> "Episode":
        """One copy's episode, from the batch's first observation and each (action, step)."""
        actions, steps = zip(*taken, strict=True)
        facts = [step.facts for step in steps]
        defined = facts[0].success is not None and any(
            each.success_reported is None or each.success_reported[copy] for each in facts
        )
        return cls(
            torch.stack([first[copy], *(step.final_observation[copy] for step in steps)]),
            torch.stack([action[copy] for action in actions]),
            torch.stack([step.raw_reward[copy] for step in steps]),
            bool(steps[-1].terminated[copy]),
            any(bool(step.facts.success[copy]) for step in steps) if defined else None,
        )


def expert_episodes(env: Environment, blueprint: Blueprint, count: int) -> list[Episode]:
    """The episodes that a trial would be given, in the same order, but with their rewards."""
    observations: list[Tensor] = []
    taken: list[tuple[Tensor, Step]] = []

    def witness(observation: Tensor, action: Tensor, step: Step) -> None:
        observations.append(observation)
        taken.append((action, step))

    play(env, blueprint, lambda observation, first: env.expert(), count, witness)
    done = torch.stack([step.terminated | step.truncated for _, step in taken], dim=1)
    episodes = []
    for copy, share in enumerate(shares(count, env.setup.copies).tolist()):
        ends = (done[copy].nonzero()[:, 0] + 1).tolist()[:share]
        for start, end in zip([0, *ends], ends, strict=False):
            episodes.append(Episode.of(observations[start], taken[start:end], copy))
    statistics = env.statistics() if blueprint.has_statistics else None
    return [replace(each, statistics=statistics) for each in episodes]


def reordered(
    observations: Tensor, order: Sequence[int] | None, wanted: Sequence[int] | None
) -> Tensor:
    """Vectors [..., D] in one `Blueprint.observation_order` -> the same in another."""
    if order == wanted:
        return observations
    if order is not None:
        observations = observations[..., sorted(range(len(order)), key=order.__getitem__)]
    return observations if wanted is None else observations[..., list(wanted)]


def as_demonstrations(episodes: Sequence[Episode]) -> Demonstrations:
    last = [torch.arange(len(each.actions)) == len(each.actions) - 1 for each in episodes]
    pairs = list(zip(episodes, last, strict=True))
    fields = (
        [each.observations[:-1] for each in episodes],
        [each.actions for each in episodes],
        [torch.zeros_like(each.rewards) for each in episodes],
        [each.observations[1:] for each in episodes],
        [end & each.terminated for each, end in pairs],
        [end & (not each.terminated) for each, end in pairs],
    )
    score = sum(float(each.rewards.double().sum()) for each in episodes) / len(episodes)
    known = [each.success for each in episodes if each.success is not None]
    return Demonstrations(
        Transitions._make([*(torch.cat(field)[:, None] for field in fields), {}, {}, None]),
        len(episodes),
        None if math.isnan(score) else score,
        sum(known) / len(episodes) if known else None,
        episodes[0].statistics,
    )


def content_digest(episodes: Sequence[Episode]) -> str:
    """A hash of what an agent sees of the episodes, whatever kind of file they came from."""
    hashed = hashlib.sha256()
    for each in episodes:
        hashed.update(f"{len(each.actions)} {each.terminated}".encode())
        for values in (each.observations, each.actions):
            hashed.update(values.contiguous().numpy().data)
    return hashed.hexdigest()[:16]
