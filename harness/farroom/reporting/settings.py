"""Where agents ran with other settings than their defaults."""

from collections import defaultdict
from collections.abc import Sequence

from farroom.errors import listed
from farroom.planning.suite_file import written
from farroom.reporting.formats import Cell, Sheet, count
from farroom.results.names import spans
from farroom.results.pooling import Entry


def settings_sheet(entries: Sequence[Entry]) -> Sheet:
    """A row for each agent and set of changes. It has none if every agent ran at its defaults."""
    tasks: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    unknown: dict[str, None] = {}
    for entry in entries:
        record = entry.record
        if record.status == "not_applicable" or not record.agent_settings:
            continue
        if record.agent_defaults is None:
            unknown[entry.agent] = None
        elif record.agent_defaults:
            changes = ", ".join(
                f"{name} = {written(record.agent_settings[name])} (default {written(default)})"
                for name, default in record.agent_defaults.items()
            )
            tasks[entry.agent, changes][entry.task] = None
    rows = [
        [Cell(agent, agent=agent), Cell(", ".join(names)), Cell(changes)]
        for (agent, changes), names in tasks.items()
    ]
    if unknown:
        text = "Unknown: farroom 0.3.0 stored the settings but not the defaults"
        rows.append([Cell(listed(list(unknown), 12)), Cell("all"), Cell(text)])
    return Sheet("Settings that differ from the defaults", ["Agent", "Tasks", "Settings"], rows)


def tuning_sheet(entries: Sequence[Entry]) -> Sheet:
    """Each agent's tuning budget. It has no rows if `farroom tune` chose no agent's settings."""
    budgets = dict.fromkeys((entry.agent, entry.record.tuning) for entry in entries)
    rows = [
        [
            Cell(agent, agent=agent),
            count(used.trials),
            Cell(spans(used.seed_range)),
            count(used.steps),
        ]
        if used
        else [Cell(agent, agent=agent), Cell("none recorded"), Cell(), Cell()]
        for agent, used in budgets
    ]
    header = ["Agent", "Settings tried", "Tuning seeds", "Steps in all"]
    return Sheet("Tuning budgets", header, rows if any(used for _, used in budgets) else [])
