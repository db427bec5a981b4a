"""The README and docs/ against results/, the built-in suites and each other."""

import json
import re
import shlex

import pytest
from PIL import Image

from farroom.planning.catalogue import catalogue, load_class
from farroom.planning.plan import Selection, make_plan
from farroom.planning.suite_file import parse_override, read_suite
from farroom.results.sources import read_source
from tools.manual import PAGES, PICTURES, RESULTS, ROOT, noisy_tv
from tools.manual.marks import filled, unmarked

README = (ROOT / "README.md").read_text()
PUBLISHED = sorted(index.parent.name for index in RESULTS.glob("*/export.json"))
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_a_pages_figures_are_those_of_the_results(page):
    assert filled(page.read_text()) == page.read_text(), "run `python -m tools.manual`"


def test_an_edited_figure_is_noticed():
    edited = re.sub(r"-->\d+%<!--/", "-->101%<!--/", README, count=1)
    assert edited != README
    assert filled(edited) == README


def test_the_readme_has_no_share_or_ratio_that_is_typed_in():
    assert re.findall(r"[\d.]+ ?(?:%|times\b|\u00d7)", unmarked(README)) == []


def test_the_noisy_tv_plot_is_of_the_results():
    with Image.open(PICTURES / "noisy-tv.png") as plot:
        assert plot.info["Comment"] == noisy_tv.fingerprint(), "run `python -m tools.manual`"


@each_page
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_agents_table_has_every_agent_with_its_grants():
    rows = re.findall(r"^\| `.*", (ROOT / "docs" / "agents.md").read_text(), re.MULTILINE)
    listed = {}
    for cells in (row.split(" | ") for row in rows if row.count(" | ") == 5):
        for name in re.findall(r"`(.+?)`", cells[0]):
            listed[name] = set(re.findall(r"`(.+?)`", cells[3]))
    needs = {name: load_class(place, object).needs for name, place in catalogue("agents").items()}
    assert listed == needs


def task_of(record):
    """Some published platformer trials are of its version 1, as docs/results.md says."""
    if record.protocol["environment"] != "platformer":
        return record.protocol_id
    return json.dumps(record.protocol | {"environment_version": None}, sort_keys=True)


def planned_by(suite, command):
    words = shlex.split(command)
    options = list(zip(words[::2], words[1::2], strict=True))
    changes = [parse_override(value) for key, value in options if key == "--set"]
    chosen = {
        key[2:].replace("-", "_"): int(value) if value.isdigit() else tuple(value.split(","))
        for key, value in options
        if key != "--set"
    }
    pairs = make_plan(read_suite(suite, changes), Selection(**chosen), "cpu", 1).pairs
    run = [pair for pair in pairs if pair.selected]
    return {(task_of(p.record), p.record.agent, seed) for p in run for seed in p.seeds}


@pytest.mark.parametrize("suite", PUBLISHED)
def test_the_documented_commands_plan_the_published_trials(suite):
    page = (ROOT / "docs" / "results.md").read_text().replace("\\\n", "")
    commands = re.findall(rf"farroom run {suite}( [^`\n]*)?[`\n]", page)
    planned = set().union(*(planned_by(suite, command) for command in commands))
    records = read_source(RESULTS / suite).records
    assert {(task_of(r), r.agent, r.seed) for r in records} == planned
    assert {r.status for r in records} <= {"done", "not_applicable"}


def test_the_results_are_small():
    assert sum(file.stat().st_size for file in RESULTS.rglob("*")) < 10_000_000
