"""95% intervals for few seeds.

Seeds lie along the last axis. Any axes before it are separate data sets, which lets the tests
simulate thousands at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit

Floats = NDArray[np.float64]

MINIMUM_SEEDS = 3
TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    value: Floats
    variance: Floats
    """The squared standard error. It is NaN with too few seeds, and 0 if no seed moves `value`."""
    freedom: Floats
    correction: Floats | float = 0.0
    """What would remove the bias of `value`. The interval is stretched that far on that side."""

    def interval(self) -> tuple[Floats, Floats]:
        """Student's interval. It is NaN without a variance, since zero width would be untrue."""
        half = stdtrit(self.freedom, 1 - TAIL) * np.sqrt(self.variance)
        half = np.where(self.variance > 0, half, np.nan)
        low, high = np.minimum(self.correction, 0) - half, np.maximum(self.correction, 0) + half
        return self.value + low, self.value + high

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference of two independent estimates, as in Welch's test."""
        parts = np.stack([self.variance, other.variance], axis=-1)
        freedoms = np.stack([self.freedom, other.freedom], axis=-1)
        return Estimate(self.value - other.value, parts.sum(-1), pooled_freedom(parts, freedoms))


def pooled_freedom(parts: Floats, freedoms: Floats) -> Floats:
    """Satterthwaite's degrees of freedom for a sum of variances: (sum v)^2 / sum(v^2 / f)."""
    spread = (parts**2 / np.maximum(freedoms, 1)).sum(-1)
    return np.where(spread > 0, parts.sum(-1) ** 2 / np.where(spread > 0, spread, 1), 1.0)


def seed_variance(scores: Floats) -> Floats:
    """The sample variance: exactly 0 for equal seeds, and NaN for too few."""
    if scores.shape[-1] < MINIMUM_SEEDS:
        return np.full(scores.shape[:-1], np.nan)
    return np.asarray((scores - scores[..., :1]).var(axis=-1, ddof=1))


def mean_of(tasks: Sequence[Floats]) -> Estimate:
    """The mean over tasks of each task's mean over seeds. The tasks are fixed, the seeds random."""
    seeds = np.array([scores.shape[-1] for scores in tasks], dtype=float)
    parts = np.stack([seed_variance(scores) for scores in tasks], axis=-1) / seeds / len(tasks) ** 2
    value = np.mean([scores.mean(-1) for scores in tasks], axis=0)
    return Estimate(value, parts.sum(-1), pooled_freedom(parts, seeds - 1))


def binomial(successes: float, seeds: int) -> tuple[float, float, float]:
    """A share and its Clopper-Pearson interval.

    `successes` may be a sum of per-seed rates. A seed counts as one draw however many episodes it
    played, because its episodes share one policy.
    """
    if seeds < MINIMUM_SEEDS:
        return successes / seeds, math.nan, math.nan
    failures = seeds - successes
    low = betaincinv(successes, failures + 1, TAIL) if successes > 0 else 0.0
    high = betaincinv(successes + 1, failures, 1 - TAIL) if failures > 0 else 1.0
    return successes / seeds, float(low), float(high)


def separated(higher: Estimate, lower: Estimate) -> NDArray[np.bool_]:
    """Whether the interval of the difference lies above 0, or all seeds agree on a difference."""
    difference = higher.minus(lower)
    unanimous = (difference.variance == 0) & (difference.value > 1e-12)
    return np.asarray(unanimous | (difference.interval()[0] > 0))


def rank_ranges(agents: Sequence[tuple[Estimate, Estimate]]) -> list[tuple[int, int]]:
    """The best and worst rank that the data allow each agent, given its (IQM, mean).

    The IQM decides. Where two IQMs are equal, as when both are 0, the mean does.
    """
    beats = np.zeros((len(agents), len(agents)), dtype=bool)
    for row, (iqm, mean) in enumerate(agents):
        for column, (other_iqm, other_mean) in enumerate(agents):
            tied = math.isclose(float(iqm.value), float(other_iqm.value), abs_tol=1e-12)
            beats[row, column] = separated(mean, other_mean) if tied else separated(iqm, other_iqm)
    return [
        (1 + int(above), len(agents) - int(below))
        for above, below in zip(beats.sum(0), beats.sum(1), strict=True)
    ]
