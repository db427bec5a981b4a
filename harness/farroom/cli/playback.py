"""`farroom replay`, `farroom watch`, `farroom evaluate` and `farroom demonstrations`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from farroom.cli.reports import Agents
from farroom.cli.suites import SuiteName, Tasks
from farroom.errors import InputError, require_known
from farroom.planning.suite_file import parse_override, read_suite

if TYPE_CHECKING:
    from farroom.planning.tasks import Task

TaskName = Annotated[str, Argument(help="One of the suite's tasks.")]
TaskOverrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change the task, such as sticky=0. Repeatable."),
]


def register(app: typer.Typer) -> None:
    for command in (replay, watch, evaluate, demonstrations):
        app.command()(command)


def replay(
    suite: SuiteName,
    task: TaskName,
    actions: Annotated[Path, Argument(help="A CSV with a column `action`, one row a step.")],
    video: Annotated[Path | None, Option(help="Write the episode to this GIF.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
    overrides: TaskOverrides = None,
    seed: Annotated[
        int | None,
        Option(
            min=0, help="Start as a trial with this seed does.", show_default="the file's, or 0"
        ),
    ] = None,
) -> None:
    """Play one episode of recorded actions, and print its score and rooms."""
    resolved = _task(suite, task, overrides)
    from farroom.playback.replay import replay

    result = replay(resolved, actions, seed, video)
    if as_json:
        print(json.dumps(asdict(result)))
        return
    counts = {"rooms": result.rooms, "cells": result.cells, "steps": result.steps}
    parts = [f"{name} {count:,}" for name, count in counts.items() if count is not None]
    ending = "the episode ended" if result.ended else "the episode had not ended"
    print(f"score {result.score:,.10g}, {', '.join(parts)}; {ending}")


def watch(
    run: Annotated[Path, Argument(help="A run folder.")],
    video: Annotated[Path, Option(help="The GIF to write.")],
    task: Annotated[str | None, Option(help="The task, if the run has several.")] = None,
    agent: Annotated[str | None, Option(help="The agent, if the task has several.")] = None,
    seed: Annotated[int | None, Option(help="The trial's seed.", show_default="the first")] = None,
    episode: Annotated[int, Option(help="Which episode to play.")] = 0,
) -> None:
    """Render a trained policy to a GIF, with its intrinsic reward plotted along the episode."""
    from farroom.experts.saved_policy import find_policy
    from farroom.playback.watch import watch

    watched = watch(find_policy(run, task, agent, seed), video, episode)
    if watched.changed:
        print(f"warning: changed since training: {', '.join(watched.changed)}", file=sys.stderr)
    print(f"{video}: score {watched.rewards.sum():,g}, steps {len(watched.rewards):,}")


def evaluate(
    run: Annotated[Path, Argument(help="A run folder.")],
    tasks: Tasks = None,
    agents: Agents = None,
    seeds: Annotated[str | None, Option(metavar="0-4,7|all", help="Only these seeds.")] = None,
    episodes: Annotated[int | None, Option(help="Episodes for each policy.")] = None,
    overrides: TaskOverrides = None,
    on: Annotated[str | None, Option(metavar="TASK", help="Evaluate on this task.")] = None,
    suite: Annotated[
        str | None, Option(help="The suite that has that task.", show_default="the run's tasks")
    ] = None,
    out: Annotated[
        Path | None, Option(help="The folder to write to.", show_default="RUN/evaluations/...")
    ] = None,
) -> None:
    """Score a run's policies on another task or over more episodes, without training."""
    if suite and not on:
        raise InputError("--suite needs --on, to say which of its tasks.")
    changes = dict(map(parse_override, overrides or ()))
    if episodes is not None:
        changes["evaluation_episodes",] = episodes
    source = read_suite(suite) if suite else None
    from farroom.playback.evaluate import Evaluations, Target
    from farroom.reporting.formats import plain
    from farroom.results.export import Destination
    from farroom.results.store import path_name
    from farroom.running.progress import figures_text
    from farroom.writing.guard import writing

    target = Target(on, source, changes)
    evaluations = Evaluations(run, target, tasks, agents, seeds)
    chosen = " ".join([target.label, *(tasks or ()), *(agents or ()), *filter(None, [seeds])])
    out = out or run / "evaluations" / path_name(chosen)
    with writing():
        destination = Destination(out)
        destination.require_suite(evaluations.suite)
        played = evaluations.play(
            lambda r: print(f"{r.task}/{r.agent} seed {r.seed}: {figures_text(r.figures)}")
        )
        tables = destination.write(played)
    print("", *map(plain, tables.task_sheets.values()), f"Wrote {out}", sep="\n")


def demonstrations(
    suite: SuiteName,
    task: TaskName,
    minari: Annotated[str, Option(metavar="ID", help="The data set, such as maze/expert-v0.")],
    overrides: TaskOverrides = None,
    seed: Annotated[int, Option(min=0, help="Export what a trial with this seed gets.")] = 0,
) -> None:
    """Export a task's demonstrations to a Minari data set."""
    resolved = _task(suite, task, overrides)
    from farroom.experts.export import export

    episodes = export(resolved, minari, seed)
    steps = sum(len(episode.actions) for episode in episodes)
    print(f"minari:{minari}: episodes {len(episodes):,}, steps {steps:,}")


def _task(suite: str, name: str, overrides: list[str] | None) -> "Task":
    unchanged = read_suite(suite)
    require_known(f"{unchanged.origin.file} has no task", [name], unchanged.settings.tasks)
    changes = [
        (key if key[0] == "tasks" else ("tasks", name, *key), value)
        for key, value in map(parse_override, overrides or ())
    ]
    changed = read_suite(suite, changes)
    from farroom.planning.tasks import resolve_task

    return resolve_task(changed, name)
