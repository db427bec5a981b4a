"""A curriculum (Bengio et al., 2009): the task's levels from easy to hard, advanced by success.

An episode succeeds if it earns anything. Some copies go back over the easier rungs, so that their
skills are not lost while the newest one still pays nothing.
"""

from collections.abc import Mapping
from typing import ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from farroom.api import Context, Diagnostics, Fraction, TrainingEnvironment
from farroom_agents.learners.ppo import PPOConfig
from farroom_agents.starts.exam import Exam
from farroom_agents.starts.restarted import Restarted


class CurriculumConfig(PPOConfig):
    preset = "ppo-curriculum"
    pass_mark: Fraction = Field(
        0.6, description="The success rate that advances to the next stage."
    )
    exam: PositiveInt = Field(
        64, description="The fewest episodes over which the success rate is measured."
    )
    revision: Fraction = Field(0.2, description="Share of copies that replay an easier stage.")


class Curriculum(Restarted):
    """PPO on ever harder levels."""

    Config = CurriculumConfig
    config: CurriculumConfig
    needs = frozenset({"curriculum"})
    reported = ("rung",)
    explanations: ClassVar[Mapping[str, str]] = {
        "rung": "The rung of the curriculum that training reached, from 1.",
    }
    saved = (*Restarted.saved, "rung", "_exam")

    def __init__(self, config: CurriculumConfig, context: Context) -> None:
        super().__init__(config, context)
        self.rung = torch.zeros((), dtype=torch.int64, device=context.device)
        self._exam = Exam(config.exam, config.pass_mark, context.device)

    def choose_starts(self, env: TrainingEnvironment) -> Tensor:
        ladder, device = env.curriculum(), self.context.device
        rungs, levels = ladder.shape[:2]
        self._top = rungs - 1
        revises, easier, level = torch.rand(3, self.context.copies, device=device)
        rung = torch.where(revises < self.config.revision, (easier * self.rung).long(), self.rung)
        env.start_at(ladder.flatten(0, 1).index_select(0, rung * levels + (level * levels).long()))
        return rung

    def record_returns(self, start: Tensor, earned: Tensor) -> Diagnostics:
        self.rung += self._exam.passed(start == self.rung, earned > 0)
        self.rung.clamp_(max=self._top)
        return {"rung": self.rung + 1}

    def report(self) -> dict[str, float]:
        """The rung that it reached, from 1."""
        return {"rung": int(self.rung) + 1}
