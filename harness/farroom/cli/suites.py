"""`farroom run`, `farroom list` and `farroom new`."""

import shlex
from bdb import BdbQuit
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from farroom.errors import InputError
from farroom.planning.catalogue import catalogue
from farroom.planning.suite_file import parse_override, read_suite
from farroom.results.names import split_names
from farroom.running.request import INTERRUPTED, Request
from farroom.starter import write_starter

SuiteName = Annotated[str, Argument(help="A built-in suite's name, or a TOML file.")]
Tasks = Annotated[list[str] | None, Option(metavar="A,B", help="Only these tasks.")]
Device = Annotated[
    str, Option(metavar="auto|cpu|cuda", help="auto: a GPU for pixels and large batches.")
]
Workers = Annotated[
    int | None, Option(help="The most trials at once.", show_default="as the cores allow")
]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Run on a Ray cluster.")]
Overrides = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting, such as agents.ppo.copies=64. Repeatable.",
    ),
]


def register(app: typer.Typer) -> None:
    app.command("run")(run)
    app.command("list")(list_names)
    app.command("new")(new)


def run(
    suite: SuiteName,
    out: Annotated[Path | None, Option(help="The run folder.", show_default="runs/SUITE")] = None,
    tasks: Tasks = None,
    agents: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Only these agents. Name your own as module:Class."),
    ] = None,
    seeds: Annotated[int | None, Option(help="How many seeds.")] = None,
    first_seed: Annotated[int | None, Option(help="The first seed.")] = None,
    steps: Annotated[int | None, Option(help="The budget of every task.")] = None,
    overrides: Overrides = None,
    device: Device = "auto",
    workers: Workers = None,
    ray: Ray = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the trials, devices, memory and estimated times.")
    ] = False,
    debug: Annotated[
        bool, Option("--debug", help="Run the first trial in this process, and store nothing.")
    ] = False,
    report: Annotated[bool, Option(help="Write the report at the end.")] = True,
) -> None:
    """Train every agent on every task over several seeds. Running it again finishes the rest."""
    read = read_suite(suite, map(parse_override, overrides or ()), agents)
    request = Request(
        suite=read,
        out=out,
        tasks=split_names(tasks, read.settings.tasks),
        agents=split_names(agents, read.settings.agents),
        seeds=seeds,
        first_seed=first_seed,
        steps=steps,
        device=device,
        workers=workers,
        ray=ray,
        dry_run=dry_run,
        report=report,
        debug=debug,
    )
    if debug:
        from farroom.running.debug import debug as run_here

        with suppress(BdbQuit):
            run_here(request)
            return
        raise typer.Exit(INTERRUPTED)
    from farroom.running.sweep import sweep

    raise typer.Exit(sweep(request))


def new(folder: Annotated[Path, Argument(help="The folder to write to.")] = Path()) -> None:
    """Write a starter suite, an agent of your own and its test."""
    suite, *others = write_starter(folder)
    print(f"Wrote {', '.join(map(str, (suite, *others)))}.")
    print(f"Next: farroom run {shlex.quote(str(suite))}")


def list_names(
    name: Annotated[
        str | None, Argument(help="An agent or an environment for its settings, or SUITE.toml.")
    ] = None,
    env: Annotated[str | None, Option(help="Show an agent's defaults on this environment.")] = None,
) -> None:
    """List the suites, environments and agents, or one's settings."""
    if name is not None:
        suite = name.removesuffix(".toml")
        built_in = suite in catalogue("suites")
        if name != suite or (built_in and name not in catalogue("environments")):
            file = read_suite(suite if built_in else name).origin.file
            print(Path(file).read_text(encoding="utf-8-sig"), end="")
        else:
            from farroom.planning.describe import settings_of

            print(settings_of(name, env))
        return
    print("Suites")
    width = max(map(len, catalogue("suites")), default=0)
    for suite in catalogue("suites"):
        try:
            settings = read_suite(suite).settings
        except InputError as error:
            print(f"  {suite:<{width}}  {error}")
            continue
        shape = f"tasks: {', '.join(settings.tasks)}; {len(settings.agents)} agents"
        for label, line in zip(
            (suite, ""), filter(None, [settings.description, shape]), strict=False
        ):
            print(f"  {label:<{width}}  {line}")
    print("\nEnvironments\n  " + ", ".join(catalogue("environments")))
    print("\nAgents\n  " + ", ".join(catalogue("agents")))
    print("\n`farroom list NAME` shows its settings, and `farroom list SUITE.toml` a suite's file.")
