"""A CSV of actions, one row for each step."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from farroom.api import Spaces
from farroom.errors import InputError
from farroom.results.table_file import Table, read_table


@dataclass(frozen=True)
class Actions:
    table: Table
    values: Tensor
    """[N] integers, or [N, A] floats."""
    episodes: list[int]
    """The row at which each episode starts."""


def read_actions(path: Path, spaces: Spaces) -> Actions:
    """Discrete: `action`. Continuous: `action_0`, `action_1` and so on. Optional: `episode`."""
    if spaces.continuous:
        columns = [f"action_{index}" for index in range(spaces.actions)]
        table = read_table(path, columns)
        values = torch.tensor([table.numbers(column) for column in columns]).T
    else:
        table = read_table(path, ["action"])
        chosen = table.integers("action")
        wanted = f"this task's actions are 0 to {spaces.actions - 1}"
        wrong = [(row, a) for row, a in enumerate(chosen) if not 0 <= a < spaces.actions]
        table.refuse([(row, f"action is {action}; {wanted}") for row, action in wrong])
        values = torch.tensor(chosen)
    labels = table.texts("episode") if "episode" in table else [""] * len(table)
    starts = [row for row, label in enumerate(labels) if row == 0 or label != labels[row - 1]]
    if len(starts) > len(set(labels)):
        raise InputError(f"{path}: the rows of an episode should stand together.")
    return Actions(table, values, starts)
