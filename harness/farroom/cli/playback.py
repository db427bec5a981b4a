"""`farroom replay`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from farroom.cli.suites import Overrides, SuiteName
from farroom.planning.suite_file import parse_override, read_suite


def register(app: typer.Typer) -> None:
    app.command("replay")(replay)


def replay(
    suite: SuiteName,
    task: Annotated[str, Argument(help="One of the suite's tasks.")],
    actions: Annotated[Path, Argument(help="A CSV with a column `action`, one row a step.")],
    video: Annotated[Path | None, Option(help="Write the episode to this GIF.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
    overrides: Overrides = None,
    seed: Annotated[int, Option(min=0, help="The seed of the environment's randomness.")] = 0,
) -> None:
    """Play recorded actions, and print their score and rooms. `--set sticky=0` changes the task."""
    changes = [
        (key if len(key) > 1 else ("tasks", task, *key), value)
        for key, value in map(parse_override, overrides or ())
    ]
    read = read_suite(suite, changes)
    from farroom.playback.replay import replay

    result = replay(read, task, actions, seed, video)
    if as_json:
        print(json.dumps(asdict(result)))
        return
    counts = {"rooms": result.rooms, "cells": result.cells, "steps": result.steps}
    parts = [f"{count:,} {name}" for name, count in counts.items() if count is not None]
    ending = "the episode ended" if result.ended else "the episode had not ended"
    print(f"score {result.score:,.10g}, {', '.join(parts)}; {ending}")
