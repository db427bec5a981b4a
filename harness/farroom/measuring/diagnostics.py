"""An agent's diagnostics through training, thinned to a bounded size."""

from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

MOST_ROWS = 256
POSITION = ("step", "iteration")
"""A row has the last value of these, and the mean of all else."""

Row = dict[str, float]


def merged(rows: list[Row]) -> Row:
    names = dict.fromkeys(name for row in rows for name in row)
    means = {name: fmean(row[name] for row in rows if name in row) for name in names}
    return means | {name: rows[-1][name] for name in POSITION}


class DiagnosticLog:
    """Each row is the mean of `_stride` iterations, and the stride doubles when the log is full."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.listeners: list[Callable[[Row], None]] = []
        """Each is called with every new row."""
        self._pending: list[Row] = []
        self._iterations, self._stride = 0, 1

    def add(self, step: int, values: Mapping[str, float]) -> None:
        self._iterations += 1
        named = {"agent_" * (name in POSITION) + name: value for name, value in values.items()}
        self._pending.append({"step": step, "iteration": self._iterations, **named})
        if len(self._pending) >= self._stride:
            self.flush()

    def flush(self) -> None:
        """Make a row of the iterations since the last one."""
        if not self._pending:
            return
        row, self._pending = merged(self._pending), []
        self.rows.append(row)
        for listener in self.listeners:
            listener(row)
        if len(self.rows) >= MOST_ROWS:
            self.rows = [merged(self.rows[i : i + 2]) for i in range(0, len(self.rows), 2)]
            self._stride *= 2

    def columns(self) -> dict[str, list[float | None]]:
        names = dict.fromkeys(name for row in self.rows for name in row)
        return {name: [row.get(name) for row in self.rows] for name in names}

    def state_dict(self) -> dict[str, Any]:
        counts = [self._iterations, self._stride]
        return {"rows": list(self.rows), "pending": list(self._pending), "counts": counts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows, self._pending = list(state["rows"]), list(state["pending"])
        self._iterations, self._stride = state["counts"]
