"""Recorded actions through the environment and the meter that training uses."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import torch

from farroom.api import Setup, stream_seed
from farroom.errors import InputError, nearest
from farroom.measuring.meter import Meter
from farroom.measuring.tally import NEVER
from farroom.planning.suite_file import Suite
from farroom.planning.tasks import Task, resolve_task
from farroom.playback.actions import Actions, read_actions
from farroom.playback.video import Film


@dataclass(frozen=True)
class Replay:
    score: float
    rooms: int | None
    steps: int
    cells: int | None
    success: bool | None
    """Known only once the episode has ended."""
    ended: bool
    """Whether the last action ended the episode."""


def replay(suite: Suite, name: str, path: Path, seed: int = 0, video: Path | None = None) -> Replay:
    """Play one episode. A file that outlasts it, or lists other rewards, is refused."""
    if name not in suite.settings.tasks:
        hint = nearest(name, suite.settings.tasks)
        raise InputError(f"{suite.origin.file} has no task {name!r}. {hint}")
    task = resolve_task(suite, name)
    film = Film(video) if video else None
    actions = read_actions(path, task.blueprint.spaces)
    if len(actions.episodes) > 1:
        actions.table.refuse([(actions.episodes[1], "a second episode starts; replay takes one")])
    rewards = actions.table.optional_numbers("reward")
    setup = Setup(1, stream_seed(seed, "training"), torch.device("cpu"))
    with closing(task.environment(task.config, setup)) as env:
        meter, score = Meter(env, task.blueprint), 0.0
        for row, action in enumerate(actions.values):
            if film:
                film.shoot(env, row)
            step = meter.step(action[None])
            ended = bool(step.terminated | step.truncated)
            reward, listed = float(step.reward), rewards[row]
            score += reward
            if listed is not None and abs(listed - reward) > 1e-3 * max(1, abs(reward)):
                problem = f"the file lists a reward of {listed:g}, and the step gave {reward:g}"
                raise mismatch(task, actions, row, problem)
            if ended and (left := len(actions.values) - row - 1):
                cause = "reached its time limit" if step.truncated else "ended"
                raise mismatch(
                    task, actions, row, f"the episode {cause}, with {left:,} actions left"
                )
        tally = meter.read()
    if film:
        film.write(list(film.pictures().values()))
    return Replay(
        score=score,
        rooms=tally.rooms and tally.rooms.entered_by(NEVER - 1),
        steps=meter.steps,
        cells=tally.cells and tally.cells.entered_by(NEVER - 1),
        success=bool(tally.episodes()["success"][0])
        if ended and task.blueprint.has_success
        else None,
        ended=ended,
    )


def mismatch(task: Task, actions: Actions, row: int, problem: str) -> InputError:
    settings = ", ".join(f"{key}={value}" for key, value in task.config.model_dump().items())
    return InputError(
        f"{actions.table.path}, line {actions.table.lines[row]}: at action {row + 1:,} {problem}. "
        f"Was it recorded with other settings? Task {task.name} has {settings}; "
        "--set changes them."
    )
