"""Count bonuses: 1 / sqrt(visits), with visits estimated from observations alone.

Vectors are counted by SimHash (Tang et al., 2017), and pixels by a density model's pseudo-count
(Bellemare et al., 2016). A whole rollout is counted before it is rewarded, so copies that reach
one new state together share its bonus.
"""

from typing import Any, Literal

from pydantic import Field
from torch import Tensor

from farroom.api import Blueprint, Context, Spaces, Transitions
from farroom_agents.bonuses.cts import CTS
from farroom_agents.bonuses.simhash import SimHash
from farroom_agents.parts.kinds import Kind, kind_of
from farroom_agents.parts.networks import frame_shape, newest_frame
from farroom_agents.parts.rewards import Bonus, BonusConfig

COUNT_OFFSET = 0.01


class CountsConfig(BonusConfig):
    counter: Literal["simhash", "cts"] = Field("simhash", description="How visits are estimated.")
    hash_bits: int = Field(32, ge=1, le=1024, description="More bits tell more states apart.")
    standardise: bool = Field(False, description="Hash in units of the first rollout's spread.")

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        own: dict[Kind, dict[str, Any]] = {
            "vector": {},
            "ram": {"standardise": True, "hash_bits": 16},
            "other": {"standardise": True},
        }
        pictures = {"counter": "cts", "standardise": True}
        return super().defaults(blueprint) | own.get(kind_of(blueprint), pictures)


def count_bonus(visits: Tensor) -> Tensor:
    """(visits + 0.01) ** -0.5."""
    return (visits + COUNT_OFFSET).rsqrt()


class Counts(Bonus):
    """Rewards states that have been seen seldom."""

    Config = CountsConfig
    saved = ("counter",)

    def __init__(self, config: CountsConfig, context: Context) -> None:
        super().__init__(config, context)
        shape = frame_shape(context.spaces)
        self.counter = (
            CTS(shape, context.device)
            if config.counter == "cts"
            else SimHash(shape, config.hash_bits, context.device, standardise=config.standardise)
        )

    @classmethod
    def unsuitable(cls, config: CountsConfig, spaces: Spaces) -> str | None:
        return "CTS needs pixels" if config.counter == "cts" and not spaces.pixels else None

    @classmethod
    def memory_bytes(cls, config: CountsConfig, spaces: Spaces) -> int:
        return CTS.memory_bytes(spaces.shape) if config.counter == "cts" else 0

    def _frames(self, batch: Transitions) -> Tensor:
        return newest_frame(batch.final_observation, self.context.spaces)

    def observe(self, batch: Transitions) -> None:
        self.counter.add(self._frames(batch))

    def reward(self, batch: Transitions) -> Tensor:
        return count_bonus(self.counter.visits(self._frames(batch)))
