"""A report's speed, utilisation, memory and energy, from synthetic records."""

import re

import pandas as pd
import pytest

from tests.harness.results.synthetic import cell, farroom, write_run

COLUMNS = ["steps_per_s", "gpu_util", "gpu_memory_mb", "gpu_energy_j"]
HEADERS = ["Steps/s", "GPU utilisation %", "GPU memory MB", "GPU energy J"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    measured = [[19_000, 21_000], [60, 70], [4000, 4200], [5000, 7000]]
    run = write_run(
        folder / "run",
        cell("pixels", "full", [1, 1], device="cuda", **dict(zip(COLUMNS, measured, strict=True))),
        # A MIG slice reports neither utilisation nor energy.
        cell("pixels", "slice", [0], device="cuda", steps_per_s=[900], gpu_memory_mb=[512]),
        cell("pixels", "host", [0], steps_per_s=[250]),
        cell("vector", "host", [0], steps_per_s=[100_000]),
    )
    assert farroom("report", run, "--out", folder / "report") == 0
    return folder / "report"


def shown(report, task):
    """The task's Markdown table, as {agent: {header: text}}."""
    section = (report / "leaderboard.md").read_text().split(f"## Task: {task}")[1].split("##")[0]
    lines = re.findall(r"^\|(.*)\|$", section, re.MULTILINE)
    header, _, *rows = ([text.strip() for text in line.split("|")] for line in lines)
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def test_a_tasks_table_has_the_means_and_leaves_empty_what_was_not_measured(report):
    rows = {agent: [row[h] for h in HEADERS] for agent, row in shown(report, "pixels").items()}
    assert rows == {
        "full": ["20,000", "65.0", "4,100", "6,000"],
        "slice": ["900", "", "512", ""],
        "host": ["250", "", "", ""],
    }


def test_a_task_that_ran_on_the_cpu_has_no_gpu_columns(report):
    assert [header for header in HEADERS if header in shown(report, "vector")["host"]] == [
        "Steps/s"
    ]


def test_the_csv_files_and_the_page_have_the_same_figures(report):
    tasks = pd.read_csv(report / "tasks.csv").set_index(["task", "agent"])[COLUMNS]
    assert list(tasks.loc["pixels", "full"]) == [20_000, 65, 4100, 6000]
    assert list(tasks.loc["pixels", "slice"].isna()) == [False, True, False, True]
    assert list(pd.read_csv(report / "trials.csv")["gpu_energy_j"].dropna()) == [5000, 7000]
    page = (report / "report.html").read_text()
    assert all(f">{text}<" in page for text in (*HEADERS, "20,000", "65.0", "4,100", "6,000"))
