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
"""The false-alarm rate of one round's test, over all pairs. It is small as every round tests."""
MISSES = 0.001
"""The chance, for one round and pair, of passing code that is `SLOWDOWN` times slower."""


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


def judge_speed(ratios: Floats, pairs: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """(slower, no slower) for ratios of new speed to old. Neither is true while it is too early.

    Slower: the estimate is nearer to `SLOWDOWN` than to no change, and its interval excludes no
    change. No slower: the reverse.
    """
    estimate = log_speed_ratio(ratios)
    error, slow = np.sqrt(estimate.variance), -math.log(SLOWDOWN)
    highest = estimate.value + error * stdtrit(estimate.freedom, 1 - FALSE_ALARMS / pairs)
    lowest = estimate.value - error * stdtrit(estimate.freedom, 1 - MISSES)
    nearer_slow = estimate.value < slow / 2
    return nearer_slow & (highest < 0), ~nearer_slow & (lowest > slow)
