"""Tasks that differ only in that something, such as a TV, is off in one and on in the other."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import pandas as pd

from farroom.planning.suite_file import written
from farroom.reporting.formats import Cell, Sheet, count, figure
from farroom.reporting.glossary import COLUMNS
from farroom.reporting.tables import Tables
from farroom.results.frames import metric_columns
from farroom.results.scales import counted
from farroom.statistics.ranks import separation


@dataclass(frozen=True)
class Effect:
    agent: str
    off: float
    on: float
    direction: int
    """-1 if the figure fell beyond chance, 1 if it rose, and 0 if the seeds cannot tell."""

    @property
    def change(self) -> float:
        return self.on - self.off


@dataclass(frozen=True)
class Contrast:
    off: str
    on: str
    switch: str
    """The setting that is "off" in the first task."""
    change: str
    metric: str
    """What the effects are on: rooms, or the score where there are none."""
    effects: list[Effect]
    """The largest fall first."""
    sheet: Sheet


def find_contrasts(tables: Tables, terms: Mapping[str, str]) -> Iterator[Contrast]:
    results, protocols = counted(tables.trials, tables.scales), tables.protocols
    controls = [(task, own) for task, own in protocols.items() if "off" in own.values()]
    for (off, before), (on, after) in product(controls, protocols.items()):
        changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
        switches = [key for key in changed if before.get(key) == "off"]
        if len(switches) != 1 or any(before.get(k) is not False for k in {*changed} - {*switches}):
            continue
        both = results[results["task"].isin([off, on])]
        both = both[both.groupby("agent")["task"].transform("nunique") == 2]
        if both["score"].notna().any():
            change = ", ".join(f"{k.removeprefix('env.')} = {written(after[k])}" for k in changed)
            metric = "rooms" if both["rooms"].notna().all() else "score"
            effects = sorted(_effects(both, off, metric), key=lambda each: each.change)
            sheet = _sheet(both, off, on, [each.agent for each in effects], terms)
            yield Contrast(
                off, on, switches[0].removeprefix("env."), change, metric, effects, sheet
            )


def _effects(both: pd.DataFrame, off: str, metric: str) -> Iterator[Effect]:
    for agent, own in both.groupby("agent", sort=False):
        is_off = own["task"] == off
        before, after = own[metric][is_off].to_numpy(float), own[metric][~is_off].to_numpy(float)
        yield Effect(str(agent), before.mean(), after.mean(), separation([after], [before]))


def _sheet(
    both: pd.DataFrame, off: str, on: str, agents: list[str], terms: Mapping[str, str]
) -> Sheet:
    names = {"rooms": "Rooms", "score": "Score"} | {name: name for name in metric_columns(both)}
    means = both.groupby(["agent", "task"])[list(names)].mean().to_dict()
    sides = {"off": off, "on": on}
    columns = {f"{names[m]}, {side}": (m, task) for m in names for side, task in sides.items()}
    rows = [
        [
            Cell(agent, agent=agent),
            *((count if m == "rooms" else figure)(means[m][agent, t]) for m, t in columns.values()),
        ]
        for agent in agents
    ]
    meanings = {**COLUMNS, **terms}
    explained = {
        name: f"On {task}. {meanings.get(names[metric], '')}"
        for name, (metric, task) in columns.items()
    }
    sheet = Sheet(f"{off} against {on}", ["Agent", *columns], rows, terms=explained)
    return sheet.without_empty_columns()
