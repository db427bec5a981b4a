"""Trial records as DataFrames."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from farroom.results.columns import (
    BOUND_COLUMNS,
    CURVE_COLUMNS,
    FIGURES,
    LAST_COLUMNS,
    PROVENANCE_COLUMNS,
    RECORD_COLUMNS,
    TEXT_COLUMNS,
    TRIAL_COLUMNS,
    is_reserved,
    metric_column,
)
from farroom.results.pooling import Entry
from farroom.results.records import CurvePoint
from farroom.results.scales import task_scales
from farroom.results.tracks import spelt_alike, track_of

SOLVED = 0.5
"""A policy solves a task when at least this share of its evaluation episodes succeed."""
MOST_POINTS = 100


def _as_columns(metrics: Mapping[str, float]) -> dict[str, float]:
    return {metric_column(name): value for name, value in metrics.items()}


def area_under_curve(curve: Sequence[CurvePoint]) -> float | None:
    """The mean evaluation score over training, by the trapezoid rule between the marks."""
    if len(curve) < 2 or curve[-1].step == curve[0].step:
        return None
    steps, scores = [point.step for point in curve], [point.score for point in curve]
    return float(np.trapezoid(scores, steps)) / (steps[-1] - steps[0])


def trials_frame(
    entries: Sequence[Entry], ranges: Mapping[str, tuple[float, float]]
) -> pd.DataFrame:
    """One row per trial. Only a finished trial has figures; what was not measured is NaN."""
    rows = []
    for entry in entries:
        record = entry.record
        low, high = ranges.get(entry.task, (None, None))
        row: dict[str, Any] = {}
        if record.status == "done":
            row = {name: getattr(record.figures, name) for name in FIGURES}
            metrics = dict(record.figures.metrics)
            # A CSV has no curve, and may give the area instead.
            row["auc"] = (
                area_under_curve(record.curve) if record.curve else metrics.pop("auc", None)
            )
            row["solved_step"] = next(
                (point.step for point in record.curve if (point.success or 0) >= SOLVED), None
            )
            row |= _as_columns(metrics)
        row |= {name: getattr(record, name) for name in ("suite", "seed", "status", "device")}
        row |= {name: getattr(record, name) for name in RECORD_COLUMNS}
        row |= {name: getattr(record.provenance, name) for name in PROVENANCE_COLUMNS}
        row |= dict(zip(BOUND_COLUMNS, record.score_bounds or (None, None), strict=True))
        row |= {"task": entry.task, "agent": entry.agent, "track": track_of(record.grants)}
        rows.append(row | {"score_low": low, "score_high": high})
    frame = pd.DataFrame(rows)
    columns = dict.fromkeys([*TRIAL_COLUMNS, *FIGURES, *frame.columns])
    frame = frame.reindex(columns=[c for c in columns if c not in LAST_COLUMNS] + LAST_COLUMNS)
    numeric = [c for c in frame.columns if c not in TEXT_COLUMNS and c != "seed"]
    frame = frame.astype(dict.fromkeys(numeric, float))
    span = frame["score_high"] - frame["score_low"]
    frame["normalised"] = (frame["score"] - frame["score_low"]) / span + 0.0  # Never -0.0.
    frame["track"] = spelt_alike(list(frame["track"]))
    for name in _varied_settings(entries):
        column = "setting_" * (name in frame or is_reserved(name)) + name
        frame[column] = [_flat(entry.record.agent_settings.get(name)) for entry in entries]
    return frame


def _varied_settings(entries: Sequence[Entry]) -> list[str]:
    """The settings that take several values for one class of agent on one task."""
    pairs = {(entry.task, entry.record.agent_id): entry.record for entry in entries}
    values = defaultdict(set)
    for (task, _), record in pairs.items():
        for name, value in record.agent_settings.items():
            values[task, record.recipe and record.recipe.agent, name].add(_flat(value))
    return list(dict.fromkeys(key[-1] for key, found in values.items() if len(found) > 1))


def _flat(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict) else value


def metric_columns(trials: pd.DataFrame) -> list[str]:
    """The columns that hold the environments' own measures."""
    before_settings = takewhile(lambda column: column not in LAST_COLUMNS, trials.columns)
    return [column for column in before_settings if column not in {*TRIAL_COLUMNS, *FIGURES}]


def curves_frame(entries: Sequence[Entry], trials: pd.DataFrame) -> pd.DataFrame:
    """One row per finished trial and evaluation mark, with its metrics and diagnostics.

    `failed_seeds` is how many of the agent's seeds failed on the task, and so have no rows.
    `failed_score` is what each of those counts as.
    """
    rows = [
        point.diagnostics
        | _as_columns(point.metrics)
        | {"task": entry.task, "agent": entry.agent, "seed": entry.record.seed}
        | {name: getattr(point, name) for name in CURVE_COLUMNS[3:]}
        for entry in entries
        if entry.record.status == "done"
        for point in entry.record.curve
    ]
    frame = pd.DataFrame(rows)
    frame = frame.reindex(columns=list(dict.fromkeys([*CURVE_COLUMNS, *frame.columns])))
    failed = (trials["status"] == "failed").groupby([trials["task"], trials["agent"]]).sum()
    worst = {task: scale.sign * scale.failed + 0.0 for task, scale in task_scales(trials).items()}
    frame["failed_seeds"] = failed.reindex(pd.MultiIndex.from_frame(frame[["task", "agent"]])).array
    frame["failed_score"] = frame["task"].map(worst)
    return frame.astype(dict.fromkeys([*CURVE_COLUMNS[4:], "failed_score"], float))


def with_failed_seeds(curves: pd.DataFrame) -> pd.DataFrame:
    """The curves, and for each failed seed the worst result at each mark of its agent's others."""
    marks = curves.drop_duplicates(["task", "agent", "step"]).reset_index(drop=True)
    marks = marks.loc[marks.index.repeat(marks["failed_seeds"])]
    worst = marks[["task", "agent", "step"]].assign(score=marks["failed_score"].array)
    for name in ("success", "rooms", "cells"):
        worst[name] = 0 * marks[name].to_numpy()
    return pd.concat([curves, worst], ignore_index=True)


def on_shared_steps(curves: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """One task's curves. Seeds that were measured at different steps are interpolated."""
    parts = []
    for _, points in curves.groupby("agent", sort=False):
        seeds = [own for _, own in points.groupby("seed")]
        steps = {tuple(own["step"]) for own in seeds}
        if points["training_s"].notna().any() or (len(steps) == 1 and len(seeds[0]) <= MOST_POINTS):
            parts.append(points)
            continue
        shared = np.linspace(max(s[0] for s in steps), min(s[-1] for s in steps), MOST_POINTS)
        for own in seeds:
            values = {name: np.interp(shared, own["step"], own[name]) for name in metrics}
            parts.append(own.iloc[[0] * MOST_POINTS].assign(step=shared, **values))
    return pd.concat(parts, ignore_index=True)
