"""Errors that translate other libraries' names for settings, and the glossary that lists them."""

import re
from pathlib import Path

import pytest

from farroom.errors import USUAL_NAMES, InputError
from farroom.planning.catalogue import catalogue, load_class
from farroom.planning.plan import Selection, make_plan
from farroom.planning.suite_file import SuiteSettings, parse_override, read_suite
from farroom.planning.tasks import HARNESS_KEYS

GLOSSARY = Path(__file__).parents[3] / "docs" / "glossary.md"
SUITE = {
    "steps": 1000,
    "tasks": {"maze": {"env": "maze"}},
    "learners": {"ppo": {}},
    "agents": {"ppo": {}, "dqn": {}, "bc": {}},
}


def error_for(key):
    with pytest.raises(InputError) as refusal:
        make_plan(read_suite(SUITE, [parse_override(f"{key}=1")]), Selection(), "cpu", 1)
    return str(refusal.value)


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("total_timesteps", "steps"),
        ("total-timesteps", "steps"),
        ("tasks.maze.total_timesteps", "steps"),
        ("tasks.maze.n_eval_episodes", "evaluation_episodes"),
        ("tasks.maze.repeat_action_probability", "sticky"),
        ("agents.ppo.num_envs", "copies"),
        ("agents.bc.n_envs", "copies"),
        ("agents.ppo.tasks.maze.gamma", "discount"),
        ("learners.ppo.ent_coef", "entropy_weight"),
        ("agents.dqn.learning_starts", "warm_up"),
        ("agents.dqn.buffer_size", "capacity"),
        ("agents.ppo.n_steps", "rollout"),
        ("agents.dqn.n_steps", "n_step"),
    ],
)
def test_another_librarys_name_is_translated(key, meant):
    assert error_for(key).endswith(f"{key} (from --set): unknown key. Did you mean {meant!r}?")


@pytest.mark.parametrize(
    "key",
    [
        "agents.ppo.buffer_size",
        "agents.dqn.total_timesteps",
        "agents.bc.gamma",
        "tasks.maze.num_envs",
    ],
)
def test_nothing_is_suggested_where_the_setting_does_not_exist(key):
    assert "unknown key. Valid: " in error_for(key)


def test_a_setting_in_other_units_says_what_it_counts():
    assert "'batch_size'? It is the samples in one" in error_for("agents.ppo.num_minibatches")


def test_every_suggestion_is_a_setting_and_no_usual_name_is():
    settings = {*SuiteSettings.model_fields, *HARNESS_KEYS}
    for name in ("dqn", "ppo-rnd", "atari", "gym"):
        reference = (catalogue("agents") | catalogue("environments"))[name]
        settings |= load_class(reference, object).Config.model_fields.keys()
    assert USUAL_NAMES.keys() <= settings
    assert settings.isdisjoint(name for names in USUAL_NAMES.values() for name in names)


def test_the_glossary_lists_exactly_the_suggestions():
    table = GLOSSARY.read_text().split("## Settings")[1].split("\n#")[0]
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|", table, re.MULTILINE)
    assert {ours: re.findall(r"`(\w+)`", usual) for ours, usual in rows} == USUAL_NAMES
