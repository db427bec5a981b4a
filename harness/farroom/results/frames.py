"""Trial records as DataFrames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from farroom.results.columns import (
    CURVE_COLUMNS,
    FIGURES,
    LAST_COLUMNS,
    TEXT_COLUMNS,
    TRIAL_COLUMNS,
    metric_column,
)
from farroom.results.pooling import Entry
from farroom.results.records import CurvePoint
from farroom.results.tracks import track_of

SOLVED = 0.5
"""A policy solves a task when at least this share of its evaluation episodes succeed."""


def _apart(metrics: Mapping[str, float]) -> dict[str, float]:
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
            row |= _apart(metrics)
        row |= {name: getattr(record, name) for name in ("suite", "seed", "status", "device")}
        row |= {name: getattr(record, name) for name in LAST_COLUMNS[2:6]}
        row |= {name: getattr(record.provenance, name) for name in LAST_COLUMNS[6:]}
        row |= {"task": entry.task, "agent": entry.agent, "track": track_of(record.grants)}
        rows.append(row | {"score_low": low, "score_high": high})
    frame = pd.DataFrame(rows)
    columns = dict.fromkeys([*TRIAL_COLUMNS, *FIGURES, *frame.columns])
    frame = frame.reindex(columns=[c for c in columns if c not in LAST_COLUMNS] + LAST_COLUMNS)
    numeric = [c for c in frame.columns if c not in TEXT_COLUMNS and c != "seed"]
    frame = frame.astype(dict.fromkeys(numeric, float))
    span = frame["score_high"] - frame["score_low"]
    frame["normalised"] = (frame["score"] - frame["score_low"]) / span
    return frame


def metric_columns(trials: pd.DataFrame) -> list[str]:
    """The columns that hold the environments' own measures."""
    return [c for c in trials.columns if c not in {*TRIAL_COLUMNS, *FIGURES, *LAST_COLUMNS}]


def curves_frame(entries: Sequence[Entry]) -> pd.DataFrame:
    """One row per finished trial and evaluation mark, with its metrics and diagnostics."""
    rows = [
        point.diagnostics
        | _apart(point.metrics)
        | {"task": entry.task, "agent": entry.agent, "seed": entry.record.seed}
        | {name: getattr(point, name) for name in CURVE_COLUMNS[3:]}
        for entry in entries
        if entry.record.status == "done"
        for point in entry.record.curve
    ]
    frame = pd.DataFrame(rows)
    frame = frame.reindex(columns=list(dict.fromkeys([*CURVE_COLUMNS, *frame.columns])))
    return frame.astype(dict.fromkeys(CURVE_COLUMNS[4:], float))
