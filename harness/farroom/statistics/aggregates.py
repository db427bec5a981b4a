"""Scores aggregated over tasks (Agarwal et al., 2021), with intervals that hold for few seeds.

Tasks with all-or-nothing scores get Gaffke's limits. The others get Student's, for which a
bootstrap gives only the standard error: its percentiles are too narrow at five seeds. The two
parts' distances to each limit add in quadrature (MOVER; Zou and Donner, 2008).
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from farroom.statistics.bounded import Margins, iqm_margins, mean_margins, median_margins
from farroom.statistics.intervals import (
    MINIMUM_SEEDS,
    TAIL,
    Floats,
    Interval,
    mean_of,
    pooled_freedom,
    seed_variance,
)
from farroom.statistics.samples import Sample, Scale

RESAMPLES = 1000
NO_MARGINS = (0.0, 0.0)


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


def mean_interval(samples: Sequence[Sample]) -> Interval:
    """The mean over tasks of each task's mean over seeds."""
    value = float(np.mean([sample.scores.mean() for sample in samples]))
    if min(len(sample.scores) for sample in samples) < MINIMUM_SEEDS:
        return Interval(value)
    student = NO_MARGINS
    if graded := [sample.scores for sample in samples if not sample.all_or_nothing]:
        estimate = mean_of(graded)
        half = float(estimate.interval()[1] - estimate.value) * len(graded) / len(samples)
        student = half, half
    gaffke = _mean_margins([sample for sample in samples if sample.all_or_nothing], len(samples))
    return _interval(value, student, gaffke, _limits(samples).mean(-1))


def aggregate(samples: Sequence[Sample]) -> dict[str, Interval]:
    """Mean, median, IQM and optimality gap of one sample per task."""
    tasks = [sample.scores for sample in samples]
    points = {name: float(value) for name, value in point_aggregates(tasks).items()}
    mean = mean_interval(samples)
    if min(map(len, tasks)) < MINIMUM_SEEDS:
        return {"mean": mean} | {name: Interval(value) for name, value in points.items()}

    student, gaffke = _student_margins(samples, points), dict.fromkeys(points, NO_MARGINS)
    if extreme := [sample for sample in samples if sample.all_or_nothing]:
        gaffke["iqm"] = iqm_margins(samples, points["iqm"])
        if len(samples) > 2:  # Which task is the median depends on both kinds at once.
            down, up = np.maximum(median_margins(samples), student["median"])
            gaffke["median"], student["median"] = (down, up), NO_MARGINS
        shortfalls = [_shortfall(sample) for sample in extreme if sample.ends[0] < 1]
        gaffke["optimality_gap"] = _mean_margins(shortfalls, len(samples))
    bounds = _limits(samples)
    limits = {
        "median": np.median(bounds, axis=-1),
        "iqm": np.sort(np.repeat(bounds, 4, axis=-1))[:, len(tasks) : -len(tasks)].mean(-1),
        "optimality_gap": np.maximum(1 - bounds[::-1], 0).mean(-1),
    }
    found = {n: _interval(points[n], student[n], gaffke[n], limits[n]) for n in points}
    return {"mean": mean} | found | ({"median": mean} if len(samples) <= 2 else {})


def _limits(samples: Sequence[Sample]) -> Floats:
    """[2, tasks]: the least and the most that each task's seeds are taken to be able to score."""
    return np.array([s.ends if s.all_or_nothing else s.scale.bounds for s in samples]).T


def _interval(value: float, student: Margins, gaffke: Margins, limits: Floats) -> Interval:
    """There is no interval where nothing moves the figure, since zero width would be untrue."""
    down, up = np.hypot(student, gaffke)
    low, high = np.clip([value - down, value + up], *limits)
    if low == high:
        return Interval(value)
    return Interval(value, min(float(low), value), max(float(high), value))


def _mean_margins(extreme: Sequence[Sample], tasks: int) -> Margins:
    """What some all-or-nothing tasks add to the interval of a mean over `tasks` tasks."""
    spans = np.array([sample.ends[1] - sample.ends[0] for sample in extreme])
    return mean_margins(extreme, spans / tasks) if extreme else NO_MARGINS


def _shortfall(sample: Sample) -> Sample:
    nothing, everything = sample.ends
    return Sample(np.maximum(1 - sample.scores, 0), Scale((max(1 - everything, 0), 1 - nothing)))


def _student_margins(samples: Sequence[Sample], points: dict[str, float]) -> dict[str, Margins]:
    """What the graded tasks add to each interval. All-or-nothing tasks are held fixed."""
    graded = [sample.scores for sample in samples if not sample.all_or_nothing]
    if not graded:
        return dict.fromkeys(points, NO_MARGINS)
    generator = np.random.default_rng(0)
    resampled = [
        np.tile(s.scores, (RESAMPLES, 1)) if s.all_or_nothing else _resample(s.scores, generator)
        for s in samples
    ]
    tasks = [sample.scores for sample in samples]
    shifts = _centred(np.stack([scores.mean(-1) for scores in resampled]))
    shift_variance = (shifts**2).mean(-1)
    replicates = point_aggregates(resampled)
    biases = {
        "median": replicates["median"].mean() - points["median"],
        "iqm": points["iqm"] - interquartile_mean(tasks, rounded=False),
    }
    margins = {}
    for name in points:
        deviations = _centred(replicates[name])
        # A median may hang on one task, and then has only that task's degrees of freedom.
        parts = (shifts * deviations).mean(-1) ** 2 / np.where(shift_variance, shift_variance, 1)
        freedom = pooled_freedom(parts, np.array([len(scores) - 1.0 for scores in tasks]))
        half = float(stdtrit(freedom, 1 - TAIL) * np.sqrt((deviations**2).mean()))
        bias = float(biases.get(name, 0))
        margins[name] = half + max(bias, 0), half + max(-bias, 0)
    # Only the runs that fall short tell of the gap's spread.
    if len(graded) == len(samples) and (np.concatenate(graded) < 1).sum() < MINIMUM_SEEDS:
        margins["optimality_gap"] = NO_MARGINS
    return margins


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
    chance = np.mean([_chance_to_beat(x[..., :, None], y[..., None, :]) for x, y in tasks], axis=0)
    m, n = np.array([(x.shape[-1], y.shape[-1]) for x, y in tasks]).T
    if min(m.min(), n.min()) < MINIMUM_SEEDS:
        return chance, chance * np.nan, chance * np.nan
    weight = ndtri(1 - TAIL) ** 2 * ((m + n + 1) / (3 * m * n)).sum() / len(tasks) ** 2
    centre = (chance + weight / 2) / (1 + weight)
    half = np.sqrt(weight * chance * (1 - chance) + weight**2 / 4) / (1 + weight)
    return chance, np.clip(centre - half, 0, chance), np.clip(centre + half, chance, 1)


def _chance_to_beat(x: Floats, y: Floats) -> Floats:
    return np.asarray(((x > y) + (x == y) / 2).mean((-2, -1)))


def performance_profile(tasks: Sequence[Floats], thresholds: Floats) -> Floats:
    """The share of runs that score above each threshold, with every task weighing the same."""
    return np.asarray(np.mean([(s[:, None] > thresholds).mean(0) for s in tasks], axis=0))
