"""The commands that read results: report, check, export, speed and history."""

import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Argument, Option

from farroom.cli.suites import Device, SuiteName, Tasks
from farroom.errors import InputError
from farroom.results.names import split_names
from farroom.writing.guard import writing

if TYPE_CHECKING:
    from farroom.gate.verdict import Verdict

SOURCE = "A run folder, an exported run or a CSV of scores."
Agents = Annotated[list[str] | None, Option(metavar="A,B", help="Only these agents.")]
MarkdownFile = Annotated[Path | None, Option(help="Write the verdict as Markdown to this file.")]
JUnitFile = Annotated[Path | None, Option(help="Write the verdict as JUnit XML to this file.")]


class FigureFormat(StrEnum):
    SVG = "svg"
    PDF = "pdf"
    PNG = "png"


def register(app: typer.Typer) -> None:
    for command in (report, check, export, speed, history):
        app.command()(command)


def report(
    sources: Annotated[list[Path], Argument(metavar="SOURCE...", help=SOURCE)],
    out: Annotated[
        Path | None, Option(help="The folder to write to.", show_default="report")
    ] = None,
    reference: Annotated[
        Path | None, Option(help="A CSV of task, low and high that normalises the scores.")
    ] = None,
    tasks: Tasks = None,
    agents: Agents = None,
    seeds: Annotated[
        str | None,
        Option(
            metavar="0-4,7|all",
            help="Only these seeds, which may be from a run folder's earlier sweeps.",
            show_default="those of the last sweep",
        ),
    ] = None,
    history: Annotated[
        Path | None, Option(help="A file from `farroom history`, to plot speed by commit.")
    ] = None,
    figures: Annotated[
        FigureFormat, Option(help="The format of the plots' own files.")
    ] = FigureFormat.SVG,
    rename: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Show an agent under another name. Repeatable."),
    ] = None,
    columns: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Only these columns in the leaderboards and the tasks' tables."),
    ] = None,
) -> None:
    """Rank agents, judge claims and write report.html with its tables and figures."""
    from farroom.reporting.formats import plain
    from farroom.reporting.write import write_report

    out = out or Path("report")
    with writing():
        tables = write_report(
            sources,
            out,
            reference=reference,
            tasks=tasks,
            agents=agents,
            seeds=seeds,
            history=history,
            figure_format=figures.value,
            rename=dict(map(_old_and_new, rename or ())),
            columns=split_names(columns, ()),
        )
    print(*map(plain, tables.summary()), *tables.results.notes, sep="\n")
    print(f"Wrote {out / 'report.html'}")


def _old_and_new(text: str) -> tuple[str, str]:
    """A swept agent's name has "=" in it, but only between brackets."""
    if not (names := re.fullmatch(r"((?:\[[^]]*]|[^=[])+)=(.+)", text, re.DOTALL)):
        raise InputError(f"--rename {text}: should be OLD=NEW, such as 'ppo-rnd=PPO with RND'.")
    return names[1].strip(), names[2].strip()


def check(
    source: Annotated[Path, Argument(help=SOURCE)],
    against: Annotated[Path, Option(help="The baseline: a run, an export or a CSV.")],
    only_shared: Annotated[
        bool, Option("--only-shared", help="Leave out tasks and agents that one side lacks.")
    ] = False,
    as_stored: Annotated[
        bool, Option("--as-stored", help="Judge the trials even if their code has changed since.")
    ] = False,
    markdown: MarkdownFile = None,
    junit: JUnitFile = None,
) -> None:
    """Test whether scores, learning curves or rooms fell against a baseline."""
    from farroom.gate.check import check

    check_verdict_files(markdown, junit)
    conclude(check(source, against, only_shared=only_shared, as_stored=as_stored), markdown, junit)


def export(
    source: Annotated[Path, Argument(help=SOURCE)],
    out: Annotated[Path, Option(help="A new folder, or an earlier export to replace.")],
    unfinished: Annotated[
        bool, Option("--unfinished", help="Allow failed and interrupted trials.")
    ] = False,
    force: Annotated[
        bool,
        Option(
            "--force",
            help="Replace an export even with another suite, fewer pairs or seeds, "
            "or outdated trials.",
        ),
    ] = False,
    add: Annotated[
        bool, Option("--add", help="Add the run's finished trials to those of the export.")
    ] = False,
    as_suite: Annotated[
        str | None,
        Option("--as", metavar="SUITE", help="Take the trials that this suite plans too, as its."),
    ] = None,
) -> None:
    """Save a run in a few small files, as reference results or as the gate's baseline."""
    from farroom.results.export import export

    with writing():
        written = export(
            source, out, unfinished=unfinished, force=force, add=add, as_suite=as_suite
        )
    size = sum(file.stat().st_size for file in out.iterdir() if file.is_file())
    print(f"Wrote {len(written.records):,} trials to {out} ({size / 1000:,.0f} kB)")


def speed(
    suite: SuiteName,
    against: Annotated[
        str, Option(help="A git revision, or a copy of the present folder, to compare with.")
    ],
    tasks: Tasks = None,
    agents: Agents = None,
    steps: Annotated[int | None, Option(help="Each trial's budget; aim at a second or so.")] = None,
    overrides: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="As for `run`, on both sides.")
    ] = None,
    device: Device = "auto",
    rounds: Annotated[int, Option(help="The most rounds before giving up undecided.")] = 60,
    markdown: MarkdownFile = None,
    junit: JUnitFile = None,
) -> None:
    """Test whether training got slower, by running the old and the new code in turns."""
    from farroom.gate.speed import check_speed

    check_verdict_files(markdown, junit)
    options = [f"--device={device}", *(f"--set={change}" for change in overrides or ())]
    verdict = check_speed(
        suite,
        against,
        tasks=tasks or (),
        agents=agents or (),
        options=options if steps is None else [*options, f"--steps={steps}"],
        rounds=rounds,
        progress=lambda line: print(line, file=sys.stderr),
    )
    conclude(verdict, markdown, junit)


def history(
    sources: Annotated[
        list[Path], Argument(metavar="SOURCE...", help="A run, or pytest-benchmark's JSON file.")
    ],
    out: Annotated[Path, Option(help="The history to add to.")] = Path("results/history.csv"),
    commit: Annotated[
        str | None, Option(help="The commit to record.", show_default="the recorded one")
    ] = None,
) -> None:
    """Add measured speeds to a history, which `report --history` plots."""
    import pandas as pd

    from farroom.results.history import add_to_history, measurements

    new = pd.concat([measurements(source, commit) for source in sources])
    with writing():
        rows = add_to_history(out, new)
    print(f"Added {len(new)} measurements to {out}, which holds {len(rows)}")


def check_verdict_files(markdown: Path | None, junit: Path | None) -> None:
    from farroom.writing.signed import JUNIT, MARKDOWN

    if markdown and junit and markdown.resolve() == junit.resolve():
        raise InputError(f"--markdown and --junit both name {junit}. Give each its own file.")
    for file, kind in ((markdown, MARKDOWN), (junit, JUNIT)):
        if file:
            kind.check(file)


def conclude(verdict: "Verdict", markdown: Path | None, junit: Path | None) -> NoReturn:
    from farroom.reporting import verdicts
    from farroom.writing.signed import JUNIT, MARKDOWN

    print(verdicts.plain(verdict), flush=True)
    if markdown:
        MARKDOWN.write(markdown, verdicts.markdown(verdict).encode())
    if junit:
        JUNIT.write(junit, verdicts.junit(verdict).encode())
    raise typer.Exit(verdict.exit_code)
