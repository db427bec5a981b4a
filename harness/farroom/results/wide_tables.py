"""A table with one column of scores for each agent, as one row for each score."""

import re
from pathlib import Path

from farroom.errors import InputError
from farroom.results.table_file import Table, read_table

KEYS = ("task", "seed", "step")
SHARED = (*KEYS, "suite", "track", "steps", "score_low", "score_high")
"""Columns that are not agents."""
LONG_FORM = ("agent", "score", "algo", "algorithm", "method", "model")
"""A table with one of these has a row for each agent, and other faults."""
SUMMARIES = ("total", "sum", "mean", "average", "median", "iqm")


def read_wide(path: Path) -> Table | None:
    """None if the file is not such a table. Without `task`, the file's name is the task's."""
    for key in KEYS:
        try:
            table = read_table(path, [key])
            break
        except InputError:
            continue
    else:
        return None
    agents = [
        name
        for name, cells in table.columns.items()
        if name not in SHARED
        and not name.startswith("unnamed:")  # A pandas index.
        and any(re.match(r"\W*\d", cell) for cell in cells)  # Not a column of remarks.
    ]
    if not agents or any(name in table for name in LONG_FORM):
        return None
    totals = (
        (row, f"task is {task!r}, which sums up other rows; delete it")
        for row, task in enumerate(table.optional_texts("task"))
        if task.lower().rstrip(":") in SUMMARIES
    )
    table.refuse(list(totals))
    if repeated := next((name for name in agents if table.header.count(name) > 1), None):
        raise InputError(f"{path}: two columns are called {table.spelling[repeated]}")
    try:
        numbers = {agent: table.optional_numbers(agent) for agent in agents}
    except InputError as error:
        raise InputError(
            f"{path} has no columns agent and score, so each other column is read as an agent's "
            f"scores.\n{error}"
        ) from None
    cells = [(a, row, x) for a in agents for row, x in enumerate(numbers[a]) if x is not None]
    columns = {"task": [path.stem] * len(cells), "seed": ["0"] * len(cells)}
    for name in filter(table.__contains__, SHARED):
        columns[name] = [table.columns[name][row] for _, row, _ in cells]
    columns["agent"] = [table.spelling[agent] for agent, _, _ in cells]
    columns["score"] = [f"{score:.17e}" for _, _, score in cells]
    return Table(path, table.delimiter, columns, [table.lines[row] for _, row, _ in cells])
