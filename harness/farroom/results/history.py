"""Throughput per commit and hardware, from trials and from pytest-benchmark's JSON.

The history shows trends. No gate reads it: a stored time says little about today's machine.
"""

import json
from pathlib import Path

import pandas as pd

from farroom.errors import InputError
from farroom.reporting.formats import write_csv
from farroom.results.load import load
from farroom.results.table_file import read_table
from farroom.writing.atomic import replacing
from farroom.writing.guard import refuse_foreign

KEY = ["commit", "hardware", "name"]
COLUMNS = ["date", *KEY, "unit", "value"]
UNKNOWN = "unknown"


def read_history(path: Path) -> pd.DataFrame:
    table = read_table(path, COLUMNS)
    texts = {name: table.texts(name) for name in COLUMNS[:-1]}
    return pd.DataFrame(texts).assign(value=table.numbers("value"))


def measurements(path: Path, commit: str | None = None) -> pd.DataFrame:
    """The rows that a run or a benchmark file adds. `commit` replaces the recorded one."""
    rows = _from_benchmarks(path) if path.suffix == ".json" else _from_trials(path)
    if rows.empty:
        raise InputError(f"{path}: holds no measured speed")
    return rows.assign(commit=commit) if commit else rows


def add_to_history(path: Path, new: pd.DataFrame) -> pd.DataFrame:
    """Add measurements to the history at `path`, or start one there. Returns all its rows."""
    refuse_foreign([path], _is_history)
    rows = pd.concat([read_history(path), new]) if path.exists() and path.stat().st_size else new
    # A measurement replaces an earlier one of the same commit, hardware and name.
    rows = rows.drop_duplicates(KEY, keep="last").sort_values("date", kind="stable")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        write_csv(rows, Path(draft.name))
    return rows


def _is_history(path: Path) -> bool:
    """Require the exact header: rewriting would lose a title above it, or a further column."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return not lines or lines[0] == ",".join(COLUMNS)


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def _from_trials(path: Path) -> pd.DataFrame:
    trials = load(path).trials
    trials = trials[trials["steps_per_s"] > 0].fillna(
        {"commit": UNKNOWN, "cpu": UNKNOWN, "gpu": "", "started": UNKNOWN}
    )
    rows = []
    keys = ["suite", "task", "agent", "commit", "cpu", "gpu"]
    for (suite, task, agent, commit, cpu, gpu), seeds in trials.groupby(keys, sort=False):
        date, hardware = seeds["started"].max()[:19], f"{cpu}, {gpu}" if gpu else cpu
        speed = _rounded(seeds["steps_per_s"].median())
        rows.append((date, commit, hardware, f"{suite}/{task}/{agent}", "steps/s", speed))
    return pd.DataFrame(rows, columns=COLUMNS)


def _from_benchmarks(path: Path) -> pd.DataFrame:
    rows = []
    try:
        report = json.loads(path.read_bytes())
        commit = report["commit_info"].get("id", UNKNOWN)[:12]  # As a trial records it.
        commit += "-dirty" if report["commit_info"].get("dirty") else ""
        hardware = report["machine_info"].get("cpu", {}).get("brand_raw", UNKNOWN)
        where = (report["datetime"][:19], commit, hardware)
        for benchmark in report["benchmarks"]:
            name = benchmark["name"].removeprefix("test_")
            rows.append((*where, name, "calls/s", _rounded(1 / benchmark["stats"]["median"])))
            for key, value in benchmark["extra_info"].items():
                if isinstance(value, int | float):
                    unit = "times its peer" if key == "ratio" else key
                    rows.append((*where, f"{name} {key}", unit, _rounded(value)))
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not what pytest --benchmark-json writes ({error!r})") from None
    return pd.DataFrame(rows, columns=COLUMNS)
