"""Judging a suite's claims on its trials."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from farroom.results.choice import Choice
from farroom.results.columns import NEGATED_SCORE, TEXT_COLUMNS
from farroom.results.pooling import Entry
from farroom.results.records import Claim
from farroom.results.scales import SUCCESS, is_share, scale_of, task_scale
from farroom.results.sources import Source
from farroom.statistics.aggregates import mean_interval
from farroom.statistics.intervals import MINIMUM_SEEDS, Floats, Interval
from farroom.statistics.permutation import p_of_drop, smallest_p
from farroom.statistics.samples import ROUNDING, Sample, Scale

LEVEL = 0.05
"""Three seeds a side give p = 1/20 when every seed of one beats every seed of the other."""

COUNTS = ("rooms", "cells")

COLUMNS = ["text", "verdict", "metric", "evidence", "p_value"]

Labels = tuple[tuple[str, str], ...]
"""The (task, agent) labels that a claim's "task/agent" stands for."""


class UndecidedError(Exception):
    """The trials cannot decide a claim. The message says why."""


def judge_claims(
    sources: Sequence[Source], entries: Sequence[Entry], trials: pd.DataFrame, choice: Choice
) -> pd.DataFrame:
    """A claim that a source did not run is left out if another did, or if it was not chosen."""
    rows = {}
    trials = trials.assign(**{NEGATED_SCORE: 0.0 - trials["score"]})
    task_names = {entry.task: entry.record.task for entry in entries}
    for source in sources:
        labels: dict[str, dict[tuple[str, str], None]] = {}
        for entry in entries:
            if entry.source is source:
                name = f"{entry.record.task}/{entry.record.agent}"
                labels.setdefault(name, {})[entry.task, entry.agent] = None
        for claim in source.claims:
            names = claim.pairs
            pairs = tuple(tuple(labels.get(name, ())) for name in names)
            try:
                sides = [
                    _values(trials, name, found, claim.metric)
                    for name, found in zip(names, pairs, strict=True)
                ]
                tasks = {found[0][0] for found in pairs}
                if len({task_names[task] for task in tasks}) < len(tasks):
                    raise UndecidedError(f"{' and '.join(names)} ran under different protocols")
                shown = ["/".join(found[0]) for found in pairs]
                if claim.of:
                    means = [
                        _mean(values, trials[trials["task"] == found[0][0]], claim.metric)
                        for values, found in zip(sides, pairs, strict=True)
                    ]
                    result = _bound(claim, list(map(_describe, shown, sides)), means)
                else:
                    result = _order(shown, *sides)
            except UndecidedError as reason:
                result = "undecided", str(reason), math.nan
            if not all(pairs) and not all(
                choice.keeps(*name.partition("/")[::2]) for name in names
            ):
                continue
            rows[claim, pairs] = (claim.text, result[0], claim.metric, *result[1:])
    run = {claim for claim, pairs in rows if all(pairs)}
    kept = [row for (claim, pairs), row in rows.items() if all(pairs) or claim not in run]
    return pd.DataFrame(kept, columns=COLUMNS)


def _values(trials: pd.DataFrame, name: str, pairs: Labels, metric: str) -> Floats:
    if not pairs:
        raise UndecidedError(f"{name} was not run")
    if len(pairs) > 1:
        raise UndecidedError(f"{name} was run in {len(pairs)} versions, which are not pooled")
    rows = trials[(trials["task"] == pairs[0][0]) & (trials["agent"] == pairs[0][1])]
    for seed, status in zip(rows["seed"], rows["status"], strict=True):
        if status != "done":
            raise UndecidedError(f"{name}, seed {seed}: {status.replace('_', ' ')}")
    if metric not in rows or metric in TEXT_COLUMNS or rows[metric].isna().all():
        raise UndecidedError(f"{name} has no {metric}")
    if missing := int(rows[metric].isna().sum()):
        raise UndecidedError(f"{name} has no {metric} in {missing} of {len(rows)} seeds")
    return rows[metric].to_numpy(float)


def _mean(values: Floats, task: pd.DataFrame, metric: str) -> Interval:
    """The mean of one agent's values of a metric. `task` holds every agent's trials."""
    if metric in ("score", "normalised", NEGATED_SCORE):
        scoring = task_scale(task)
        low, high = scoring.reference if metric == "normalised" else (0, 1)
        scale = scoring.scale.mapped(low, high - low)
        sign = {"score": scoring.sign, NEGATED_SCORE: -scoring.sign}.get(metric, 1)
    else:
        everyone, sign = task[metric].dropna().to_numpy(float), 1
        scale = scale_of(everyone)
        if metric == "success" or (metric not in COUNTS and is_share(everyone)):
            scale = SUCCESS
    sample = Sample(sign * values, scale)
    if np.ptp(sample.shares) < ROUNDING:
        sample = Sample(sample.scores, _open_ended(sample))
    return mean_interval([sample]).signed(sign)


def _open_ended(sample: Sample) -> Scale:
    """Widen the scale past an end where all seeds agree, unless that end is a true bound."""
    (nothing, everything), (least, most) = sample.ends, sample.scale.bounds
    span, share = everything - nothing, sample.shares[0]
    if share < ROUNDING:
        nothing = max(nothing - span, least)
    elif share > 1 - ROUNDING:
        everything = min(everything + span, most)
    return Scale((nothing, everything), (least, most))


def _bound(claim: Claim, described: list[str], means: list[Interval]) -> tuple[str, str, float]:
    """A bound holds if the whole 95% interval meets it, and is contradicted if none of it does."""
    found = " over ".join(described)
    mean, divisor = means if claim.over else (means[0], Interval(1, 1, 1))
    if divisor.value <= 0:
        fix = f"; to compare costs, use the metric {NEGATED_SCORE}" * (claim.metric == "score")
        raise UndecidedError(f"{found}: a ratio needs a divisor above 0{fix}")
    if claim.over:
        found += f" is {mean.value / divisor.value:.3g}"
    bounds = [
        (words, sign, bound)
        for words, sign, bound in (("at least", 1, claim.at_least), ("at most", -1, claim.at_most))
        if bound is not None
    ]
    evidence = f"{found}; claimed {' and '.join(f'{words} {b:g}' for words, _, b in bounds)}"
    if math.isnan(mean.low + divisor.low):
        raise UndecidedError(f"{evidence}; {MINIMUM_SEEDS} seeds are needed")
    if divisor.low <= 0:
        raise UndecidedError(f"{evidence}; the divisor may be 0")
    margins = [_excess(mean, bound, divisor).signed(sign) for _, sign, bound in bounds]
    rounding = ROUNDING * (mean.high - mean.low)
    if any(margin.high < -rounding for margin in margins):
        return "contradicted", evidence, math.nan
    if all(margin.low >= -rounding for margin in margins):
        return "holds", evidence, math.nan
    raise UndecidedError(f"{evidence}; these seeds cannot tell")


def _excess(mean: Interval, factor: float, divisor: Interval) -> Interval:
    """mean - factor * divisor, whose sign decides a ratio as in Fieller's theorem.

    The two independent means' distances to their limits add in quadrature.
    """
    value, low, high = (abs(factor) * x for x in divisor.signed(-factor))
    down = math.hypot(mean.value - mean.low, value - low)
    up = math.hypot(mean.high - mean.value, high - value)
    return Interval(mean.value + value, mean.value + value - down, mean.value + value + up)


def _order(names: list[str], higher: Floats, lower: Floats) -> tuple[str, str, float]:
    evidence = f"{_describe(names[0], higher)} against {_describe(names[1], lower)}"
    if smallest_p(len(higher), len(lower)) > LEVEL:
        return "undecided", f"{evidence}; 3 seeds a side are needed", math.nan
    forward = float(p_of_drop(higher[:, None], lower[:, None], LEVEL)[0])
    backward = float(p_of_drop(lower[:, None], higher[:, None], LEVEL)[0])
    if backward <= LEVEL:
        return "contradicted", evidence, backward
    return "holds" if forward <= LEVEL else "undecided", evidence, forward


def _describe(name: str, values: Floats) -> str:
    def number(value: float) -> str:
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"

    if len(values) == 1:
        return f"{name} {number(values[0])} (1 seed)"
    if np.ptp(values) == 0:
        return f"{name} {number(values[0])} (all {len(values)} seeds)"
    spread = f"from {number(values.min())} to {number(values.max())}"
    return f"{name} {number(values.mean())} ({len(values)} seeds, {spread})"
