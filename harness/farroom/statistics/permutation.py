"""A permutation test of whether one group of seeds scores lower than another.

It assumes nothing about the distribution, so it is as valid for all-or-nothing scores as for smooth
ones. Several metrics of the same seeds are tested together by their largest standardised drop
(Westfall and Young's max-T), so that correlated metrics cost no power.
"""

import math
from functools import lru_cache
from itertools import combinations

import numpy as np

from farroom.statistics.intervals import Floats

FEWEST_SPLITS = 13_000
"""Every split of up to eight seeds a side is tried."""
MOST_SPLITS = 200_000


def smallest_p(first: int, second: int) -> float:
    """No data with these numbers of seeds can give a smaller p."""
    return 1 / min(math.comb(first + second, first), MOST_SPLITS)


def p_of_drop(before: Floats, after: Floats, level: float) -> Floats:
    """One-sided p for each metric, corrected for the others: [..., seeds, M] twice -> [..., M].

    `level` is what p will be compared with. It sets how many splits are drawn where there are too
    many to try them all.
    """
    pooled = np.concatenate([_ordered(before), _ordered(after)], axis=-2)
    pooled = pooled - pooled[..., :1, :]
    spread = pooled.std(axis=-2, keepdims=True)
    standard = (pooled - pooled.mean(axis=-2, keepdims=True)) / np.where(spread > 0, spread, 1)
    count = min(max(FEWEST_SPLITS, math.ceil(50 / level)), MOST_SPLITS)
    splits = _splits(before.shape[-2], after.shape[-2], count)
    drops = np.swapaxes(standard, -1, -2) @ splits  # [..., M, splits]; the first is the real one
    varies = spread[..., 0, :] > 0
    drops[~varies] = -np.inf
    largest = drops.max(axis=-2, keepdims=True)
    return np.asarray((largest >= drops[..., :1] - 1e-9).mean(-1))


def _ordered(values: Floats) -> Floats:
    """Seeds in a fixed shuffle of their sorted order, so that the order of rows changes nothing."""
    order = np.lexsort(np.moveaxis(values, -1, 0), axis=-1)
    order = order[..., np.random.default_rng(0).permutation(values.shape[-2])]
    return np.take_along_axis(values, order[..., None], axis=-2)


@lru_cache(maxsize=4)
def _splits(first: int, second: int, count: int) -> Floats:
    """[seeds, splits], with 1 for the seeds that a split puts in the first group."""
    seeds = first + second
    if math.comb(seeds, first) <= count:
        members = np.array(list(combinations(range(seeds), first)))
    else:
        members = np.random.default_rng(0).random((count, seeds)).argsort(axis=1)[:, :first]
        members[0] = np.arange(first)
    splits = np.zeros((seeds, len(members)))
    splits[members, np.arange(len(members))[:, None]] = 1
    return splits
