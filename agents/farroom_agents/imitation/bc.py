"""Behaviour cloning (Pomerleau, 1991): maximum likelihood of the expert's actions."""

from typing import Any, ClassVar

from pydantic import Field, PositiveInt

from farroom.api import Blueprint, Context, Diagnostics, TrainingEnvironment
from farroom_agents.imitation.cloning import Cloning, CloningConfig

UPDATES_PER_ITERATION = 100


class BCConfig(CloningConfig):
    updates: PositiveInt = Field(2000, description="Gradient steps in all.")

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        return super().defaults(blueprint) | {"copies": 1}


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

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        updates = min(UPDATES_PER_ITERATION, self.config.updates - self._updates)
        progress = self._updates / self.config.updates
        self._updates += updates
        return self.learner.fit(updates, progress)
