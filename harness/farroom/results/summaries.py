"""Tables over seeds: the leaderboard, each task's figures, and agents head to head."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from farroom.results.frames import SOLVED, metric_columns
from farroom.statistics.aggregates import aggregate, probability_of_improvement
from farroom.statistics.intervals import (
    MINIMUM_SEEDS,
    Estimate,
    Floats,
    binomial,
    mean_of,
    rank_ranges,
)

LEADERBOARD_COLUMNS = [
    *("track", "agent", "tasks", "seeds", "mean", "median", "iqm", "iqm_low", "iqm_high"),
    *("optimality_gap", "rank", "rank_worst", "mean_low", "mean_high", "median_low"),
    *("median_high", "optimality_gap_low", "optimality_gap_high", "successful_seeds"),
    *("successful_seeds_low", "successful_seeds_high", "trials", "failed", "missing"),
    *("track_tasks", "scale", "note"),
]
MEANS = (
    "normalised",
    "trajectory_score",
    "rooms",
    "cells",
    "auc",
    "steps",
    "steps_per_s",
    "frames_per_s",
    "wall_s",
)
COSTS = (
    "gpu_util",
    "gpu_memory_mb",
    "gpu_energy_j",
    "demonstration_steps",
    "expert_queries",
    "state_resets",
)


@dataclass(frozen=True)
class Track:
    name: str
    trials: pd.DataFrame
    """Those that apply, finished or not."""
    normalised: bool
    scores: dict[str, dict[str, Floats]]
    """By agent and task: the scores that enter the aggregates."""


def tracks(trials: pd.DataFrame) -> Iterator[Track]:
    """Raw scores are aggregated only where no task of the track has a range."""
    applicable = trials[trials["status"] != "not_applicable"]
    for name, rows in applicable.groupby("track", sort=False):
        normalised = bool(rows["score_low"].notna().any())
        column = "normalised" if normalised else "score"
        scores: dict[str, dict[str, Floats]] = {agent: {} for agent in rows["agent"].unique()}
        for (agent, task), values in rows.dropna(subset=column).groupby(["agent", "task"])[column]:
            scores[str(agent)][str(task)] = values.to_numpy(float)
        yield Track(str(name), rows, normalised, scores)


def successful(trials: pd.DataFrame) -> "pd.Series[float]":
    """1 if a seed solved its task or, where success is undefined, beat the task's low score.

    Outside scores without a range must beat 0. A run's task with neither gives NaN, since even
    random actions score on CartPole.
    """
    low = trials["score_low"].mask(trials["score_low"].isna() & (trials["run_key"] == ""), 0)
    scored = (trials["score"] > low).astype(float).where(low.notna())
    return scored.where(trials["success"].isna(), (trials["success"] >= SOLVED).astype(float))


def leaderboard(trials: pd.DataFrame) -> pd.DataFrame:
    seeds = seed_counts(trials).groupby("agent")[["failed", "missing"]].sum()
    rows = []
    for track in tracks(trials):
        estimates = {a: aggregate(list(s.values())) for a, s in track.scores.items() if s}
        ranks = _ranks(track, estimates)
        track_tasks = len({task for scores in track.scores.values() for task in scores})
        board = []
        for agent, scores in track.scores.items():
            row: dict[str, Any] = {"track": track.name, "agent": agent, "tasks": len(scores)}
            row["seeds"] = min(map(len, scores.values()), default=0)
            row["rank"], row["rank_worst"] = ranks.get(agent, (None, None))
            for name, estimate in estimates.get(agent, {}).items():
                if track.normalised or name != "optimality_gap":
                    row |= _with_interval(name, *_figures(estimate, name))
            own = track.trials[track.trials["agent"] == agent]
            done = own[own["status"] == "done"]
            judged = successful(done[done["task"].isin(scores)]).dropna()
            if len(judged):
                share = binomial(float(judged.sum()), len(judged))
                enough = row["seeds"] >= MINIMUM_SEEDS
                row |= _with_interval("successful_seeds", *share[: 3 if enough else 1])
            row |= {kind: seeds.at[agent, kind] for kind in seeds.columns}
            row |= {"trials": len(done), "track_tasks": track_tasks}
            row["scale"] = "normalised" if track.normalised else "raw"
            row["note"] = _note(list(scores.values()), ranked=agent in ranks, finished=len(done))
            board.append(row)
        order = {tasks: n for n, tasks in enumerate(map(frozenset, track.scores.values()))}
        rows += sorted(
            board,
            key=lambda row: (
                row["rank"] is None,
                -row["tasks"],
                order[frozenset(track.scores[row["agent"]])],
                -row.get("iqm", 0),
                -row.get("mean", 0),
            ),
        )
    frame = pd.DataFrame(rows).reindex(columns=LEADERBOARD_COLUMNS)
    return frame.astype({"rank": "Int64", "rank_worst": "Int64"})


def shared_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Of each track whose agents ran different tasks, the trials on tasks that they all ran."""
    kept = pd.Series(False, index=trials.index)
    for track in tracks(trials):
        sets = {frozenset(scores) for scores in track.scores.values() if scores}
        if len(sets) > 1:
            shared = frozenset.intersection(*sets)
            kept |= (trials["track"] == track.name) & trials["task"].isin(shared)
    return trials[kept]


def _ranks(track: Track, estimates: dict[str, dict[str, Estimate]]) -> dict[str, tuple[int, int]]:
    """Only agents with the same tasks are ranked: the largest set of tasks that any agent has.

    If one agent alone has that set, nobody is: it would come first whatever its rivals scored.
    """
    sets = [frozenset(track.scores[agent]) for agent in estimates]
    widest = max(sets, key=lambda tasks: (len(tasks), sets.count(tasks)), default=None)
    ranked = [agent for agent, tasks in zip(estimates, sets, strict=True) if tasks == widest]
    if len(ranked) == 1 < len(estimates):
        return {}
    ranges = rank_ranges([(estimates[agent]["iqm"], estimates[agent]["mean"]) for agent in ranked])
    return dict(zip(ranked, ranges, strict=True))


def _figures(estimate: Estimate, name: str = "") -> tuple[float, float, float]:
    low, high = map(float, estimate.interval())
    if name == "optimality_gap" and low < 0:
        low = 0.0
    return float(estimate.value), low, high


def _with_interval(
    name: str, value: float, low: float = math.nan, high: float = math.nan
) -> dict[str, float]:
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def _note(scores: list[Floats], *, ranked: bool, finished: int) -> str:
    if not scores:
        return "no task with a score range" if finished else "no finished trial"
    notes = [] if ranked else ["not ranked: the agents' tasks differ"]
    if min(map(len, scores)) < MINIMUM_SEEDS:
        notes.append(f"under {MINIMUM_SEEDS} seeds: no interval")
    elif all(np.ptp(values) == 0 for values in scores):
        notes.append("all seeds scored the same")
    return "; ".join(notes)


def seed_counts(trials: pd.DataFrame) -> pd.DataFrame:
    """Per task and agent: the seeds that finished, failed or are missing.

    A run knows which seeds it planned. A CSV does not, so there an agent is expected to have as
    many seeds on each task as on its fullest one.
    """
    status = trials["status"]
    flags = trials[["task", "agent"]].assign(
        seeds=status == "done", failed=status == "failed", planned=status != "not_applicable"
    )
    counts = flags.groupby(["task", "agent"], sort=False).sum()
    from_csv = trials.groupby(["task", "agent"], sort=False)["run_key"].first() == ""
    fullest = counts["planned"].groupby(level="agent").transform("max")
    expected = fullest.where(from_csv, counts["planned"])
    missing = (expected - counts["seeds"] - counts["failed"]).where(counts["planned"] > 0, 0)
    return counts.assign(missing=missing).drop(columns="planned").reset_index()


def task_table(trials: pd.DataFrame) -> pd.DataFrame:
    keys = ["task", "agent"]
    done = trials[trials["status"] == "done"]
    done = done.assign(successful=successful(done))
    rows = []
    for (task, agent), cell in done.groupby(keys, sort=False):
        scores = cell["score"].to_numpy(float)
        row: dict[str, Any] = {"task": task, "agent": agent}
        row |= _with_interval("score", *_figures(mean_of([scores])))
        row["all_same"] = len(scores) > 1 and bool(np.ptp(scores) == 0)
        if cell["success"].notna().all():
            row |= _with_interval("success", *binomial(cell["success"].sum(), len(cell)))
        row["successful_seeds"] = cell["successful"].sum(min_count=1)
        # The median counts a seed that never got there as the latest, so it is not flattered.
        for name in ("first_reward_step", "solved_step"):
            median = float(np.median(cell[name].fillna(math.inf)))
            row[name] = median if math.isfinite(median) else math.nan
        rows.append(row)
    columns = [*keys, *_with_interval("score", 0), "all_same", *_with_interval("success", 0)]
    columns += ["successful_seeds", "first_reward_step", "solved_step"]
    averaged = [*MEANS, *COSTS, *metric_columns(trials)]
    table = seed_counts(trials).set_index(keys)
    table.insert(0, "track", trials.groupby(keys)["track"].first())
    table = table.join(pd.DataFrame(rows, columns=columns).set_index(keys))
    table = table.join(done.groupby(keys)[averaged].mean())
    table["reason"] = trials.groupby(keys)["reason"].first()
    order = {task: number for number, task in enumerate(trials["task"].unique())}
    table = table.reset_index().sort_values("task", key=lambda c: c.map(order), kind="stable")
    return table.reset_index(drop=True)


def improvement(trials: pd.DataFrame) -> pd.DataFrame:
    """Each pair is compared on the tasks that both finished. It needs no normalisation."""
    rows = []
    for track, finished in trials[trials["status"] == "done"].groupby("track", sort=False):
        scores: dict[str, dict[str, Floats]] = {}
        for (agent, task), values in finished.groupby(["agent", "task"], sort=False)["score"]:
            scores.setdefault(str(agent), {})[str(task)] = values.to_numpy(float)
        for first, second in permutations(scores, 2):
            pairs = [
                (x, scores[second][t]) for t, x in scores[first].items() if t in scores[second]
            ]
            if pairs:
                chance = map(float, probability_of_improvement(pairs))
                rows.append((track, first, second, len(pairs), *chance))
    columns = ["track", "agent", "over", "tasks", "probability", "low", "high"]
    return pd.DataFrame(rows, columns=columns)
