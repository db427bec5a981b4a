"""Scores against whatever number a suite varies: a swept setting, a task's setting, or labels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from farroom.reporting.tables import Tables
from farroom.results.scales import counted

LABELS = {"demonstrations": "Demonstrations", "expert_queries": "Expert queries"}
SWEPT_LABELS = ("demonstrations", "queries")
FEWEST_VALUES = 3
_SWEPT = re.compile(r"(.+)\[(\w+)=([-+.\de]+)\]")


@dataclass(frozen=True)
class Series:
    title: str
    across: str
    points: pd.DataFrame
    """One row per finished or failed trial: agent, x, score and success."""


def find_series(tables: Tables) -> Iterator[Series]:
    trials = counted(tables.trials, tables.scales)
    pairs = trials.groupby(["task", "agent"])
    for column in LABELS:  # A failed seed takes its place on the axis from its agent's others.
        trials[column] = trials[column].fillna(pairs[column].transform("median"))
    swept = trials["agent"].str.extract(f"^{_SWEPT.pattern}$")
    trials = trials.assign(table=swept[0].fillna(trials["agent"]), key=swept[1])
    trials["value"] = pd.to_numeric(swept[2], errors="coerce")
    protocols = {task: tables.protocols.get(task, {}) for task in tables.records}

    for tasks in _families(protocols, "demonstrations", fewest=1):
        rows = trials[trials["task"].isin(tasks)]
        for column, across in LABELS.items():
            agent = rows["table"].where(rows["key"].isin(SWEPT_LABELS), rows["agent"])
            rows_of = rows.assign(agent=agent, x=rows[column]).dropna(subset="x")
            varies = rows_of.groupby("agent")["x"].transform("nunique") >= FEWEST_VALUES
            if varies.any():
                yield Series(", ".join(rows_of[varies]["task"].unique()), across, rows_of[varies])
    for (task, key), rows in trials.dropna(subset="value").groupby(["task", "key"], sort=False):
        if key not in SWEPT_LABELS and rows["value"].nunique() >= FEWEST_VALUES:
            yield Series(str(task), str(key), rows.assign(agent=rows["table"], x=rows["value"]))
    keys = dict.fromkeys(key for protocol in protocols.values() for key in protocol)
    for key in (key for key in keys if key.startswith("env.") and not key.endswith("seed")):
        for tasks in _families(protocols, key, fewest=FEWEST_VALUES):
            rows = trials[trials["task"].isin(tasks)]
            rows = rows.assign(x=rows["task"].map({task: protocols[task][key] for task in tasks}))
            if len(rows):
                yield Series(", ".join(tasks), key.removeprefix("env."), rows)


def _families(protocols: dict[str, dict[str, object]], key: str, fewest: int) -> list[list[str]]:
    """Groups of tasks that differ only in this number, and have that many values of it."""
    groups: dict[str, list[str]] = {}
    for task, protocol in protocols.items():
        if type(protocol.get(key)) in (int, float):
            groups.setdefault(repr(sorted((protocol | {key: 0}).items())), []).append(task)
    return [tasks for tasks in groups.values() if len({protocols[t][key] for t in tasks}) >= fewest]
