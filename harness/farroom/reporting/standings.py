"""One table of every agent: its privileges, its scores and rooms by family, and its speed."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from farroom.errors import listed
from farroom.reporting.formats import Cell, Sheet, count, figure
from farroom.reporting.sheets import privileges
from farroom.reporting.tables import Tables

OVERALL = "Overall"


def families(tables: Tables) -> dict[str, list[str]]:
    """Tasks by the family that their suite gives them, or else by environment and agents."""
    named, others = defaultdict(list), defaultdict(list)
    for task, records in tables.records.items():
        if family := tables.about[task].family:
            named[family].append(task)
        else:
            kind = (records[0].protocol.get(key) for key in ("environment", "env.game", "env.id"))
            others[*kind, frozenset(record.agent for record in records)].append(task)
    return dict(named) | {listed(tasks, 2): tasks for tasks in others.values()}


def standings_sheet(tables: Tables, verification: Mapping[str, str] | None = None) -> Sheet:
    """An agent has a figure only for families of which it ran every task."""
    pairs, scales = tables.tasks[tables.tasks["seeds"] > 0], tables.scales
    scores = pairs.pivot(index="agent", columns="task", values="score")
    rooms = pairs.pivot(index="agent", columns="task", values="rooms")
    normalised = scores.apply(
        lambda task: pd.Series(
            scales[str(task.name)].sample(task.to_numpy(float), normalised=True).scores, task.index
        )
    )
    overall = normalised.mean(axis=1, skipna=False)
    columns, merits = {OVERALL: overall.map(figure)}, {OVERALL: overall}
    terms = {
        OVERALL: "The mean over all tasks of the score, with each task's range scaled to 0 to 1.",
        "Steps/s": "Environment steps per second of training: the median over the agent's tasks.",
        "Results": "Verified results were checked against the suite, and some were run again.",
    }
    for family, listing in families(tables).items():
        tasks = [task for task in listing if task in scores]
        raw = len({(scales[task].sign, scales[task].reference) for task in tasks}) == 1
        own = (scores if raw else normalised)[tasks].mean(axis=1, skipna=False)
        score, entered = f"{family}: score", f"{family}: rooms"
        columns[score], merits[score] = (
            own.map(figure),
            normalised[tasks].mean(axis=1, skipna=False),
        )
        columns[entered] = rooms[tasks].mean(axis=1, skipna=False).map(count)
        terms[score] = f"The mean {'' if raw else 'normalised '}score on {listed(tasks, 12)}."
        terms[entered] = f"The mean rooms entered on {listed(tasks, 12)}."
    columns["Steps/s"] = pairs.groupby("agent")["steps_per_s"].median().map(figure)
    tracks = pairs.groupby("agent")["track"].first()
    rows = [
        [
            Cell(agent, agent=agent),
            Cell(privileges(tracks[agent]) or "none"),
            *(column[agent] for column in columns.values()),
            Cell((verification or {}).get(agent, "")),
        ]
        for agent in pd.DataFrame(merits).sort_values(list(merits), ascending=False).index
    ]
    caption = (
        "Means over seeds, in order of the scores from left to right. A cell is empty unless the "
        "agent ran all of its tasks. Agents with privileges do not compete on equal terms."
    )
    header = ["Agent", "Privileges", *columns, "Results"]
    return Sheet("All agents", header, rows, caption=caption, terms=terms).without_empty_columns()
