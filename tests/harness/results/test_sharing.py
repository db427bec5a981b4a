"""Trials that two suites both plan."""

import pandas as pd
import pytest

import farroom
from farroom.errors import InputError
from farroom.planning.plan import make_plan
from farroom.planning.suite_file import Selection, read_suite
from farroom.results.export import export
from tests.harness.studies import Study

FIRST = """
name = "first"
seeds = 3
steps = 64
tasks.near = { env = "maze", max_steps = 60, evaluation_marks = 1 }
tasks.far = { env = "maze", max_steps = 70, evaluation_marks = 1 }
agents.random = {}
agents.crowd = { use = "random", copies = 2 }
"""
SECOND = """
name = "second"
first_seed = 1
steps = 64
families.Mazes = ["renamed"]
tasks.renamed = { env = "maze", max_steps = 70, evaluation_marks = 1, high = 4 }
agents.chance = { use = "random" }
claims = [{ text = "It moves", metric = "cells", of = "renamed/chance", at_least = 2 }]
"""


def test_only_trials_that_the_other_suite_plans_are_exported_as_its(tmp_path):
    run, second, out = (tmp_path / name for name in ("run", "second.toml", "out"))
    Study(tmp_path / "study", FIRST).run("--out", run)
    second.write_text(SECOND)
    export(run, out, as_suite=str(second))
    before, after = farroom.load(run), farroom.load(out)
    labels = after.trials[["suite", "task", "agent", "seed", "score_high"]].to_numpy().tolist()
    assert labels == [["second", "renamed", "chance", seed, 4] for seed in (1, 2)]
    same = before.visits.query("task == 'far' and agent == 'random' and seed > 0")
    columns = ["seed", "cell", "count"]
    pd.testing.assert_frame_equal(after.visits[columns], same[columns].reset_index(drop=True))
    assert after.sources[0].atlas("renamed") == before.sources[0].atlas("far") is not None
    assert [claim.text for claim in after.sources[0].claims] == ["It moves"]

    second.write_text(SECOND.replace("max_steps = 70", "max_steps = 80"))
    with pytest.raises(InputError, match="no trial that 'second' plans"):
        export(run, out, as_suite=str(second))


def test_core_shares_its_montezuma_trials_with_montezuma_ram():
    def trials(suite, task):
        pairs = make_plan(read_suite(suite), Selection(), "cpu", 1).pairs
        return {(p.record.agent, p.record.run_key, p.seeds) for p in pairs if p.task.name == task}

    own = trials("core", "montezuma") - trials("montezuma-ram", "explore")
    assert {agent for agent, _, _ in own} == {"bc", "dagger", "gail"}
