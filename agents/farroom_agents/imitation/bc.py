"""Behaviour cloning (Pomerleau, 1991): maximum likelihood of the expert's actions."""

from typing import ClassVar

from pydantic import Field, PositiveInt

from farroom.api import Context, Diagnostics, TrainingEnvironment
from farroom_agents.imitation.cloning import Cloning, CloningConfig

UPDATES_PER_ITERATION = 100


class BCConfig(CloningConfig):
    preset = "bc"
    updates: PositiveInt = Field(2000, description="Gradient steps in all.")


class BC(Cloning):
    """Learns from demonstrations alone, and takes no steps in the environment."""

    Config: ClassVar[type[BCConfig]] = BCConfig
    config: BCConfig
    needs = frozenset({"demonstrations"})
    saved = ("learner", "_updates")

    def __init__(self, config: BCConfig, context: Context, room: int = 0) -> None:
        super().__init__(config, context, room)
        self._updates = 0

    @property
    def finished(self) -> bool:
        return self._updates >= self.config.updates

    @property
    def progress(self) -> float:
        return self._updates / self.config.updates

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        updates = min(UPDATES_PER_ITERATION, self.config.updates - self._updates)
        progress = self.progress
        self._updates += updates
        return self.learner.fit(updates, progress)
