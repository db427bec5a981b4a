"""Scores aggregated over tasks (Agarwal et al., 2021), with intervals that hold for few seeds.

A percentile bootstrap is too narrow at five seeds. Here the bootstrap gives only the standard
error, and the interval is Student's.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from farroom.statistics.intervals import (
    MINIMUM_SEEDS,
    TAIL,
    Estimate,
    Floats,
    mean_of,
    pooled_freedom,
    seed_variance,
)

RESAMPLES = 1000


def interquartile_mean(tasks: Sequence[Floats], *, rounded: bool = True) -> Floats:
    """The mean after dropping a quarter of the runs from each end: of 15, 3 or, unrounded, 3.75.

    Every task weighs the same, or losing seeds on a hard task would raise the figure.
    """
    runs, seeds = np.concatenate(tasks, axis=-1), np.array([each.shape[-1] for each in tasks])
    count = runs.shape[-1]
    weights = np.repeat(count / len(tasks) / seeds, seeds)
    if np.ptp(seeds):
        weights = weights[np.argsort(runs, axis=-1)]
    cut = count // 4 if rounded else count / 4
    edges = np.clip(weights.cumsum(-1).round(9), cut, count - cut)
    kept, runs = np.diff(edges, prepend=cut), np.sort(runs, axis=-1)
    # Counting from a kept run leaves no rounding error where all the kept ones are equal.
    first = np.take_along_axis(runs, np.broadcast_to(kept, runs.shape).argmax(-1)[..., None], -1)
    return np.asarray(first[..., 0] + ((runs - first) * kept).sum(-1) / (count - 2 * cut))


def point_aggregates(tasks: Sequence[Floats]) -> dict[str, Floats]:
    means = np.stack([scores.mean(-1) for scores in tasks], axis=-1)
    shortfalls = [np.maximum(1 - scores, 0).mean(-1) for scores in tasks]
    return {
        "median": np.median(means, axis=-1),
        "iqm": interquartile_mean(tasks),
        "optimality_gap": np.mean(shortfalls, axis=0),
    }


def aggregate(tasks: Sequence[Floats]) -> dict[str, Estimate]:
    """Mean, median, IQM and optimality gap of one array [..., seeds] per task."""
    mean = mean_of(tasks)
    points = point_aggregates(tasks)
    seeds = np.array([scores.shape[-1] for scores in tasks], dtype=float)
    if seeds.min() < MINIMUM_SEEDS:
        bare = {name: Estimate(v, mean.variance, mean.freedom) for name, v in points.items()}
        return {"mean": mean, **bare}

    generator = np.random.default_rng(0)
    resampled = [_resample(scores, generator) for scores in tasks]
    shifts = _centred(np.stack([scores.mean(-1) for scores in resampled], axis=-2))
    shift_variance = (shifts**2).mean(-1)
    replicates = point_aggregates(resampled)
    runs = np.concatenate(tasks, axis=-1)
    corrections = {
        "median": points["median"] - replicates["median"].mean(-1),
        "iqm": interquartile_mean(tasks, rounded=False) - points["iqm"],
    }
    estimates = {"mean": mean}
    for name, value in points.items():
        deviations = _centred(replicates[name])
        variance = (deviations**2).mean(-1)
        if name == "optimality_gap":  # Only the runs that fall short tell of its spread.
            variance = np.where((runs < 1).sum(-1) >= MINIMUM_SEEDS, variance, np.nan)
        # A median may hang on one task, and then has only that task's degrees of freedom.
        covariance = (shifts * deviations[..., None, :]).mean(-1)
        parts = covariance**2 / np.where(shift_variance > 0, shift_variance, 1)
        freedom = pooled_freedom(parts, seeds - 1)
        estimates[name] = Estimate(value, variance, freedom, corrections.get(name, 0.0))
    if len(tasks) <= 2:
        estimates["median"] = mean
    return estimates


def _resample(scores: Floats, generator: np.random.Generator) -> Floats:
    """A smoothed bootstrap: [..., seeds] -> [..., RESAMPLES, seeds].

    Resampling n seeds shrinks their variance by s^2 / n. Noise of that variance restores it.
    """
    seeds = scores.shape[-1]
    drawn = np.sort(scores, axis=-1)[..., generator.integers(seeds, size=(RESAMPLES, seeds))]
    width = np.sqrt(seed_variance(scores) / seeds)[..., None, None]
    return np.asarray(drawn + width * generator.standard_normal((RESAMPLES, seeds)))


def _centred(replicates: Floats) -> Floats:
    offsets = replicates - replicates[..., :1]  # Exactly 0 where all are equal.
    return np.asarray(offsets - offsets.mean(-1, keepdims=True))


def probability_of_improvement(
    tasks: Sequence[tuple[Floats, Floats]],
) -> tuple[Floats, Floats, Floats]:
    """How often a run of the first agent beats one of the second, with a tie counted as half.

    The interval is Wilson's. A task of m and n seeds counts as 3mn / (m + n + 1) draws, which
    gives the Mann-Whitney statistic's variance.
    """
    chance = np.mean(
        [(np.sign(x[..., :, None] - y[..., None, :]).mean((-2, -1)) + 1) / 2 for x, y in tasks],
        axis=0,
    )
    m, n = np.array([(x.shape[-1], y.shape[-1]) for x, y in tasks]).T
    if min(m.min(), n.min()) < MINIMUM_SEEDS:
        return chance, chance * np.nan, chance * np.nan
    weight = ndtri(1 - TAIL) ** 2 * ((m + n + 1) / (3 * m * n)).sum() / len(tasks) ** 2
    centre = (chance + weight / 2) / (1 + weight)
    half = np.sqrt(weight * chance * (1 - chance) + weight**2 / 4) / (1 + weight)
    return chance, centre - half, centre + half


def performance_profile(tasks: Sequence[Floats], thresholds: Floats) -> Floats:
    """The share of runs that score above each threshold, with every task weighing the same."""
    return np.asarray(np.mean([(s[:, None] > thresholds).mean(0) for s in tasks], axis=0))
