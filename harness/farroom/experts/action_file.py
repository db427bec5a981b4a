"""A CSV of actions, one row for each step, and playing it."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

import torch
from torch import Tensor

from farroom.api import Blueprint, Config, Spaces, Step
from farroom.errors import InputError
from farroom.experts.episodes import Episode
from farroom.experts.replayer import Replayer, Start
from farroom.results.table_file import Table, read_table

STARTS_COMPARED = 16
"""Resets that detect a random start. Two equally likely starts pass 1 time in 32,768."""
REPLAYS_COMPARED = 4

_LARGEST = torch.finfo(torch.float32).max


class ActionFile:
    """The column `action` or, for continuous actions, `action_0`, `action_1` and so on.

    A column `reward` is checked against the environment, `episode` tells episodes apart, and
    `seed` or `trial_seed` says where each starts.
    """

    def __init__(self, path: Path, config: Config, blueprint: Blueprint) -> None:
        self._config = config
        spaces = blueprint.spaces
        read = _continuous_actions if spaces.continuous else _discrete_actions
        self._table, self.actions = read(path, spaces)
        self._rewards = self._table.optional_numbers("reward")
        self.episodes = _episodes(self._table)
        """Each episode's rows."""
        self.starts = _starts(self._table, self.episodes)
        """Where each episode starts, if the file says."""

    def lists_rewards(self, rows: range) -> bool:
        return all(self._rewards[row] is not None for row in rows)

    def play(self, rows: range, step: Callable[[Tensor], Step]) -> Iterator[tuple[Tensor, Step]]:
        """Play the rows, and refuse one that follows the episode's end or lists another reward."""
        for row in rows:
            action = self.actions[row, None]
            result = step(action)
            reward, listed = float(result.raw_reward), self._rewards[row]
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
            f"another seed or other settings? The task has {settings}; --set changes them."
        )


def _discrete_actions(path: Path, spaces: Spaces) -> tuple[Table, Tensor]:
    table, count = read_table(path, ["action"]), spaces.actions
    chosen = table.integers("action")
    wanted = f"the task's actions are 0 to {count - 1}"
    wrong = [(row, action) for row, action in enumerate(chosen) if not 0 <= action < count]
    table.refuse([(row, f"action is {action}; {wanted}") for row, action in wrong])
    return table, torch.tensor(chosen)


def _continuous_actions(path: Path, spaces: Spaces) -> tuple[Table, Tensor]:
    names = [f"action_{index}" for index in range(spaces.actions)]
    table = read_table(path, names)
    for name in table.columns:
        if re.fullmatch(r"action_\d+", name) and name not in names:
            raise InputError(f"{path}: has a column {name}, but the task's last is {names[-1]}.")
    columns, problems = [table.numbers(name) for name in names], []
    for name, column, low, high in zip(names, columns, *spaces.action_bounds, strict=True):
        wanted = f"the task's {name} is from {low:g} to {high:g}"
        if (low, high) == (-1, 1):
            wanted += ", which stand for the ends of the environment's own range"
        for row, value in enumerate(column):
            nearest = min(max(value, low, -_LARGEST), high, _LARGEST)
            if not math.isclose(value, nearest, rel_tol=1e-6):  # Allows for float32's rounding.
                problems.append((row, f"{name} is {value:.7g}; {wanted}"))
    table.refuse(sorted(problems))
    return table, torch.tensor(columns).T


def _episodes(table: Table) -> list[range]:
    labels = table.texts("episode") if "episode" in table else [""] * len(table)
    firsts: dict[str, int] = {}
    for row, label in enumerate(labels):
        if firsts.setdefault(label, row) != row and label != labels[row - 1]:
            table.refuse([(row, f"episode {label} goes on after another began")])
    return [range(*ends) for ends in pairwise([*firsts.values(), len(table)])]


def _starts(table: Table, episodes: list[range]) -> list[Start] | None:
    """An episode's seed stands on its first row. Its other rows repeat it or are empty."""
    columns = [name for name in ("seed", "trial_seed") if name in table]
    if not columns:
        return None
    if len(columns) > 1:
        raise InputError(f"{table.path}: has both the columns seed and trial_seed. Keep one.")
    (name,) = columns
    seeds, starts = table.optional_integers(name), []
    for rows in episodes:
        seed = seeds[rows.start]
        if seed is None or not 0 <= seed < 2**64:
            found = "empty" if seed is None else seed
            problem = f"{name} is {found}; an episode's first row needs one from 0 to 2**64 - 1"
            table.refuse([(rows.start, problem)])
        assert seed is not None
        fix = f"its episode began with {seed}. A column `episode` tells episodes apart"
        others = [row for row in rows if seeds[row] not in (None, seed)]
        table.refuse([(row, f"{name} is {seeds[row]}, but {fix}") for row in others[:1]])
        starts.append(Start.recorded(seed) if name == "seed" else Start(seed))
    return starts


def read_episodes(path: Path, replayer: Replayer) -> list[Episode]:
    """Play each episode from its start. A file without seeds must play the same under any seed."""
    file = ActionFile(path, replayer.config, replayer.blueprint)
    starts = file.starts or [Start(0)] * len(file.episodes)
    actions = [file.actions[rows.start : rows.stop] for rows in file.episodes]
    if replayer.blueprint.has_statistics and not replayer.statistics:
        replayer = replace(replayer, statistics=replayer.statistics_of(starts, actions))
    if not file.starts:
        unchecked = [
            own
            for rows, own in zip(file.episodes, actions, strict=True)
            if not file.lists_rewards(rows)
        ]
        _require_deterministic(path, replayer, unchecked)
    elif starts[0].recorded_seed is not None and replayer.kind.gymnasium_format(replayer.config):
        with replayer.environment(starts[0], STARTS_COMPARED) as env:
            if not _all_equal(env.reset()):
                raise InputError(
                    f"{path}: the environment's reset gives different starts for one seed, so the "
                    "column `seed` cannot repeat a recording. Make it draw from self.np_random, "
                    "or record a Minari data set."
                )
    episodes = []
    for start, rows in zip(starts, file.episodes, strict=True):
        with replayer.environment(start) as env:
            episode = Episode.of(env.reset(), list(file.play(rows, env.step)))
        episodes.append(replace(episode, statistics=replayer.statistics))
    return episodes


def _require_deterministic(path: Path, replayer: Replayer, episodes: list[Tensor]) -> None:
    """Refuse a task whose start is random, or in which these episodes' outcomes are random."""
    fix = "Add a column `seed` with the seed that each episode was recorded with."
    with replayer.environment(Start(0), STARTS_COMPARED) as env:
        if not _all_equal(env.reset()):
            raise InputError(f"{path}: the task's start is random, and the file has no seed. {fix}")
    for actions in episodes:
        with replayer.environment(Start(0), REPLAYS_COMPARED) as env:
            env.reset()
            for action in actions:
                step = env.step(torch.stack([action] * REPLAYS_COMPARED))
                # Cells are compared where there are some, as an observation may hold mere noise.
                place = step.final_observation if step.facts.cell is None else step.facts.cell
                if not all(map(_all_equal, (place, step.raw_reward, step.terminated))):
                    raise InputError(
                        f"{path}: in this task the same actions play differently from seed to "
                        f"seed, and the file has no seed. {fix}"
                    )
                if step.terminated[0] or step.truncated[0]:
                    break


def _all_equal(copies: Tensor) -> bool:
    return bool((copies == copies[0]).all())
