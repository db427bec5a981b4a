"""The test of a recovered reward (Fu et al., 2018): a fresh learner that is given nothing else.

Unlike the paper, it is paid for the state that a step reaches, and its entropy weight starts high
and falls to 0, or it would settle for the best tile on its own side of a wall. As the return runs
on through an episode's end, a constant reward is the same as none.
"""

from collections.abc import Callable
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor

from farroom.api import (
    Context,
    Diagnostics,
    Policy,
    Spaces,
    TrainingEnvironment,
    Transitions,
)
from farroom_agents.imitation.adversarial import AdversarialConfig, ImitationStream
from farroom_agents.imitation.airl import AIRL
from farroom_agents.learners.ppo import PPO
from farroom_agents.parts.batches import in_pieces
from farroom_agents.parts.rewards import RewardSource


class TransferConfig(AdversarialConfig):
    preset = "airl-transfer"
    recovery_steps: PositiveInt | None = Field(
        None, description="Steps for AIRL; at most, and by default, half of the budget."
    )
    fresh_entropy_weight: NonNegativeFloat = Field(
        0.3, description="The fresh learner's first entropy weight. It falls to 0."
    )
    reward: Literal["recovered", "constant"] = Field(
        "recovered", description="What the fresh learner is paid. A constant is the control."
    )


class StateReward(RewardSource):
    def __init__(self, reward: Callable[[Tensor], Tensor]) -> None:
        self._reward = reward

    def reward(self, batch: Transitions) -> Tensor:
        return in_pieces(self._reward, batch.final_observation)


class RewardTransfer(AIRL):
    """AIRL, and then a new PPO on its frozen reward. Only the new one is evaluated."""

    Config = TransferConfig
    config: TransferConfig
    saved = ("learner", "pupil")

    def __init__(self, config: TransferConfig, context: Context) -> None:
        super().__init__(config, context)
        self._pay = StateReward(self._frozen_reward)
        self.pupil = PPO(config, context, [ImitationStream(config, context, self._pay)])
        switch = min(config.recovery_steps or context.budget, context.budget // 2)
        self.learner.span, self.pupil.span = range(switch), range(switch, context.budget)

    def _frozen_reward(self, observation: Tensor) -> Tensor:
        reward = self.rewards.state_reward(observation)
        return torch.ones_like(reward) if self.config.reward == "constant" else reward

    def recovered_reward(self, observation: Tensor) -> Tensor | None:
        return None if self.config.reward == "constant" else self._frozen_reward(observation)

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        if env.steps + self.config.rollout * self.context.copies <= self.learner.span.stop:
            return self.learner.iterate(env)
        left = min(1, (self.context.budget - env.steps) / len(self.pupil.span))
        self.pupil.entropy_weight.fill_(left * self.config.fresh_entropy_weight)
        return self.pupil.iterate(env)

    def policy(self) -> Policy:
        return self.pupil.policy()

    def intrinsic_reward(self, batch: Transitions) -> Tensor:
        return self._pay.reward(batch)

    def policy_state(self) -> dict[str, Any]:
        return {"pupil": self.pupil.policy_state(), "rewards": self.rewards.model.state_dict()}

    def load_policy_state(self, state: dict[str, Any]) -> None:
        self.pupil.load_policy_state(state["pupil"])
        self.rewards.model.load_state_dict(state["rewards"])

    @classmethod
    def load_policy(
        cls, config: Any, spaces: Spaces, state: dict[str, Any], device: torch.device
    ) -> Policy:
        return PPO.load_policy(config, spaces, state["pupil"], device)
