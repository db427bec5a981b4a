"""Recording an environment's expert."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from farroom.api import Blueprint, Environment, Step, Transitions
from farroom.measuring.evaluation import play


@dataclass(frozen=True)
class Demonstrations:
    transitions: Transitions
    """Whole episodes end to end, [N, 1, ...], with rewards zeroed."""
    episodes: int
    score: float
    success: float | None

    def to(self, device: torch.device) -> "Demonstrations":
        moved = (None if field is None else field.to(device) for field in self.transitions)
        return replace(self, transitions=Transitions._make(moved))


def record(env: Environment, blueprint: Blueprint, episodes: int) -> Demonstrations:
    """The expert's episodes as they came, failures included."""
    steps: list[tuple[Tensor, ...]] = []

    def witness(observation: Tensor, action: Tensor, step: Step) -> None:
        hidden = torch.zeros_like(step.reward)
        ends = (step.terminated, step.truncated)
        steps.append((observation, action, hidden, step.final_observation, *ends))

    played = play(env, blueprint, lambda observation, first: env.expert(), episodes, witness)
    by_copy = [torch.stack(field, dim=1) for field in zip(*steps, strict=True)]  # [B, T, ...]
    done = (by_copy[-2] | by_copy[-1]).long()
    wanted = done.cumsum(1) - done < episodes // env.setup.copies
    results = played.episodes()
    return Demonstrations(
        Transitions(*(field[wanted][:, None] for field in by_copy)),
        episodes,
        float(results["score"].mean()),
        float(results["success"].mean()) if blueprint.has_success else None,
    )
