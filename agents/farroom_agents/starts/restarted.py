"""What the agents that choose PPO's starts share."""

from abc import abstractmethod
from typing import Any, ClassVar

from torch import Tensor

from farroom.api import Context, Diagnostics, TrainingEnvironment, Transitions
from farroom_agents.composition import Composed
from farroom_agents.learners.ppo import PPO
from farroom_agents.parts.rewards import task_stream
from farroom_agents.starts.attempts import Attempts


class Restarted(Composed):
    """PPO on the task's reward, from starts that are chosen for the copies before each rollout."""

    Learner = PPO
    learner: PPO
    saved: ClassVar[tuple[str, ...]] = ("learner", "attempts")

    def __init__(self, config: Any, context: Context) -> None:
        super().__init__(config, context, [task_stream(config, context)])
        self.attempts = Attempts(context.copies, context.device)

    @abstractmethod
    def choose_starts(self, env: TrainingEnvironment) -> Tensor:
        """Call `env.start_at`, and return a number [B] for each copy's start."""

    @abstractmethod
    def record_returns(self, start: Tensor, earned: Tensor) -> Diagnostics:
        """Take in what `Attempts.finished` returns."""

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        starts = self.choose_starts(env)
        batch = self.learner.collect(env)
        recorded = self.record_returns(*self.attempts.finished(batch, starts))
        return {**recorded, **self.learner.learn(batch, env)}

    def intrinsic_reward(self, batch: Transitions) -> None:
        return None
