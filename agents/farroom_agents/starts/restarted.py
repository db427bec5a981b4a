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
    """PPO on the task's reward, from starts that are dealt to the copies before each rollout."""

    Learner = PPO
    learner: PPO
    saved: ClassVar[tuple[str, ...]] = ("learner", "attempts")

    def __init__(self, config: Any, context: Context) -> None:
        super().__init__(config, context, [task_stream(config, context)])
        self.attempts = Attempts(context.copies, context.device)

    @abstractmethod
    def deal(self, env: TrainingEnvironment) -> Tensor:
        """Call `env.start_at`, and return a number [B] for each copy's start."""

    @abstractmethod
    def judge(self, start: Tensor, earned: Tensor) -> Diagnostics:
        """Take in what `Attempts.finished` returns."""

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        starts = self.deal(env)
        batch = self.learner.act(env)
        judged = self.judge(*self.attempts.finished(batch, starts))
        return {**judged, **self.learner.improve(batch, env)}

    def intrinsic_reward(self, batch: Transitions) -> None:
        return None
