"""One agent's seeds on one task, and what is known of the scores that further seeds could have."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from farroom.statistics.intervals import Floats

ROUNDING = 1e-7
"""Scores that differ by less than this share of their scale are equal, as float32 sums are."""
TWO_VALUED_SEEDS = 6
"""Fewer seeds than this often show just two values of a count that has many."""


@dataclass(frozen=True)
class Scale:
    """The values that a task's figure can take, oriented so that higher is better."""

    ends: tuple[float, float]
    """What a seed scores if it achieves nothing, and if it achieves everything."""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """No seed can score outside these."""
    margin: float = 0.0
    """A seed within this share of the span from a bound counts as all or nothing."""

    def mapped(self, offset: float, span: float) -> "Scale":
        """The scale of (value - offset) / span, for a positive span."""
        nothing, everything, least, most = ((x - offset) / span for x in (*self.ends, *self.bounds))
        return Scale((nothing, everything), (least, most), self.margin)


@dataclass(frozen=True)
class Sample:
    scores: Floats
    """One for each seed."""
    scale: Scale

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The scale's ends, widened to hold every seed."""
        nothing, everything = self.scale.ends
        return min(nothing, float(self.scores.min())), max(everything, float(self.scores.max()))

    @cached_property
    def shares(self) -> Floats:
        """Each score's place between the ends, from 0 to 1."""
        nothing, everything = self.ends
        return (self.scores - nothing) / (everything - nothing)

    @cached_property
    def all_or_nothing(self) -> bool:
        """Whether the scores are too close to two-valued for Student's interval to be trusted."""
        shares = np.sort(self.shares)
        values = 1 + int((np.diff(shares) > ROUNDING).sum())
        if values == 1:
            return True
        if values == 2 and (shares[0] <= ROUNDING or len(shares) >= TWO_VALUED_SEEDS):
            return True
        distances = np.minimum(shares, 1 - shares)
        at_a_bound = distances.min() <= ROUNDING or distances.max() <= self.scale.margin
        return bool(at_a_bound and self.scale.ends == self.scale.bounds)
