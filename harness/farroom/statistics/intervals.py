"""95% intervals for few seeds.

Seeds lie along the last axis. Any axes before it are separate data sets, which lets the tests
simulate thousands at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit

Floats = NDArray[np.float64]

MINIMUM_SEEDS = 3
TAIL = 0.025


class Interval(NamedTuple):
    """A figure and its 95% limits, which are NaN where there are too few seeds."""

    value: float
    low: float = math.nan
    high: float = math.nan

    def signed(self, sign: float) -> "Interval":
        """The interval of the figure times 1 or -1."""
        return self if sign > 0 else Interval(0.0 - self.value, 0.0 - self.high, 0.0 - self.low)


@dataclass(frozen=True)
class Estimate:
    value: Floats
    variance: Floats
    """The squared standard error. It is NaN with too few seeds, and 0 if no seed moves `value`."""
    freedom: Floats

    def interval(self) -> tuple[Floats, Floats]:
        """Student's interval. It is NaN without a variance, since zero width would be untrue."""
        half = stdtrit(self.freedom, 1 - TAIL) * np.sqrt(self.variance)
        half = np.where(self.variance > 0, half, np.nan)
        return self.value - half, self.value + half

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


def binomial(successes: int, seeds: int) -> Interval:
    """The share of seeds that succeeded, with its Clopper-Pearson interval."""
    if seeds < MINIMUM_SEEDS:
        return Interval(successes / seeds)
    failures = seeds - successes
    low = betaincinv(successes, failures + 1, TAIL) if successes > 0 else 0.0
    high = betaincinv(successes + 1, failures, 1 - TAIL) if failures > 0 else 1.0
    return Interval(successes / seeds, float(low), float(high))
