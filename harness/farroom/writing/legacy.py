"""Recognising the outputs of farroom 0.3.0 by their form, since it kept no checksums of them.

The patterns describe what that version wrote, and do not follow today's reports.
"""

import base64
import csv
import io
import re
from pathlib import Path

from PIL import Image, ImageSequence

from farroom.results.store import path_name
from farroom.writing.guard import is_plain_file

_LATEX = rb"(\\begin\{table\}\n\\centering\\small\n\\caption\{.*\\end\{table\}\n)?"
_PAGE = rb'\s*<!(?i:doctype) html>.*<p class="kicker">farroom report</p>.*</html>\s*'
_TABLES = {
    "trials.csv": rb"suite,task,agent,seed,status,steps,score,success,rooms,cells,.*",
    "leaderboard.csv": rb"track,agent,tasks,seeds,mean,median,iqm,iqm_low,iqm_high,.*",
    "claims.csv": rb"text,verdict,metric,evidence,p_value\b.*",
    "tasks.csv": rb"task,agent,track,seeds,failed,missing,score,score_low,score_high,.*",
    "improvement.csv": rb"track,agent,over,tasks,probability,low,high\b.*",
    "leaderboard.md": rb"# [^\n]*\n\nBrackets hold 95% intervals over seeds\. .*",
    "leaderboard.tex": _LATEX,
    "tasks.tex": _LATEX,
}
_PLOTS = {
    # 11 inches wide, and in a PDF without the date that Matplotlib writes by default.
    ".pdf": rb"%PDF(?!.*/CreationDate).*/MediaBox \[ 0 0 792 .*/Creator \(Matplotlib.*",
    ".png": rb"\x89PNG.{8}IHDR\x00\x00\x08\x98.{20,24}Software\x00Matplotlib.*",
}
_NAMED_BY_DIGEST = r"(series|trend)-([a-z0-9-]+\.[0-9a-f]{8}|unknown|x86_64|aarch64)"


def report_files(folder: Path, *, beside_results: bool) -> set[Path]:
    """The files of a report. Tables count only beside its page, or beside a run or an export."""
    page = folder / "report.html"
    has_page = _has_form(page, _PAGE)
    if not has_page and not beside_results:
        return set()
    found = {folder / name for name, form in _TABLES.items() if _has_form(folder / name, form)}
    if has_page:
        trials = folder / "trials.csv"
        found |= {page, *_figures(page, _figure_stems(trials) if trials in found else set())}
    return found


def _figure_stems(trials: Path) -> set[str]:
    stems = {"throughput"}
    with trials.open(encoding="utf-8", errors="replace", newline="") as file:
        for row in csv.DictReader(file, restval=""):
            names = (row.get(column, "") for column in ("track", "task", "agent"))
            track, task, agent = (path_name(re.sub(r"^'(?=[=+@-])", "", name)) for name in names)
            stems |= {f"intervals-{track}", f"profiles-{track}", f"curves-{task}"}
            stems |= {f"map-{task}+{agent}", f"reward-{task}+{agent}"}
    return stems


def _figures(page: Path, stems: set[str]) -> set[Path]:
    """The page holds a copy of each map and of each plot, but a plot's copy is always an SVG."""
    folder = page.with_name("figures")
    if folder.is_symlink() or not folder.is_dir():
        return set()
    html = page.read_bytes()
    embedded = set(re.findall(rb";base64,([A-Za-z0-9+/=]+)", html))
    return {
        path
        for path in filter(is_plain_file, folder.iterdir())
        if path.stem in stems or re.fullmatch(_NAMED_BY_DIGEST, path.stem)
        if base64.b64encode(path.read_bytes()) in embedded
        or (path.suffix in _PLOTS and _has_form(path, _PLOTS[path.suffix]))
    }


def _has_form(path: Path, form: bytes) -> bool:
    return is_plain_file(path) and bool(re.fullmatch(form, path.read_bytes(), re.DOTALL))


def is_markdown_verdict(content: bytes) -> bool:
    headline = rb"## (Regression|Speed) gate (passed|failed|undecided) in \d+ of \d+ cells\..*\n\n"
    return bool(re.match(headline + rb"((- .*\n)+\n)?\| Task \| Agent \|", content))


def is_junit_verdict(content: bytes) -> bool:
    form = rb'<\?xml .*\n<testsuites>\n  <testsuite name="farroom \w+ gate".*\n(    .*\n)*'
    return bool(re.fullmatch(form + rb"  </testsuite>\n</testsuites>\n", content))


def is_video(content: bytes) -> bool:
    """A looping GIF with 70 ms a frame and 1 s on the last. Pillow merges frames that are equal."""
    try:
        with Image.open(io.BytesIO(content), formats=["GIF"]) as gif:
            looping = gif.info.get("loop") == 0 and gif.width >= 320
            *others, last = (int(f.info.get("duration", 0)) for f in ImageSequence.Iterator(gif))
    except (OSError, ValueError):
        return False
    steady = all(duration > 0 and duration % 70 == 0 for duration in others)
    return looping and steady and last >= 1000 and (last - 1000) % 70 == 0
