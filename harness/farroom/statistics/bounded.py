"""The margins of 95% intervals for all-or-nothing scores, whose spread few seeds may not show.

The method is Gaffke's (2005): a Bayesian bootstrap with one further run, at the worst score for the
lower limit and at the best for the upper. For scores of 0 and 1 it is Clopper and Pearson's.
Each function returns the distances from the figure down and up to its limits.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv

from farroom.statistics.intervals import TAIL, Floats, mean_of
from farroom.statistics.samples import Sample

DRAWS = 2000

Margins = tuple[float, float]


def mean_margins(samples: Sequence[Sample], spans: Floats) -> Margins:
    """For the sum over tasks of `spans` times the mean of `Sample.shares`.

    The tasks' runs are pooled, and the further run weighs as much as the heaviest of them.
    """
    seeds = np.array([len(sample.scores) for sample in samples])
    weights = np.repeat(spans / seeds / (spans / seeds).max(), seeds)
    shares = np.concatenate([sample.shares for sample in samples])

    def drop(shares: Floats) -> float:
        if not shares.any():
            return 0.0
        lowest = shares.max() * betaincinv(*_beta_shape(shares, weights), TAIL)
        return float(spans.sum() * (np.average(shares, weights=weights) - lowest))

    return drop(shares), drop(1 - shares)


def _beta_shape(shares: Floats, weights: Floats) -> tuple[float, float]:
    """The beta distribution with the bootstrap's mean and variance, in units of the best share.

    It is the bootstrap's own distribution if the shares that are not 0 are equal.
    """
    scaled, total = shares / shares.max(), weights.sum() + 1
    mean = weights @ scaled / total
    variance = (weights @ (scaled - mean) ** 2 + mean**2) / total / (total + 1)
    size = mean * (1 - mean) / variance - 1
    return mean * size, (1 - mean) * size


def median_margins(samples: Sequence[Sample]) -> Margins:
    """For the median of the tasks' means. A graded task's mean is drawn from Student's t."""
    generator = np.random.default_rng(0)
    means = np.array([sample.scores.mean() for sample in samples])
    lower, upper = np.tile(means, (2, DRAWS, 1))

    def draw(shares: Floats) -> Floats:
        if not shares.any():
            return np.zeros(DRAWS)
        shape = _beta_shape(shares, np.ones_like(shares))
        return np.asarray(shares.max() * generator.beta(*shape, DRAWS))

    for task, sample in enumerate(samples):
        if sample.all_or_nothing:
            nothing, everything = sample.ends
            lower[:, task] = nothing + (everything - nothing) * draw(sample.shares)
            upper[:, task] = everything - (everything - nothing) * draw(1 - sample.shares)
        else:
            mean = mean_of([sample.scores])
            errors = np.sqrt(mean.variance) * generator.standard_t(mean.freedom, DRAWS)
            lower[:, task] = upper[:, task] = mean.value + errors
    low = np.quantile(np.median(lower, axis=1), TAIL)
    high = np.quantile(np.median(upper, axis=1), 1 - TAIL)
    median = np.median(means)
    return max(float(median - low), 0), max(float(high - median), 0)


def iqm_margins(samples: Sequence[Sample], iqm: float) -> Margins:
    """For the interquartile mean. Tasks that are not all-or-nothing are held fixed.

    It is never less than the mean's margin on a typical task: the IQM stays at 1 until a quarter of
    the runs fail, and would otherwise make a few successes look like certainty.
    """
    moving = [sample for sample in samples if sample.all_or_nothing]
    ends = np.array([sample.ends for sample in moving])
    low = _lowest_iqm(samples, 1, ends.min())
    high = -_lowest_iqm(samples, -1, -ends.max())
    span = np.median(np.ptp(ends, axis=1)) / len(samples)
    down, up = mean_margins(moving, np.full(len(moving), span))
    return max(iqm - low, down), max(high - iqm, up)


def _lowest_iqm(samples: Sequence[Sample], sign: int, worst: float) -> float:
    """The lower limit of the IQM of `sign` times the scores, with a further run at `worst`."""
    seeds = np.array([len(sample.scores) for sample in samples])
    moves = np.append(np.repeat([sample.all_or_nothing for sample in samples], seeds), True)
    runs = np.append(sign * np.concatenate([sample.scores for sample in samples]), worst)
    weights = np.append(np.repeat(1 / seeds / len(samples), seeds), 0)
    values, places = np.unique(runs, return_inverse=True)
    fixed = np.bincount(places, weights * ~moves)
    shapes = np.where(moves, weights / weights[moves].max(), 0)
    shapes[-1] = 1
    drawn = np.random.default_rng(0).standard_gamma(
        np.bincount(places, shapes), (DRAWS, len(values))
    )
    masses = fixed + weights[moves].sum() * drawn / drawn.sum(-1, keepdims=True)
    kept = np.diff(np.clip(masses.cumsum(-1), 0.25, 0.75), prepend=0.25)
    return float(np.quantile(2 * kept @ values, TAIL))
