import sys
from pathlib import Path

import pytest

from farroom.cli import main
from farroom.errors import InputError
from farroom.planning.catalogue import catalogue
from farroom.planning.plan import Selection, make_plan
from farroom.planning.suite_file import parse_override, read_suite
from farroom.running.request import Request

SUITE = """
steps = 1000
[tasks.walk]
env = "tests.harness.toys:Corridor"
[agents.drifter]
use = "tests.harness.toys:Drifter"
"""
TASK = SUITE.replace("[agents.drifter]", "{}\n[agents.drifter]")
CLAIM = SUITE + '[[claims]]\ntext = "t"\nmetric = "score"\n'
PUPIL = '[agents.pupil]\nuse = "tests.harness.toys:Pupil"\n'


@pytest.fixture
def plan(tmp_path):
    def make(text=SUITE, *overrides, cores=1, device="cpu", **selection):
        path = tmp_path / "study.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        suite = read_suite(path, map(parse_override, overrides))
        return make_plan(suite, Selection(**selection), device, cores)

    return make


def names(plan):
    return [f"{p.record.task}/{p.record.agent}" for p in plan.pairs if p.selected]


WRONG = [
    ("seed = 3" + SUITE, "seed: unknown key. Did you mean 'seeds'?"),
    (SUITE.replace("[tasks.", "[task."), "task: unknown key. Did you mean 'tasks'?"),
    ('seeds = "3"' + SUITE, 'seeds: found "3", but it should be an integer'),
    ("seeds = true" + SUITE, "seeds: found true"),
    ("seeds = 0" + SUITE, "seeds: found 0, but it should be greater than or equal to 1"),
    (SUITE + "lean = = 1", "not valid TOML: Invalid value (at line 7, column 8)\n    lean = = 1"),
    (SUITE.encode("utf-16"), "not UTF-8"),
    (SUITE + "#" * 1_000_000, "a suite file may have 1,000,000"),
    ("", "tasks: missing"),
    (SUITE.replace("steps = 1000", ""), "tasks.walk.steps: missing"),
    (SUITE.partition("[agents")[0], "agents: there are none"),
    (
        SUITE + "[agents.ppo_rnd]",
        "agents.ppo_rnd: unknown agent 'ppo_rnd'. Did you mean 'ppo-rnd'?",
    ),
    (SUITE + '[agents.""]', "a name needs printable text"),
    (
        SUITE + '[tasks.b]\nenv = "mase"',
        "tasks.b.env: unknown environment 'mase'. Did you mean 'maze'",
    ),
    (
        SUITE + '[tasks.b]\nenvironment = "maze"',
        "tasks.b.environment: unknown key. Did you mean 'env'",
    ),
    (SUITE + '[tasks.b]\nenv = "maze"\ntv = "statik"', "Did you mean 'static'?"),
    (SUITE + '[tasks.b]\nenv = "gym:CartPol-v1"', "'CartPole-v1'"),
    (TASK.format("lenght = 2"), "tasks.walk.lenght: unknown key. Did you mean 'length'?"),
    (TASK.format("evaluation_episode = 2"), "Did you mean 'evaluation_episodes'?"),
    (TASK.format("evaluation_marks = 0"), "tasks.walk.evaluation_marks: found 0"),
    (TASK.format("length = 0"), "tasks.walk: length must be positive"),
    (TASK.format("low = 1"), "tasks.walk.high: missing"),
    (TASK.format("low = 1\nhigh = 1"), "tasks.walk.high: found 1, but it should differ from low"),
    (TASK.format('agents = ["driftr"]'), "tasks.walk.agents: the suite has no agent 'driftr'. Did"),
    (
        TASK.format("has_expert = false\ndemonstrations = 3"),
        "demonstrations: the environment has no",
    ),
    (SUITE + "laen = 1", "agents.drifter.laen: unknown key. Did you mean 'lean'?"),
    (SUITE + "lean = nan", "agents.drifter.lean: found NaN"),
    (SUITE + 'lean = [0.1, "x"]', 'agents.drifter.lean: found "x"'),
    (SUITE + "lean = []", "a list to sweep needs values"),
    (SUITE + "lean = [0.1, 0.1]", "all different"),
    (
        SUITE + "tasks.wlak.lean = 1",
        "agents.drifter.tasks.wlak: the suite has no such task. Did you",
    ),
    (SUITE + "tasks.walk.copies = 0.5", "agents.drifter.tasks.walk.copies: found 0.5"),
    (SUITE + 'tasks = ["walk"]', "list them as `agents` in that task's table"),
    (SUITE.replace(":Drifter", ":Driftr"), "use: tests.harness.toys has no 'Driftr'. Did you mean"),
    (SUITE.replace(":Drifter", ":Corridor"), "is not a subclass of farroom.api.Agent"),
    (SUITE.replace("toys:Drifter", "toys.py:Drifter"), 'no ".py"'),
    (SUITE + '[agents.x]\nuse = "absent:Agent"', "agents.x.use: no module 'absent'"),
    (CLAIM + 'of = "walk/driftr"\nat_least = 1', "claims[1].of: the suite has no"),
    (CLAIM + 'of = "walk/drifter"', "claims[1]: found of, but a claim has either"),
    (CLAIM + 'higher = "walk/drifter"\nat_most = 1', "found at_most, higher"),
    (CLAIM + 'higher = "walk/drifter"\nlower = "walk/drifter"', "the same as `higher`"),
    (CLAIM + 'of = "walk/drifter"\natleast = 1', "Did you mean 'at_least'?"),
    (CLAIM + 'of = "walk/drifter"\nat_least = 2\nat_most = 1', "cannot hold"),
    (CLAIM.replace("score", "room") + 'of = "walk/drifter"\nat_most = 1', "Did you mean 'rooms'?"),
    (CLAIM.replace("score", "tv_share") + 'of = "walk/drifter"\nat_most = 1', "unknown metric"),
    (CLAIM.replace("score", "cells") + 'of = "walk/drifter"\nat_most = 1', "measures no cells"),
    (CLAIM.replace("score", "success") + 'of = "walk/drifter"\nat_least = 80', "between 0 and 1"),
]


@pytest.mark.parametrize(("text", "words"), WRONG, ids=[words[:40] for _, words in WRONG])
def test_a_wrong_suite_is_refused_with_the_file_the_key_and_the_way_out(plan, text, words):
    with pytest.raises(InputError, match=r"study\.toml") as refusal:
        plan(text)
    assert words in str(refusal.value)


def test_a_broken_module_is_named_with_its_line(plan, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "broken_agent.py").write_text("x = 1\ny = z\n")
    with pytest.raises(InputError, match=r"NameError.*broken_agent\.py, line 2"):
        plan(SUITE + '[agents.x]\nuse = "broken_agent:A"')


def test_an_agent_whose_extra_is_missing_says_what_to_install(plan, monkeypatch):
    monkeypatch.delitem(sys.modules, "farroom_agents.sb3.ppo", raising=False)
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    with pytest.raises(InputError, match=r"agents.sb3-ppo: .* pip install 'stable-baselines3>="):
        plan(SUITE + "[agents.sb3-ppo]")


def test_a_module_with_the_name_of_a_loaded_one_is_refused(plan, tmp_path):
    (tmp_path / "random.py").write_text("")
    with pytest.raises(InputError, match="name of a module already in use"):
        plan(SUITE + '[agents.x]\nuse = "random:A"')


@pytest.mark.parametrize(
    ("words", "hint"), [(["run", "quik"], "Did you mean 'quick'?"), (["list", "mase"], "'maze'")]
)
def test_an_unknown_name_exits_2(capsys, words, hint):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    assert hint in capsys.readouterr().err


def test_the_run_folder_has_the_suites_name_unless_that_would_leave_runs():
    def folder(name):
        return Request(read_suite({"name": name, "tasks": {"t": {}}})).folder

    assert folder("RND study v1.2") == Path("runs", "RND study v1.2")
    assert {folder(name).resolve().parent for name in ("..", "a/b")} == {Path("runs").resolve()}


def test_a_file_saved_on_windows_gives_the_same_plan(plan):
    windows = b"\xef\xbb\xbf" + SUITE.replace("\n", "\r\n").encode()
    assert plan(windows).pairs[0].record == plan().pairs[0].record


def test_lists_sweep_every_combination_unless_the_setting_is_a_list(plan):
    text = SUITE + "lean = [0.1, 0.2]\nlayers = [[4], [4, 4]]"
    suffixes = [f"[lean={a} layers={b}]" for a in (0.1, 0.2) for b in ("4", "4x4")]
    assert names(plan(text)) == [f"walk/drifter{suffix}" for suffix in suffixes]
    assert len(names(plan(text, agents=["drifter"]))) == 4
    (only,) = [p for p in plan(text, agents=["drifter" + suffixes[3]]).pairs if p.selected]
    assert (only.resolved.config.lean, only.resolved.config.layers) == (0.2, (4, 4))
    (single,) = plan(SUITE + "layers = [4, 4]").pairs
    assert (single.record.agent, single.resolved.config.layers) == ("drifter", (4, 4))


def test_a_task_can_choose_its_agents_and_have_settings_of_its_own(plan):
    far = '[tasks.far]\nenv = "tests.harness.toys:Corridor"\nagents = ["drifter"]\nsteps = 50\n'
    made = plan(SUITE + "lean = 0.1\ntasks.far.lean = 0.9\n" + PUPIL + far)
    assert names(made) == ["walk/drifter", "walk/pupil", "far/drifter"]
    assert [p.resolved.config.lean for p in made.pairs] == [0.1, 0.5, 0.9]
    assert [p.task.steps for p in made.pairs] == [1000, 1000, 50]
    assert {p.task.steps for p in plan(SUITE + far, steps=7).pairs} == {7}


def test_set_reaches_a_task_for_which_the_file_has_its_own_value(plan):
    text, everywhere = SUITE + "tasks.walk.lean = 0.9", "agents.drifter.lean=0.2"
    assert plan(text, everywhere).pairs[0].resolved.config.lean == 0.2
    both = plan(text, "agents.drifter.tasks.walk.lean=0.3", everywhere)
    assert both.pairs[0].resolved.config.lean == 0.3


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("", None),
        ("demonstrations = 0", "needs demonstrations, which the task withholds"),
        ("expert_queries = false", "needs expert queries, which the task withholds"),
        ("has_expert = false", "needs demonstrations, and the environment has no expert"),
    ],
)
def test_a_pair_without_its_grants_is_not_applicable(plan, setting, reason):
    record = plan(TASK.format(setting) + PUPIL).pairs[1].record
    assert (record.status == "not_applicable", record.reason) == (reason is not None, reason)


@pytest.mark.parametrize(
    ("override", "same_protocol", "same_run"),
    [
        ("tasks.walk.length=5", False, False),
        ("tasks.walk.length=4", True, True),
        ("steps=2000", False, False),
        ("tasks.walk.evaluation_episodes=3", False, False),
        ("tasks.walk.demonstrations=1", False, False),
        ("agents.drifter.lean=0.6", True, False),
        ("tasks.walk.cores=2", True, False),
        ("tasks.walk.overlap=true", True, False),
        ("seeds=9", True, True),
        ("checkpoint_interval=1", True, True),
        ("description=any words", True, True),
    ],
)
def test_each_identity_changes_with_what_it_is_made_of(plan, override, same_protocol, same_run):
    before, after = (plan(SUITE, *o, cores=8).pairs[0].record for o in ((), (override,)))
    assert (before.protocol_id == after.protocol_id) == same_protocol
    assert (before.run_key == after.run_key) == same_run


def test_a_card_changes_the_run_key_and_not_the_protocol(plan):
    cpu, cuda = (plan(device=device).pairs[0].record for device in ("cpu", "cuda"))
    assert (cpu.protocol_id == cuda.protocol_id, cpu.run_key == cuda.run_key) == (True, False)


def test_cores_are_capped_at_the_machines(plan):
    assert plan(TASK.format("cores = 64"), cores=3).pairs[0].cores == 3


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("seeds", "should be KEY=VALUE"),
        ("agents.driftr.lean=1", "Did you mean 'drifter'?"),
        ("steps.x=1", "steps is not a table"),
    ],
)
def test_a_wrong_override_is_refused(plan, override, words):
    with pytest.raises(InputError) as refusal:
        plan(SUITE, override)
    assert words in str(refusal.value)


def test_a_task_can_have_seeds_of_its_own_until_the_command_line_says_otherwise(plan):
    text = TASK.format('seeds = 2\n[tasks.other]\nenv = "tests.harness.toys:Corridor"')
    assert [pair.seeds for pair in plan(text).pairs] == [range(2), range(5)]
    assert [pair.seeds for pair in plan(text, seeds=1, first_seed=7).pairs] == [range(7, 8)] * 2


def test_a_task_grants_what_its_environment_offers_unless_it_withholds_it(plan):
    text = 'steps = 9\n[agents.ppo-potential]\n[agents.dqn-her]\n[tasks.m]\nenv = "maze"\n'
    given, withheld = plan(text).pairs, plan(text + 'withhold = ["shaping"]').pairs
    assert [(pair.record.grants, pair.record.reason) for pair in given] == [
        (["shaping"], None),
        (["goals"], "needs goals, which the environment does not offer"),
    ]
    assert withheld[0].record.reason == "needs shaping, which the task withholds"
    assert withheld[0].record.protocol_id != given[0].record.protocol_id
    noisy = plan(text.replace("ppo-potential", "backward") + 'tv = "static"').pairs[0].record
    assert (noisy.status, noisy.reason[:19]) == ("not_applicable", "retraces an episode")
    with pytest.raises(InputError, match="withhold"):
        plan(text + 'withhold = ["shape"]')


@pytest.mark.parametrize("name", catalogue("suites"))
def test_each_built_in_suite_plans(name):
    pairs = make_plan(read_suite(name), Selection(), "cpu", 1).pairs
    assert any(pair.record.status != "not_applicable" for pair in pairs)
