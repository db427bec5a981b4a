"""A CSV of actions, one row for each step, and playing it."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

import torch
from torch import Tensor

from farroom.api import Blueprint, Config, Environment, Step
from farroom.errors import InputError
from farroom.experts.episodes import Episode
from farroom.measuring.trajectory import playback_setup
from farroom.results.table_file import read_table


class ActionFile:
    """The column `action` or, for continuous actions, `action_0`, `action_1` and so on.

    A column `reward` is checked against the environment, and `episode` tells episodes apart.
    """

    def __init__(self, path: Path, config: Config, blueprint: Blueprint) -> None:
        self._config = config
        count = blueprint.spaces.actions
        if blueprint.spaces.continuous:
            columns = [f"action_{index}" for index in range(count)]
            self._table = table = read_table(path, columns)
            self._actions = torch.tensor([table.numbers(column) for column in columns]).T
        else:
            self._table = table = read_table(path, ["action"])
            chosen = table.integers("action")
            wanted = f"the task's actions are 0 to {count - 1}"
            wrong = [(row, action) for row, action in enumerate(chosen) if not 0 <= action < count]
            table.refuse([(row, f"action is {action}; {wanted}") for row, action in wrong])
            self._actions = torch.tensor(chosen)
        self._rewards = table.optional_numbers("reward")
        labels = table.texts("episode") if "episode" in table else [""] * len(table)
        starts: dict[str, int] = {}
        for row, label in enumerate(labels):
            if starts.setdefault(label, row) != row and label != labels[row - 1]:
                table.refuse([(row, f"episode {label} goes on after another began")])
        self.episodes = [range(*ends) for ends in pairwise([*starts.values(), len(table)])]
        """The rows of each."""

    def play(self, rows: range, step: Callable[[Tensor], Step]) -> Iterator[tuple[Tensor, Step]]:
        """Rows that outlast their episode, or that list other rewards, are refused."""
        for row in rows:
            action = self._actions[row, None]
            result = step(action)
            reward, listed = float(result.reward), self._rewards[row]
            if listed is not None and abs(listed - reward) > 1e-3 * max(1, abs(reward)):
                self._refuse(row, f"the file lists a reward of {listed:g}, but it was {reward:g}")
            if (result.terminated or result.truncated) and (left := rows.stop - row - 1):
                cause = "reached its time limit" if result.truncated else "ended"
                self._refuse(row, f"the episode {cause}, with {left:,} actions left")
            yield action, result

    def _refuse(self, row: int, problem: str) -> NoReturn:
        settings = ", ".join(f"{key}={value}" for key, value in self._config.model_dump().items())
        raise InputError(
            f"{self._table.path}, line {self._table.lines[row]}: {problem}. Was it recorded with "
            f"other settings? The task has {settings}; --set changes them."
        )


def read_episodes(
    path: Path, kind: type[Environment], config: Config, blueprint: Blueprint
) -> list[Episode]:
    """Each episode from the start that `farroom replay` would give it."""
    file = ActionFile(path, config, blueprint)
    episodes = []
    for rows in file.episodes:
        with closing(kind(config, playback_setup())) as env:
            first = env.reset()
            episodes.append(Episode.of(first, list(file.play(rows, env.step))))
    return episodes
