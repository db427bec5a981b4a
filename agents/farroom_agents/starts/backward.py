"""Backward training from one demonstration (Salimans and Chen, 2018).

Episodes begin on the demonstration, near its end. When enough of them earn as much as it did from
there, the starts move back. Unlike the paper: the policy has no memory to warm up; an episode is
cut off when it has taken some steps more than the demonstration had left, not when its score lags;
and once the true start is reached, some episodes still begin anywhere on the way.

With `self_imitation_weight`, the policy also imitates the demonstration just ahead of the starts,
wherever that earned more than it expects, as in Ecoffet et al. (2021). Here that is a step of its
own after each PPO update, with no value loss.

The states to start from are found by retracing the demonstration. Those steps count against the
budget.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor

from farroom.api import Context, Diagnostics, Fraction, Spaces, TrainingEnvironment
from farroom_agents.learners.ppo import PPOConfig
from farroom_agents.parts.fingerprints import Fingerprints
from farroom_agents.parts.returns import discounted_sum
from farroom_agents.starts.exam import Exam
from farroom_agents.starts.go_explore import GoExplore, GoExploreConfig
from farroom_agents.starts.restarted import Restarted
from farroom_agents.starts.retracing import Trail, retrace


class BackwardConfig(PPOConfig):
    preset = "backward"
    pass_mark: Fraction = Field(0.3, description="The success rate that moves the starts back.")
    exam: PositiveInt = Field(
        16, description="The fewest episodes over which the success rate is measured."
    )
    stride: PositiveInt = Field(4, description="Steps by which the starts move back.")
    window: PositiveInt = Field(
        16, description="Starts lie within this many steps of the earliest."
    )
    slack: NonNegativeInt = Field(
        30, description="Steps that an episode may take beyond the demonstration's."
    )
    revision: Fraction = Field(0.1, description="The share of starts anywhere after the earliest.")
    self_imitation_weight: NonNegativeFloat = Field(
        0.0, description="Weight of the self-imitation loss on the demonstration's actions."
    )


def self_imitation_loss(log_prob: Tensor, earned: Tensor, value: Tensor) -> Tensor:
    """-mean(log pi(a|s) max(R - V(s), 0)) (Oh et al., 2018). All [N]."""
    return -(log_prob * (earned - value.detach()).clamp(min=0)).mean()


class FromTheEnd(Restarted):
    """What both agents below do once they have a trail."""

    config: BackwardConfig
    retraces = True
    reported = ("trail_steps", "trail_share")
    explanations: ClassVar[Mapping[str, str]] = {
        "trail_steps": "The length of the trajectory that training starts from.",
        "trail_share": "The share of that trajectory over which the starts moved back.",
    }
    saved: ClassVar[tuple[str, ...]] = (
        *(*Restarted.saved, "earliest", "_exam"),
        *("_trail", "_to_earn", "_observations", "_actions", "_returns"),
    )

    def __init__(self, config: BackwardConfig, context: Context) -> None:
        super().__init__(config, context)
        self._fingerprints = Fingerprints(context.spaces.shape, context.device)
        self._trail, self._to_earn, self._observations, self._actions, self._returns = (
            torch.empty(0, device=context.device) for _ in range(5)
        )
        self.earliest = torch.zeros((), dtype=torch.int64, device=context.device)
        self._exam = Exam(config.exam, config.pass_mark, context.device)

    def follow(self, trail: Trail) -> None:
        self._trail, self._observations, self._actions, rewards = trail
        self._to_earn = rewards.flip(0).cumsum(0).flip(0)
        (stream,) = self.learner.streams
        self._returns = discounted_sum(stream.scaled(rewards), rewards.new_tensor(stream.discount))
        self.earliest.fill_(max(0, len(rewards) - self.config.stride))

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        diagnostics = super().iterate(env)
        if self.config.self_imitation_weight:
            self._imitate()
        return diagnostics

    def _imitate(self) -> None:
        ahead = self.earliest + torch.arange(self.config.window, device=self.context.device)
        ahead = ahead.clamp(max=len(self._trail) - 1)
        model = self.learner.model
        logits, value = model(self._observations[ahead])
        log_prob = model.head.log_prob(logits, self._actions[ahead])
        loss = self_imitation_loss(log_prob, self._returns[ahead], value[:, 0])
        self.learner.optimiser.step(self.config.self_imitation_weight * loss)

    def choose_starts(self, env: TrainingEnvironment) -> Tensor:
        config, length = self.config, len(self._trail)
        revises, share = torch.rand(2, self.context.copies, device=self.context.device)
        ahead = length - self.earliest
        reach = torch.where(revises < config.revision, ahead, ahead.clamp(max=config.window))
        start: Tensor = self.earliest + (share.square() * reach).long()
        env.start_at(self._trail.index_select(0, start), length - start + config.slack)
        return start

    def record_returns(self, start: Tensor, earned: Tensor) -> Diagnostics:
        config = self.config
        sat = (start >= self.earliest) & (start < self.earliest + config.stride)
        matched = earned >= self._to_earn.take(start.clamp(min=0)) - 1e-4
        self.earliest -= config.stride * self._exam.passed(sat, matched)
        self.earliest.clamp_(min=0)
        return {"earliest_start": self.earliest.clone()}

    def report(self) -> dict[str, float]:
        """The trail's length, and the share of the way back that the starts have moved."""
        way = len(self._trail) - self.config.stride
        moved = {"trail_share": 1 - int(self.earliest) / way} if way > 0 else {}
        return {"trail_steps": len(self._trail), **moved}


class Backward(FromTheEnd):
    """PPO from ever earlier points of the task's first demonstration."""

    Config = BackwardConfig
    needs = frozenset({"demonstrations", "state_resets"})

    @classmethod
    def demonstrations_taken(cls, config: BackwardConfig, granted: int) -> int:
        return 1

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        if not len(self._trail):
            shown = self.context.demonstrations
            assert shown is not None
            origin = env.snapshot(self.earliest.new_zeros(1))[0]
            prints = self._fingerprints(shown.final_observation[:, 0])
            self.follow(retrace(env, origin, shown.action[:, 0], prints, self._fingerprints))
        return super().iterate(env)


class GoExploreBackwardConfig(BackwardConfig, GoExploreConfig):
    explore_share: Fraction = Field(
        0.1, description="The share of the budget for Go-Explore, or more until it finds a reward."
    )


class GoExploreBackward(FromTheEnd):
    """Both phases of Go-Explore (Ecoffet et al., 2019): its best way is the demonstration."""

    Config = GoExploreBackwardConfig
    config: GoExploreBackwardConfig
    needs = GoExplore.needs
    saved = (*FromTheEnd.saved, "explorer")

    def __init__(self, config: GoExploreBackwardConfig, context: Context) -> None:
        super().__init__(config, context)
        self.explorer = GoExplore(config, context)

    @classmethod
    def unsuitable(cls, config: Any, spaces: Spaces) -> str | None:
        return GoExplore.unsuitable(config, spaces)

    @classmethod
    def memory_bytes(cls, config: Any, spaces: Spaces, budget: int) -> int:
        return sum(kind.memory_bytes(config, spaces, budget) for kind in (GoExplore, cls.Learner))

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        if not len(self._trail):
            explorer = self.explorer
            if env.steps < self.config.explore_share * self.context.budget or not explorer.scored:
                return explorer.iterate(env)
            self.follow(retrace(env, *explorer.best_way(), self._fingerprints))
        return super().iterate(env)
