"""Whether interleaved timings show a slowdown. It is asked after each round, until it decides."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from farroom.statistics.intervals import Estimate, Floats

SLOWDOWN = 1.3
"""A pass rules out that the new code takes this many times as long."""
FEWEST_ROUNDS = 10
FALSE_ALARMS = 0.004
"""Per look, shared among the cells. It is small because every round is a further look."""
MISSES = 0.001
"""Per look and cell: the chance of passing code that is that much slower."""


def log_speed_ratio(ratios: Floats) -> Estimate:
    """The 20% trimmed mean of [..., rounds] log ratios, with Tukey and McLaughlin's error.

    Trimming drops the rounds in which the machine's load changed between the two sides.
    """
    logs = np.sort(np.log(ratios), axis=-1)
    rounds = logs.shape[-1]
    cut = rounds // 5
    kept = logs[..., cut : rounds - cut]
    winsorised = np.clip(logs, kept[..., :1], kept[..., -1:])
    count = kept.shape[-1]
    variance = winsorised.var(axis=-1) * rounds / (count * (count - 1))
    return Estimate(kept.mean(-1), variance, np.asarray(count - 1.0))


def judge_speed(ratios: Floats, cells: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """(slower, no slower) for ratios of new speed to old. Neither is true while it is too early.

    The estimate must lie on its side of the halfway point, and exclude the other side's case.
    """
    estimate = log_speed_ratio(ratios)
    error, slow = np.sqrt(estimate.variance), -math.log(SLOWDOWN)
    highest = estimate.value + error * stdtrit(estimate.freedom, 1 - FALSE_ALARMS / cells)
    lowest = estimate.value - error * stdtrit(estimate.freedom, 1 - MISSES)
    nearer_slow = estimate.value < slow / 2
    return nearer_slow & (highest < 0), ~nearer_slow & (lowest > slow)
