"""What each task's figures can be, which way is better, and what a failed seed counts as."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from farroom.statistics.intervals import Floats
from farroom.statistics.samples import Sample, Scale

SUCCESS_MARGIN = 0.2
"""Where a task defines success, a seed this near a bound has succeeded or failed outright."""
SHARE_MARGIN = 0.05
"""That margin for scores from 0 to 1 on a task that defines no success."""
SUCCESS = Scale((0.0, 1.0), (0.0, 1.0), SUCCESS_MARGIN)
UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class TaskScale:
    """A task's scale. The other fields describe the score times `sign`, so higher is better."""

    sign: int
    """-1 where a lower score is better, and 1 otherwise."""
    scale: Scale
    failed: float
    """What a failed seed counts as."""
    reference: tuple[float, float]
    """The values that normalise to 0 and 1."""
    relative: bool
    """The task has neither a range nor two bounds, so `reference` ends at the best run."""

    def sample(self, scores: Floats, *, normalised: bool = False) -> Sample:
        """Raw scores, turned so that higher is better."""
        low, high = self.reference if normalised else (0, 1)
        values = (self.sign * scores - low) / (high - low) + 0.0
        return Sample(values, self.scale.mapped(low, high - low))


def task_scales(trials: pd.DataFrame) -> dict[str, TaskScale]:
    return {str(task): task_scale(rows) for task, rows in trials.groupby("task", sort=False)}


def task_scale(trials: pd.DataFrame) -> TaskScale:
    """The scale of one task, from all its trials, so that its agents share it."""
    low, high = trials[["score_low", "score_high"]].to_numpy(float)[0]
    sign = -1 if high < low else 1
    given = None if math.isnan(low) else (sign * float(low), sign * float(high))
    scores = trials["score"].dropna().to_numpy(float)
    least, most = sorted(sign * bound for bound in _score_bounds(trials, scores))
    margin = SHARE_MARGIN * (sorted((sign * least, sign * most)) == [0, 1])
    if trials["success"].notna().any():
        margin = SUCCESS_MARGIN
    scores = sign * scores
    scale = scale_of(scores, (least, most), given, margin)
    nothing, best = scale.ends[0], float(scores.max(initial=-math.inf))
    failed = nothing
    if math.isinf(least) and nothing < min(given[0] if given else 0, 0):
        # Nothing says how bad a score can be, so a failure must be clearly worse than any seen.
        failed = max(nothing - (best - nothing), scale.bounds[0])
    relative = given is None and scale.ends != scale.bounds
    reference = given or scale.ends
    if relative and scores.any():
        reference = (nothing if nothing < best else 2 * best, best)
    return TaskScale(sign, scale, failed, reference, relative)


def scale_of(
    values: Floats,
    bounds: tuple[float, float] = UNBOUNDED,
    given: tuple[float, float] | None = None,
    margin: float = 0.0,
) -> Scale:
    """The scale of some values, from their true `bounds` and the range `given` to normalise them.

    Where a bound is not known, values that never change sign are taken to stop at 0.
    """
    known = [*values, *(given or ())] or [0.0]
    worst, best = float(min(known)), float(max(known))
    least, most = min(bounds[0], worst), max(bounds[1], best)
    nothing, everything = (least if math.isfinite(least) else worst), best
    if math.isinf(least) and worst >= 0:
        least, nothing = 0.0, given[0] if given and given[0] <= worst else 0.0
    if math.isfinite(most):
        everything = most
    elif best <= 0 and worst < 0:
        most, everything = 0.0, best if best > nothing else 0.0
    ends = nothing, everything if everything > nothing else nothing + 1
    return Scale(ends, (least, most), margin)


def is_share(values: Floats) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def _score_bounds(trials: pd.DataFrame, scores: Floats) -> tuple[float, float]:
    """The stated bounds. Scores from 0 to 1 are a share, unless the task's range is wider."""
    least, most = trials["min_possible_score"].min(), trials["max_possible_score"].max()
    if pd.notna(least) or pd.notna(most):
        return float(np.fmax(least, -math.inf)), float(np.fmin(most, math.inf))
    ranges = trials[["score_low", "score_high"]].dropna().to_numpy(float)
    is_success = scores.any() and np.allclose(trials["score"], trials["success"], equal_nan=True)
    return (0.0, 1.0) if is_share(scores) and (is_share(ranges) or is_success) else UNBOUNDED


def counted(trials: pd.DataFrame, scales: dict[str, TaskScale]) -> pd.DataFrame:
    """The finished and the failed trials, with the worst result in place of each that failed.

    An interrupted trial says nothing of its agent, and is left out.
    """
    rows = trials[trials["status"].isin(["done", "failed"])].copy()
    failed = rows["status"] == "failed"
    if not failed.any():
        return rows
    worst = rows["task"].map({task: s.sign * s.failed + 0.0 for task, s in scales.items()})
    rows["score"] = rows["score"].mask(failed, worst)
    span = rows["score_high"] - rows["score_low"]
    rows["normalised"] = (rows["score"] - rows["score_low"]) / span + 0.0
    signs = rows["task"].map({task: scale.sign for task, scale in scales.items()})
    for name in ("auc", "trajectory_score", "success", "rooms", "cells"):
        value: pd.Series[float] | float = 0.0
        if name in ("auc", "trajectory_score"):
            seen = (signs * rows[name]).groupby(rows["task"]).transform("min")
            value = signs * seen.clip(upper=signs * worst)
        measured = rows.groupby(["task", "agent"])[name].transform("count") > 0
        rows[name] = rows[name].mask(failed & measured, value)
    return rows
