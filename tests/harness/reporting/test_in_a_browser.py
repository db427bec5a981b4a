"""What a reader does with report.html, alone in a folder and offline."""

import csv
import io
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from farroom.results import store
from farroom.results.load import load
from farroom.results.records import About, Claim, Provenance, Recipe
from tests.harness.results.synthetic import cell, farroom, write_run

ODD = '=<b>x</b> & "y" %{x}</script>'
AGENTS = {"strong": 900, "weak": 20, ODD: 5}
TASKS = {"quiet": "off", "noisy": "static", "other": None}


def pair(task, agent, rng):
    protocol = {"env.tv": TASKS[task], "steps": 1000, "demonstrations": 9, "expert_queries": True}
    seeds = 4 + 3 * (task == "other")
    trapped = (task, agent) == ("noisy", "weak")
    return cell(
        task,
        agent,
        list(AGENTS[agent] * (1 + rng.random(seeds))),
        rooms=[2 if trapped else 9] * seeds,
        steps_per_s=[10 * AGENTS[agent]] * seeds,
        metrics=[{f"metric_{n}": 0.5 for n in range(12)}] * seeds,
        protocol=protocol | ({"steps": 999} if task == "other" else {}),
        protocol_id=store.digest([task]),
        score_range=(0, 1000),
        recipe=Recipe(environment="e", environment_settings={}, agent="a"),
        about=About(
            task=f"All about {task}.", metrics={"metric_0": "The first."}, arguments=["study.toml"]
        ),
        agent_settings={"width": 64, "epochs": 3},
        agent_defaults={"width": 128},
        provenance=Provenance(version="1.2", commit="abc", cpu="Chip"),
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rng = np.random.default_rng(0)
    cells = [pair(task, agent, rng) for task in TASKS for agent in AGENTS]
    claim = Claim(text="Strong wins", metric="score", higher="quiet/strong", lower="quiet/weak")
    return write_run(tmp_path_factory.mktemp("run"), *cells, claims=[claim], extras=True)


@pytest.fixture(scope="module")
def file(run, tmp_path_factory):
    assert farroom("report", run, "--out", run) == 0
    return shutil.copy(run / "report.html", tmp_path_factory.mktemp("sent") / "page.html")


def column(table, name):
    headings = [text.strip() for text in table.locator("th").all_text_contents()]
    return table.locator(f"tbody tr:visible td:nth-child({headings.index(name) + 1})")


def traces(page, chart):
    """The named lines of a chart's first panel, once it is drawn."""
    page.locator(chart).first.scroll_into_view_if_needed()
    page.locator(f"{chart} .main-svg").first.wait_for()
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 50)))")
    found = page.locator(f"{chart} .plot").first.evaluate("(plot) => plot.data")
    return {trace["name"]: trace for trace in found if "name" in trace}


def toggle(page, kind, name):
    page.click("#choose summary")
    page.locator(f"[name={kind}]").get_by_role("checkbox", name=name).click()
    page.click("#choose summary")


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


def test_the_first_screen_has_the_answer_and_the_leaderboard_before_the_claims(visit, file):
    with visit(file) as page:
        answer = page.locator(".answer dd").first.inner_text()
        assert answer.startswith("strong leads weak by 1.29 (IQM 1.32 against 0.032)")
        assert "on 3 tasks (quiet, noisy and other) with 4 to 7 seeds. The lead is real" in answer
        table, plot, claims = (
            page.locator(each).first.bounding_box() for each in ("table", ".chart", "#claims")
        )
        assert table["y"] + table["height"] < page.viewport_size["height"]
        assert plot["y"] < claims["y"]
        assert column(page.locator("table").first, "Agent").all_inner_texts() == list(AGENTS)
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")


def test_tables_and_curves_follow_the_chosen_agents_and_keep_their_colours(visit, file):
    with visit(file) as page:
        before = traces(page, "#task-quiet .chart")
        toggle(page, "agents", "strong")
        after = traces(page, "#task-quiet .chart")
        assert before.keys() - after.keys() == {"strong"}
        assert after["weak"]["line"]["color"] == before["weak"]["line"]["color"]
        assert not page.locator("main :is(tr, th, figure)[data-agent=strong]:visible").count()
        page.locator("#task-quiet [data-axis=seconds]").click()
        assert before["weak"]["x"] == [0, 500, 1000]
        assert traces(page, "#task-quiet .chart")["weak"]["x"] == [0, 0.5, 1]


def test_the_leaderboard_and_the_mean_curve_of_chosen_tasks_are_pythons(visit, file, run):
    whole, chosen = (
        load(run, tasks=tasks).leaderboard().set_index("agent") for tasks in (None, "quiet,other")
    )
    with visit(file) as page:
        final = traces(page, "[data-kind=mean]")["weak"]["y"][-1]
        assert final == pytest.approx(whole.at["weak", "mean"], rel=1e-4)
        toggle(page, "tasks", "noisy")
        assert page.locator("#task-noisy").is_hidden()
        table = page.locator(".track table:visible")
        for name in ("IQM", "Mean", "Median"):
            shown = column(table, name).evaluate_all("(all) => all.map((c) => +c.dataset.value)")
            assert shown == pytest.approx(list(chosen[name.lower()]), rel=1e-9)
        final = traces(page, "[data-kind=mean]")["weak"]["y"][-1]
        assert final == pytest.approx(chosen.at["weak", "mean"], rel=1e-4)


def test_a_mean_curve_shows_only_while_some_agent_ran_all_the_chosen_tasks(visit, tmp_path):
    rng = np.random.default_rng(0)
    run = write_run(tmp_path / "run", pair("quiet", "weak", rng), pair("other", "strong", rng))
    assert farroom("report", run, "--out", run) == 0
    with visit(run / "report.html") as page:
        page.locator("[data-kind=mean]").wait_for(state="hidden")
        toggle(page, "tasks", "other")
        assert traces(page, "[data-kind=mean]").keys() == {"weak"}


def test_a_row_gives_its_settings_seeds_versions_hardware_and_command(visit, file):
    with visit(file) as page:
        page.locator("#task-other [data-agent=weak] .opens").click()
        shown = page.locator("dialog").inner_text()
        for text in ("width = 64 (default 128)", "epochs = 3", "0-6", "farroom 1.2, commit abc"):
            assert text in shown
        assert "Chip" in shown
        command = "run study.toml --tasks other --agents weak --steps 999 --device cpu"
        assert page.locator("dialog pre:visible").all_inner_texts() == [
            f"farroom {command} --first-seed 0 --seeds 7"
        ]
        page.keyboard.press("Escape")
        page.locator(".track [data-agent=weak] .opens").first.click()
        assert page.locator("dialog pre:visible").count() == len(TASKS)


def test_a_task_explains_itself_and_shows_no_unused_privilege(visit, file):
    with visit(file) as page:
        task = page.locator("#task-quiet")
        task.get_by_text("What the columns mean").click()
        task.get_by_text("Protocol").click()
        terms = task.locator("dt").all_inner_texts()
        assert set(task.locator("th").all_inner_texts()) - set(terms) == {
            "Agent",
            *(f"metric_{n}" for n in range(1, 12)),
        }
        shown = task.inner_text()
        assert all(text in shown for text in ("All about quiet.", "The first.", "env.tv = off"))
        assert "demonstrations" not in shown
        assert "expert_queries" not in shown


def test_a_tv_is_shown_off_and_on_side_by_side_with_the_finding(visit, file):
    with visit(file) as page:
        contrast = page.locator(".contrast")
        assert (
            contrast.locator(".lead").inner_text().startswith("Rooms fell for weak (9.00 to 2.00).")
        )
        assert "rooms fell beyond chance in 1 of 3" in page.locator(".answer").inner_text()
        off, on = (m.bounding_box() for m in contrast.locator("[data-agent=weak] img").all())
        assert off["y"] == on["y"]
        assert off["x"] < on["x"]


def test_numbers_sort_as_numbers(visit, file):
    with visit(file) as page:
        table, expected = page.locator("#task-quiet table"), ["9,000", "200", "50.0"]
        for _ in range(2):
            table.get_by_role("button", name="Steps/s").click()
            assert column(table, "Steps/s").all_inner_texts() == expected
            expected.reverse()


def test_a_link_to_a_task_opens_it(visit, tmp_path):
    run = write_run(tmp_path, *(cell(f"t{n}", "a", [1], curves=[[]]) for n in range(6)))
    assert farroom("report", run, "--out", run) == 0
    with visit(run / "report.html", "#task-t4") as page:
        page.locator("#task-t4 table").wait_for()
        assert page.locator("#task-t5 table").is_hidden()
        page.get_by_role("link", name="t5").click()
        page.locator("#task-t5 table").wait_for()


def test_on_a_dark_phone_the_page_fits_and_a_wide_table_keeps_its_names(visit, file):
    with visit(file, viewport={"width": 390, "height": 800}, color_scheme="dark") as page:
        assert traces(page, "#task-quiet .chart")["strong"]["line"]["color"] == "#3D9BE0"
        page.click("#choose summary")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert np.median(Image.open(io.BytesIO(page.screenshot())).convert("L")) < 50
        scroller = page.locator("#task-quiet .scroll")
        assert scroller.evaluate("(each) => ((each.scrollLeft = 500), each.scrollLeft)") == 500
        assert 0 <= scroller.locator("td.name").first.bounding_box()["x"] < 30


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
def test_a_wide_table_prints_whole(visit, file, tmp_path):
    with visit(file) as page:
        traces(page, ".chart")
        page.pdf(path=tmp_path / "page.pdf", format="A4")
    printed = subprocess.run(["pdftotext", tmp_path / "page.pdf", "-"], capture_output=True).stdout
    assert printed.count(b"metric_11\n") + printed.count(b"metric_11 ") >= len(TASKS)
    assert printed.count(b"9,000") == len(TASKS)


def test_what_is_saved_has_the_readers_names_and_columns(visit, file, run, tmp_path):
    with visit(file) as page:
        traces(page, "#task-quiet .chart")
        task = page.locator("#task-quiet")
        assert saved(page, task.get_by_text("LaTeX")).decode() in (run / "tasks.tex").read_text()
        toggle(page, "columns", "Rooms")
        page.click("#choose summary")
        page.get_by_label("Rename weak").fill("Ours, it's <i>")
        command = shlex.split(page.inner_text("#command"))
        page.click("#choose summary")
        assert "leads Ours, it's <i> by" in page.inner_text(".answer")

        rows = list(csv.DictReader(io.StringIO(saved(page, task.get_by_text("CSV")).decode()[1:])))
        assert [row["Agent"] for row in rows] == ["strong", "Ours, it's <i>", "'" + ODD]
        assert "Rooms" not in rows[0]
        stored = pd.read_csv(run / "tasks.csv").iloc[0]
        figures = [float(rows[0][name]) for name in ("Score", "Score low")]
        assert figures == pytest.approx([stored["score"], stored["score_low"]], rel=1e-12)

        svg = ElementTree.fromstring(saved(page, task.get_by_text("SVG").first))
        assert {"Ours, it's <i>", ODD} <= set(svg.itertext())
        for button in (task.locator("[data-save=png]"), task.locator("[data-save=map]")):
            assert Image.open(io.BytesIO(saved(page, button.first))).format == "PNG"
    assert (
        farroom(*(run if word == "SOURCE" else word for word in command[1:]), "--out", tmp_path)
        == 0
    )
    assert "Ours, it's" in (tmp_path / "tasks.tex").read_text()
    assert "Rooms" not in (tmp_path / "tasks.tex").read_text()
