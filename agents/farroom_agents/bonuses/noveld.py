"""NovelD (Zhang et al., 2021): the rise in novelty, paid at an episode's first visit only.

    max(novelty(s') - alpha * novelty(s), 0) * [s' is new to this episode]

Novelty is RND's error, as a distance. Unlike the paper, the learner is not IMPALA, an episode
remembers only its last `episode_memory` steps, and the bonus is divided by the deviation of its
return.
"""

from pydantic import Field
from torch import Tensor

from farroom.api import Context, Diagnostics, Fraction, Spaces, Transitions
from farroom_agents.bonuses.rnd import RND, RNDConfig
from farroom_agents.parts.batches import in_pieces
from farroom_agents.parts.episodic import FirstVisits
from farroom_agents.parts.rewards import Bonus


class NovelDConfig(RNDConfig):
    alpha: Fraction = Field(0.5, description="Share of the previous state's novelty to subtract.")
    episode_memory: int = Field(
        512, ge=1, le=8192, description="Steps looked back to tell a first visit."
    )


def novelty_gain(before: Tensor, after: Tensor, alpha: float) -> Tensor:
    return (after - alpha * before).clamp(min=0)


class NovelD(Bonus):
    """Rewards crossing from the familiar into the novel, once an episode."""

    Config = NovelDConfig
    config: NovelDConfig
    memoryless = False
    saved = ("rnd", "visits")

    def __init__(self, config: NovelDConfig, context: Context) -> None:
        super().__init__(config, context)
        self.rnd = RND(config, context)
        self.visits = FirstVisits(
            context.spaces, config.episode_memory, context.copies, context.device
        )

    @classmethod
    def unsuitable(cls, config: NovelDConfig, spaces: Spaces) -> str | None:
        return RND.unsuitable(config, spaces)

    def observe(self, batch: Transitions) -> None:
        self.rnd.observe(batch)
        self.visits.observe(batch)

    def reward(self, batch: Transitions) -> Tensor:
        before, after = (
            in_pieces(self.rnd.novelty, seen).sqrt_()
            for seen in (batch.observation, batch.final_observation)
        )
        return novelty_gain(before, after, self.config.alpha) * self.visits.novelty(batch)

    def update(self, batch: Transitions) -> Diagnostics:
        return self.rnd.update(batch)
