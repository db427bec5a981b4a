"""Whether a cell, one task and agent, got worse, and what its seeds could have shown."""

import math
from bisect import bisect_left

import numpy as np
from scipy.special import stdtrit

from farroom.statistics.intervals import Floats, mean_of
from farroom.statistics.permutation import p_of_drop, smallest_p

FALSE_ALARMS = 0.045
"""Shared equally among a comparison's cells. It leaves a margin under the promised 5%."""
POWER = 0.9
MOST_SEEDS = 100


def cell_level(cells: int) -> float:
    return FALSE_ALARMS / cells


def detectable_drop(before: Floats, after: Floats, level: float) -> float:
    """The drop in the mean that is caught 9 times in 10, were the scores normal: [seeds] twice.

    It is infinite if no drop could be caught, and 0 if the seeds do not vary.
    """
    if smallest_p(len(before), len(after)) > level:
        return math.inf
    change = mean_of([after]).minus(mean_of([before]))
    freedom = len(before) + len(after) - 2
    return float((stdtrit(freedom, 1 - level) + stdtrit(freedom, POWER)) * np.sqrt(change.variance))


def sees_collapse(before: Floats, floors: Floats, seeds: int, level: float) -> bool:
    """Whether `seeds` new seeds, all at each metric's floor, would fail against [seeds, M]."""
    if smallest_p(len(before), seeds) > level:
        return False
    return bool(p_of_drop(before, np.tile(floors, (seeds, 1)), level).min() <= level)


def seeds_to_decide(level: float) -> int:
    """The fewest seeds a side with which any data at all could reach `level`."""
    return next((n for n in range(2, MOST_SEEDS) if smallest_p(n, n) <= level), MOST_SEEDS)


def seeds_to_see_collapse(before: Floats, floors: Floats, level: float) -> int:
    """Seeds a side that would show a collapse, if further seeds resembled those of the baseline."""
    ordered = before[np.lexsort(before.T[::-1])]

    def enough(seeds: int) -> bool:
        alike = ordered[((np.arange(seeds) + 0.5) * len(before) / seeds).astype(int)]
        return sees_collapse(alike, floors, seeds, level)

    return bisect_left(range(MOST_SEEDS), True, lo=seeds_to_decide(level), key=enough)
