"""Count bonuses: 1 / sqrt(visits), with visits estimated from observations alone.

Vectors are counted by SimHash (Tang et al., 2017), pixels by a density model's pseudo-count
(Bellemare et al., 2016), and RAM by learned cells. A whole rollout is counted before it is
rewarded, so copies that reach one new state together share its bonus.
"""

from typing import Literal

from pydantic import Field
from torch import Tensor

from farroom.api import Context, Spaces, Transitions
from farroom_agents.bonuses.cts import CTS
from farroom_agents.bonuses.simhash import SimHash
from farroom_agents.parts.cell_counts import CellCounter
from farroom_agents.parts.networks import frame_shape, newest_frame
from farroom_agents.parts.rewards import Bonus, BonusConfig
from farroom_agents.presets import kind_of

COUNT_OFFSET = 0.01


class CountsConfig(BonusConfig):
    preset = "counts"
    counter: Literal["simhash", "cts", "cells"] = Field(
        "simhash", description="How visits are counted: by hashing, a density model or RAM cells."
    )
    hash_bits: int = Field(
        32, ge=1, le=1024, description="Bits of SimHash. More tell more states apart."
    )
    standardise: bool = Field(False, description="Standardise by the first rollout before SimHash.")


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
        self.counter: CTS | SimHash | CellCounter
        if config.counter == "cells":
            self.counter, self.capturable = CellCounter(context, config.cell_size), False
        elif config.counter == "cts":
            self.counter = CTS(shape, context.device)
        else:
            self.counter = SimHash(
                shape, config.hash_bits, context.device, standardise=config.standardise
            )

    @classmethod
    def unsuitable(cls, config: CountsConfig, spaces: Spaces) -> str | None:
        if config.counter == "cells" and kind_of(spaces) != "ram":
            return "counting cells needs RAM"
        return "CTS needs pixels" if config.counter == "cts" and not spaces.pixels else None

    @classmethod
    def memory_bytes(cls, config: CountsConfig, spaces: Spaces) -> int:
        return CTS.memory_bytes(spaces.shape) if config.counter == "cts" else 0

    def _frames(self, batch: Transitions) -> Tensor:
        return newest_frame(batch.final_observation, self.context.spaces)

    def observe(self, batch: Transitions) -> None:
        if isinstance(self.counter, CellCounter):
            self.counter.add(batch)
        else:
            self.counter.add(self._frames(batch))

    def reward(self, batch: Transitions) -> Tensor:
        return count_bonus(self.counter.visits(self._frames(batch)))
