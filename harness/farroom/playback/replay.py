"""Recorded actions through the environment and the meter that training uses."""

from dataclasses import dataclass
from pathlib import Path

from farroom.errors import InputError
from farroom.experts.action_file import ActionFile
from farroom.experts.replayer import Replayer, Start
from farroom.measuring.meter import Meter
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


def replay(task: Task, path: Path, seed: int | None = None, video: Path | None = None) -> Replay:
    """The episode starts where the file says, or else as that of a trial with `seed` or seed 0."""
    film = Film(video) if video else None
    file = ActionFile(path, task.config, task.blueprint)
    if len(file.episodes) > 1:
        raise InputError(f"{path}: holds {len(file.episodes)} episodes, and a replay is of one.")
    start = file.starts[0] if file.starts else Start(seed or 0)
    if seed not in (None, start.trial_seed):
        raise InputError(
            f"--seed is {seed}, but {path} gives the seed {start.trial_seed}. Leave --seed out."
        )
    replayer = Replayer(task.environment, task.config, task.blueprint)
    with replayer.environment(start, rendering=film is not None) as env:
        meter, score, ended = Meter(env, task.blueprint), 0.0, False
        if film:
            film.shoot(env, 0)
        for _, step in file.play(file.episodes[0], meter.step_with_facts):
            score += float(step.raw_reward)
            ended = bool(step.terminated | step.truncated)
            if film and not ended:  # An ended episode has already given way to the next.
                film.shoot(env, meter.steps)
        counts = meter.read()
    if film:
        film.write(list(film.pictures().values()))
    judged = ended and counts.has_success
    return Replay(
        score=score,
        rooms=counts.rooms.entered_by(meter.steps) if counts.rooms else None,
        steps=meter.steps,
        cells=counts.cells.entered_by(meter.steps) if counts.cells else None,
        success=bool(counts.episodes()["success"][0]) if judged else None,
        ended=ended,
    )
