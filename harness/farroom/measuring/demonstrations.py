"""Recording an environment's expert."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from farroom.api import Blueprint, Environment, Policy, Spaces, Step, Transitions
from farroom.api.environment import Statistics
from farroom.measuring.evaluation import play, shares


@dataclass(frozen=True)
class Demonstrations:
    transitions: Transitions
    """Whole episodes end to end, [N, 1, ...], with rewards zeroed."""
    episodes: int
    score: float | None
    success: float | None
    statistics: Statistics | None = None
    """The running statistics that normalised the observations, if the environment has any."""

    def to(self, device: torch.device) -> "Demonstrations":
        moved = (f.to(device) if isinstance(f, Tensor) else f for f in self.transitions)
        return replace(self, transitions=Transitions._make(moved))


def random_play(spaces: Spaces, seed: int) -> Policy:
    generator = torch.Generator().manual_seed(seed)
    return lambda seen, first: spaces.random_actions(len(seen), generator=generator).to(seen.device)


def record(
    env: Environment, blueprint: Blueprint, episodes: int, player: Policy | None = None
) -> Demonstrations:
    """Record whole episodes of the expert, or of another policy. Failures are kept."""
    grants = env.setup.grants
    steps: list[tuple[Tensor, ...]] = []
    sides: list[Tensor] = []

    def witness(observation: Tensor, action: Tensor, step: Step) -> None:
        hidden = torch.zeros_like(step.reward)
        ends = (step.terminated, step.truncated)
        shown = torch.zeros_like(action) if "videos" in grants else action
        steps.append((observation, shown, hidden, step.final_observation, *ends))
        if "side_views" in grants:
            sides.append(step.facts.hints["side_views"])

    played = play(env, blueprint, player or (lambda seen, first: env.expert()), episodes, witness)
    by_copy = [torch.stack(field, dim=1) for field in zip(*steps, strict=True)]  # [B, T, ...]
    done = (by_copy[-2] | by_copy[-1]).long()
    wanted = done.cumsum(1) - done < shares(episodes, env.setup.copies, done.device)[:, None]
    hints = {"side_views": torch.stack(sides, dim=1)[wanted][:, None]} if sides else {}
    transitions = Transitions._make([*(f[wanted][:, None] for f in by_copy), {}, hints, None])
    results = played.episodes()
    return Demonstrations(
        transitions,
        episodes,
        float(results["score"].mean()),
        float(results["success"].mean()) if played.has_success else None,
        env.statistics() if blueprint.has_statistics else None,
    )
