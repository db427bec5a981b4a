"""What BC and DAgger share."""

from typing import Any

from farroom.api import Agent, Context, Policy
from farroom_agents.learners.supervised import Supervised


class Cloning(Agent):
    """An agent whose policy is fitted to an expert's labels."""

    sees_reward = False

    def __init__(self, config: Any, context: Context, room: int = 0) -> None:
        super().__init__(config, context)
        self.learner = Supervised(config, context, room)

    def policy(self) -> Policy:
        return self.learner.act

    def policy_state(self) -> dict[str, Any]:
        return self.learner.model.state_dict()

    def load_policy_state(self, state: dict[str, Any]) -> None:
        self.learner.model.load_state_dict(state)
