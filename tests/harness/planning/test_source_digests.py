import ast
import sys

import pytest

from farroom.planning.catalogue import catalogue
from farroom.planning.modules import code_digest
from farroom.planning.plan import Selection, make_plan
from farroom.planning.releases import code_identity, release
from farroom.planning.sources import SourceReader
from farroom.planning.suite_file import read_suite

PACKAGE = {
    "__init__": "",
    "both": """
from lab import patches
from lab.left import LEFT
from . import right
class Left:
    size = LEFT
def helper():
    from lab.late import value
    importlib.import_module("plugin")
    return right.RIGHT, value, "lab.worker"
class Right:
    def act(self):
        return helper()
""",
    "left": "import numpy\nLEFT = numpy.pi",
    "right": "RIGHT = 2",
    "late": "value = 3",
    "worker": "",
    "patches": "",
    "unrelated": "",
}


@pytest.fixture
def lab(tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    for name, text in PACKAGE.items():
        (tmp_path / "lab" / f"{name}.py").write_text(text)
    (tmp_path / "plugin.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] == "lab"]:
        del sys.modules[name]


@pytest.mark.usefixtures("lab")
def test_a_class_depends_on_the_names_that_it_uses_and_on_side_effects():
    left, right = (SourceReader().dependencies(f"lab.both:{name}") for name in ("Left", "Right"))
    shared = {"lab", "lab.both", "lab.patches"}
    assert set(left.sources) == shared | {"lab.left"}
    assert set(right.sources) == shared | {"lab.right", "lab.late", "lab.worker", "plugin"}
    assert (list(left.libraries), list(right.libraries)) == (["numpy"], [])


def test_a_trial_depends_on_its_own_code_and_not_on_reports_or_other_agents():
    tasks = {"maze": {"env": "maze"}, "pole": {"env": "gym:CartPole-v1"}}
    suite = read_suite({"steps": 1, "tasks": tasks, "agents": {"ppo-rnd": {}}})
    maze, pole = (pair.record for pair in make_plan(suite, Selection(), "cpu", 1).pairs)

    def module(kind, name):
        return catalogue(kind)[name].partition(":")[0]

    used = {module("agents", "ppo"), module("environments", "maze"), "farroom.measuring.meter"}
    assert used <= set(maze.sources)
    assert not {module("agents", "dqn"), module("environments", "atari")} & set(maze.sources)
    harness = {name.split(".")[1] for name in maze.sources if name.startswith("farroom.")}
    assert harness == {"api", "measuring"}
    assert {"torch", "gymnasium"} <= set(pole.libraries)


CODE = """
import b, a
import patch
def f(x=Field(1, description="Old.")):
    return a.g(x) + b.h(0.0, "text")
"""


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("    return", '    """Why."""\n\n    # How.\n    return', True),
        ('b.h(0.0, "text")', "(b.h(\n0., 'te' 'xt',\n))", True),
        ("import b, a", "import a\nimport b", True),
        ("Old.", "New.", True),
        ("Field(1", "Field(2", False),
        ("0.0", "0", False),
        ("0.0", "False", False),
        ('"text"', '""', False),
        ('"text"', 'b"text"', False),
        ("+", "-", False),
        ("import b, a\nimport patch", "import patch\nimport b, a", False),
    ],
)
def test_only_what_can_change_behaviour_changes_a_digest(old, new, same):
    assert old in CODE
    digests = {code_digest(ast.parse(code)) for code in (CODE, CODE.replace(old, new))}
    assert len(digests) == 2 - same


def test_a_built_in_agent_is_its_version_until_any_of_its_code_is_edited():
    module = catalogue("agents")["ppo"].partition(":")[0]
    released, edited = {module: release().modules[module]}, {module: "edited"}
    version = f"version {release().versions['ppo']}"
    assert code_identity("ppo", released, released) == {"ppo": version}
    assert code_identity("ppo", edited, edited) == {"ppo": f"{version}, edited", **edited}
    assert code_identity(None, released, released) == released
