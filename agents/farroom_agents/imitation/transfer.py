"""The test of a recovered reward (Fu et al., 2018): a fresh learner that is given nothing else."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from farroom.api import Context, Diagnostics, Policy, TrainingEnvironment, Transitions
from farroom_agents.imitation.adversarial import imitation_stream
from farroom_agents.imitation.airl import AIRL, AIRLConfig
from farroom_agents.learners.ppo import PPO
from farroom_agents.parts.batches import in_pieces
from farroom_agents.parts.rewards import RewardSource


class TransferConfig(AIRLConfig):
    recovery_share: float = Field(0.5, gt=0, lt=1, description="The share of the budget for AIRL.")
    fresh_entropy_weight: NonNegativeFloat = Field(
        0.3, description="The fresh learner's at first, so that it looks around. It falls to 0."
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
        self._pay = StateReward(self.recovered_reward)
        self.pupil = PPO(config, context, [imitation_stream(config, context, self._pay)])
        switch = max(1, int(config.recovery_share * context.budget))
        self.learner.span, self.pupil.span = range(switch), range(switch, context.budget)

    def recovered_reward(self, observation: Tensor) -> Tensor:
        reward = super().recovered_reward(observation)
        return torch.ones_like(reward) if self.config.reward == "constant" else reward

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        if env.steps in self.learner.span:
            return self.learner.iterate(env)
        left = (self.context.budget - env.steps) / len(self.pupil.span)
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
