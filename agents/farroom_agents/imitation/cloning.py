"""What the agents that fit a policy to an expert's labels share."""

from typing import Any

import torch

from farroom.api import Context, Policy, Spaces
from farroom_agents.imitation.shown import Shown, ShownConfig
from farroom_agents.learners.supervised import ClonedPolicy, Supervised, SupervisedConfig


class CloningConfig(SupervisedConfig, ShownConfig):
    pass


class Cloning(Shown):
    def __init__(self, config: Any, context: Context, room: int = 0) -> None:
        super().__init__(config, context)
        self.learner = Supervised(config, context, room)

    @classmethod
    def unsuitable(cls, config: Any, spaces: Spaces) -> str | None:
        if config.head == "autoregressive" and spaces.unscaled:
            return "the autoregressive head needs bounded actions"
        fits = config.head == "plain" or spaces.continuous
        return None if fits else f"the {config.head} head needs continuous actions"

    def policy(self) -> Policy:
        return self.learner.model.policy()

    def policy_state(self) -> dict[str, Any]:
        return self.learner.model.state_dict()

    def load_policy_state(self, state: dict[str, Any]) -> None:
        self.learner.model.load_state_dict(state)

    @classmethod
    def load_policy(
        cls, config: Any, spaces: Spaces, state: dict[str, Any], device: torch.device
    ) -> Policy:
        return ClonedPolicy(config, spaces).loaded(state, device)
