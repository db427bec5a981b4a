"""`farroom tune`."""

import importlib.util
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from farroom.cli.suites import Device, Overrides, Ray, SuiteName, Tasks, Workers
from farroom.errors import InputError
from farroom.planning.suite_file import parse_override, read_suite
from farroom.results.names import split_names
from farroom.running.request import Request

MOST_TRIALS = 1000


def register(app: typer.Typer) -> None:
    app.command()(tune)


def tune(
    suite: SuiteName,
    agents: Annotated[
        list[str], Option(metavar="A,B", help="The agents to tune. Name your own as module:Class.")
    ],
    out: Annotated[Path, Option(help="The folder for the trials and for tuned.toml.")],
    trials: Annotated[
        int, Option(min=2, max=MOST_TRIALS, help="Sets of settings to try for each agent.")
    ] = 20,
    tasks: Tasks = None,
    seeds: Annotated[
        int | None, Option(help="Seeds for each set of settings.", show_default="3")
    ] = None,
    steps: Annotated[int | None, Option(help="The budget of every task while tuning.")] = None,
    overrides: Overrides = None,
    device: Device = "auto",
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Search for each agent's best settings, on seeds and layouts that the suite does not use."""
    if not all(map(importlib.util.find_spec, ("optuna", "tomli_w"))):
        raise InputError("tune needs the extra `tune`. Run: pip install optuna tomli-w")
    read = read_suite(suite, map(parse_override, overrides or ()), agents)
    request = Request(
        suite=read,
        out=out,
        tasks=split_names(tasks, read.settings.tasks),
        agents=split_names(agents, read.settings.agents),
        seeds=seeds,
        steps=steps,
        device=device,
        workers=workers,
        ray=ray,
    )
    from farroom.tuning.search import tune

    raise typer.Exit(tune(request, trials))
