"""Which agents the data separate, and the ranks that follow."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from farroom.statistics.aggregates import interquartile_mean
from farroom.statistics.intervals import MINIMUM_SEEDS, TAIL, Floats, mean_of

SPLITS = 4000
"""Every permutation of two agents' seeds is tried, up to this many."""
MID_TAIL = 0.02
"""The one-sided level for the mid-p, which counts ties as half. It leaves a margin under 5%."""

Scores = Sequence[Floats]
"""One agent's scores: an array of seeds for each task."""


def rank_ranges(agents: Sequence[Scores]) -> list[tuple[int, int]]:
    """The best and worst rank that the data allow each agent. All ran the same tasks."""
    beats = np.zeros((len(agents), len(agents)), dtype=bool)
    for first, second in combinations(range(len(agents)), 2):
        leader = separation(agents[first], agents[second])
        beats[first, second], beats[second, first] = leader > 0, leader < 0
    return [
        (1 + int(above), len(agents) - int(below))
        for above, below in zip(beats.sum(0), beats.sum(1), strict=True)
    ]


def separation(first: Scores, second: Scores) -> int:
    """1 if the first agent is better, -1 if the second is, and 0 if the seeds cannot tell.

    It is a two-sided permutation test at 5%, which exchanges seeds within each task. The statistic
    is the difference of the IQMs, and that of the means breaks its ties.
    """
    if min(map(len, (*first, *second))) < MINIMUM_SEEDS:
        return 0
    pooled = [np.append(np.sort(x), np.sort(y)) for x, y in zip(first, second, strict=True)]
    sizes = tuple(
        (len(x), len(y), bool(np.ptp(both)))
        for x, y, both in zip(first, second, pooled, strict=True)
    )
    splits = math.prod(math.comb(m + n, m) for m, n, varies in sizes if varies)
    if splits * TAIL < 1:
        return _separation_of_few_seeds(first, second)

    dealt = [both[order] for both, order in zip(pooled, _orders(sizes, splits), strict=True)]
    ours = [runs[:, : len(x)] for runs, x in zip(dealt, first, strict=True)]
    theirs = [runs[:, len(x) :] for runs, x in zip(dealt, first, strict=True)]
    iqms = interquartile_mean(ours) - interquartile_mean(theirs)
    means = np.mean([x.mean(-1) - y.mean(-1) for x, y in zip(ours, theirs, strict=True)], axis=0)
    rounding = 1e-12 * max(np.abs(both).max() for both in pooled)

    def order(iqm: Floats, mean: Floats) -> Floats:
        decisive = np.where(np.abs(iqm) > rounding, iqm, mean)
        return np.asarray(np.sign(decisive) * (np.abs(decisive) > rounding))

    leader = int(order(iqms[0], means[0]))
    beyond = leader * order(iqms - iqms[0], means - means[0])
    p, mid_p = (beyond >= 0).mean(), (beyond.mean() + 1) / 2
    return leader * bool(p <= TAIL and mid_p <= MID_TAIL)


def _separation_of_few_seeds(first: Scores, second: Scores) -> int:
    """For 3 seeds against 3 or 4 on the one task that varies, where no permutation reaches 5%.

    Every seed of one agent must beat every seed of the other, and Welch's test must agree.
    """
    for x, y in zip(first, second, strict=True):
        if x.min() > y.max() or y.min() > x.max():
            difference = mean_of([x]).minus(mean_of([y]))
            low, high = difference.interval()
            return 0 if low <= 0 <= high else int(np.sign(difference.value))
    return 0


@lru_cache(maxsize=4)
def _orders(sizes: tuple[tuple[int, int, bool], ...], splits: int) -> list[NDArray[np.intp]]:
    """For each task, [splits, seeds] orders of both agents' seeds. The first is the real one."""
    if splits > SPLITS:
        generator = np.random.default_rng(0)
        orders = [generator.random((SPLITS, m + n)).argsort(axis=1) for m, n, _ in sizes]
        for order in orders:
            order[0].sort()
        return orders
    choices = [
        np.array(
            [
                [*chosen, *(seed for seed in range(m + n) if seed not in chosen)]
                for chosen in (combinations(range(m + n), m) if varies else [range(m)])
            ]
        )
        for m, n, varies in sizes
    ]
    orders, remaining = [], np.arange(splits)
    for choice in choices:
        remaining, picks = np.divmod(remaining, len(choice))
        orders.append(choice[picks])
    return orders
