"""The built-in suite `gpu`, as far as it can be tested without a GPU."""

import farroom
from farroom.planning.plan import Selection, make_plan
from farroom.planning.suite_file import read_suite

PAIRS = {
    (task, agent)
    for task in ("maze", "platformer", "montezuma")
    for agent in ("dqn-count", "ppo-icm", "ppo-rnd", "bc", "dagger", "gail")
}


def test_every_pair_takes_the_gpu_and_has_a_16_core_machine_to_itself():
    pairs = make_plan(read_suite("gpu"), Selection(), "auto", 16).pairs
    assert {(pair.record.task, pair.record.agent) for pair in pairs} == PAIRS
    assert {(pair.record.device, pair.cores) for pair in pairs} == {("cuda", 16)}


def test_it_runs_on_a_cpu_with_few_steps(study):
    # No budget of steps shortens cloning, demonstrations or evaluation.
    brief = [f"agents.{key}=1" for key in ("bc.updates", "dagger.first_updates")]
    for task in ("maze", "platformer", "montezuma"):
        keys = ("cores", "demonstrations", "evaluation_episodes", "evaluation_marks")
        brief += [f"tasks.{task}.{key}=1" for key in keys]
    brief.append("learners.dqn.warm_up=0")
    options = ["--steps=2", "--device=cpu", "--workers=1", *(f"--set={each}" for each in brief)]
    finished = study.command("run", "gpu", "--out=out", "--no-report", *options)
    assert finished.status == 0, finished.output
    table = farroom.load(study.out).tasks()
    assert set(zip(table["task"], table["agent"], strict=True)) == PAIRS
    assert (table[table["agent"] != "bc"]["steps_per_s"] > 0).all()
    assert table[["gpu_util", "gpu_memory_mb", "gpu_energy_j"]].isna().all(axis=None)
