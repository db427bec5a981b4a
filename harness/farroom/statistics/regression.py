"""Whether one task-agent pair got worse, and what its seeds could have shown."""

import math
from bisect import bisect_left

import numpy as np
from scipy.special import stdtrit

from farroom.statistics.intervals import Floats, mean_of
from farroom.statistics.permutation import p_of_drop, smallest_p

FALSE_ALARMS = 0.045
"""The false-alarm rate of a whole comparison. It leaves a margin under the promised 5%."""
POWER = 0.9
MOST_SEEDS = 100


def pair_level(pairs: int) -> float:
    """The significance level of each task-agent pair, by Bonferroni's correction."""
    return FALSE_ALARMS / pairs


def detectable_drop(before: Floats, after: Floats, level: float) -> float:
    """The drop in the mean that is caught 9 times in 10, were the scores normal: [seeds] twice.

    It is infinite if no drop could be caught, and 0 if the seeds do not vary.
    """
    if smallest_p(len(before), len(after)) > level:
        return math.inf
    change = mean_of([after]).minus(mean_of([before]))
    freedom = len(before) + len(after) - 2
    return float((stdtrit(freedom, 1 - level) + stdtrit(freedom, POWER)) * np.sqrt(change.variance))


def sees_collapse(before: Floats, floor: float, seeds: int, level: float) -> bool:
    """Whether `seeds` new seeds would fail if only their score fell, to the floor.

    before: [seeds, M], with the score first.
    """
    if smallest_p(len(before), seeds) > level:
        return False
    after = _resampled(before, seeds)
    after[:, 0] = floor
    return bool(p_of_drop(before, after, level)[0] <= level)


def seeds_to_decide(level: float) -> int:
    """The fewest seeds a side with which any data at all could reach `level`."""
    return next((n for n in range(2, MOST_SEEDS) if smallest_p(n, n) <= level), MOST_SEEDS)


def seeds_to_see_collapse(before: Floats, floor: float, level: float) -> int:
    """Seeds a side that would show a collapse, if further seeds resembled those of the baseline."""
    least = seeds_to_decide(level)
    if np.ptp(before[:, 0]) == 0:  # Equal scores are as far from the floor as scores can be.
        return least

    def enough(seeds: int) -> bool:
        return sees_collapse(_resampled(before, seeds), floor, seeds, level)

    # A test of many seeds is slow, so the search doubles its way up from few.
    most = least
    while most < MOST_SEEDS and not enough(most):
        least, most = most + 1, min(2 * most, MOST_SEEDS)
    return bisect_left(range(most), True, lo=min(least, most), key=enough)


def _resampled(rows: Floats, count: int) -> Floats:
    """`count` rows at evenly spaced quantiles of [seeds, M]."""
    ordered = rows[np.lexsort(rows.T[::-1])]
    return np.array(ordered[((np.arange(count) + 0.5) * len(rows) / count).astype(int)])
