"""The files of a report. A sweep checks them before it starts, so this imports nothing heavy."""

from pathlib import Path

from farroom.errors import InputError

CSV_FILES = ("trials", "leaderboard", "claims", "tasks", "improvement")
MARKDOWN = "leaderboard.md"
LATEX_FILES = ("leaderboard.tex", "tasks.tex")
PAGE = "report.html"


def refuse_to_overwrite(out: Path) -> None:
    """For a folder that is not ours, where a file with one of these names is someone's work."""
    names = (*(f"{name}.csv" for name in CSV_FILES), MARKDOWN, *LATEX_FILES, PAGE)
    if taken := [name for name in names if (out / name).exists()]:
        raise InputError(
            f"{out}: the report would overwrite {', '.join(taken)}. Choose another --out."
        )
