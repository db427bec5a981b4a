"""Recorded actions through the environment and the meter that training uses."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from farroom.errors import InputError
from farroom.experts.action_file import ActionFile
from farroom.measuring.meter import Meter
from farroom.measuring.trajectory import playback_setup
from farroom.planning.tasks import Task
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


def replay(task: Task, path: Path, seed: int = 0, video: Path | None = None) -> Replay:
    film = Film(video) if video else None
    file = ActionFile(path, task.config, task.blueprint)
    if len(file.episodes) > 1:
        raise InputError(f"{path}: holds {len(file.episodes)} episodes, and a replay is of one.")
    with closing(task.environment(task.config, playback_setup(seed))) as env:
        meter, score, ended = Meter(env, task.blueprint), 0.0, False
        if film:
            film.shoot(env, 0)
        for _, step in file.play(file.episodes[0], meter.step):
            score += float(step.reward)
            ended = bool(step.terminated | step.truncated)
            if film and not ended:  # An ended episode has already given way to the next.
                film.shoot(env, meter.steps)
        tally = meter.read()
    if film:
        film.write(list(film.pictures().values()))
    judged = ended and task.blueprint.has_success
    return Replay(
        score=score,
        rooms=tally.rooms.entered_by(meter.steps) if tally.rooms else None,
        steps=meter.steps,
        cells=tally.cells.entered_by(meter.steps) if tally.cells else None,
        success=bool(tally.episodes()["success"][0]) if judged else None,
        ended=ended,
    )
