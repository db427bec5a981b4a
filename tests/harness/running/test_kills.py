"""Built-in agents on built-in environments, under kill -9 at seeded random moments."""

import json
import random
import signal
import time

import pytest

from farroom.planning.catalogue import catalogue, load_class
from farroom.results import store
from tests.harness.studies import Study, until
from tests.trials import ANYWHERE, agent_named

TASKS = {
    "maze": 'env = "maze"\nmax_steps = 60\nsticky = 0.25\ntv = "static"',
    "platformer": 'env = "platformer"\ndifficulty = 1\nlength = 2\nsticky = 0.25',
    "atari": 'env = "atari"\nobservation = "ram"\nsticky = 0.25\nmax_frames = 160',
}
# Atari has an expert only in episodes long enough for it to leave the room.
IMITATING_ON_ATARI = 'env = "atari"\nobservation = "ram"\nsticky = 0.25\nmax_frames = 2000'
SMALL = {"copies": 4, "width": 16, "rollout": 8, "batch_size": 16, "warm_up": 32}
SMALL |= {"capacity": 200, "target_period": 64, "updates": 400, "first_updates": 4}


def suite(tasks, agents):
    lines = ["seeds = 1", "steps = 512", "checkpoint_interval = 0"]
    kinds = {name: load_class(catalogue("agents")[name], object) for name in agents}
    for task in tasks:
        for imitating in (False, True):
            if names := [name for name, kind in kinds.items() if bool(kind.needs) == imitating]:
                table = IMITATING_ON_ATARI if imitating and task == "atari" else TASKS[task]
                lines += [f"[tasks.{task}-{imitating:d}]", table, f"agents = {json.dumps(names)}"]
                lines += ["evaluation_episodes = 1", "evaluation_marks = 2"]
                lines += [f"demonstrations = {imitating:d}"]
    for name, kind in kinds.items():
        lines.append(f"[agents.{name}]")
        lines += [f"{key} = {SMALL[key]}" for key in SMALL if key in kind.Config.model_fields]
    return "\n".join(lines)


def survive(folder, text, kills):
    """Each trial is killed once soon after a checkpoint. The other kills fall anywhere."""
    calm, stormy = Study(folder / "calm", text), Study(folder / "stormy", text)
    calm.run("--workers", 1)
    expected, dice = calm.results(), random.Random(0)
    aimed = [True] * len(expected) + [False] * (kills - len(expected))
    dice.shuffle(aimed)
    hit = set()

    def checkpoints():
        return set(stormy.out.glob(f"trials/*/*/*/*.unfinished/{store.CHECKPOINT}"))

    for at_a_checkpoint in aimed:
        sweep = stormy.start("--workers", 1)
        if at_a_checkpoint:
            until(lambda sweep=sweep: not hit.issuperset(checkpoints()) or sweep.ended)
            hit.update(checkpoints())
        time.sleep(dice.uniform(0, 0.01 if at_a_checkpoint else 1))
        sweep.process.kill()
        assert sweep.wait().status in (-signal.SIGKILL, 0)
        if (stormy.out / store.MANIFEST).exists():
            assert set(stormy.statuses()) <= {"done", "interrupted"}
    stormy.run("--workers", 1)
    found = stormy.results()
    assert [key for key in expected if found[key] != expected[key]] == []
    return [key for key, trial in stormy.trials().items() if trial.record.provenance.resumes]


def test_a_few_kills_change_no_result(tmp_path):
    assert survive(tmp_path, suite(["maze", "atari"], ["ppo-rnd", "dqn-count"]), kills=5)


@pytest.mark.slow
def test_fifty_kills_change_no_result_of_any_agent_on_any_environment(tmp_path):
    """Agents that need a task of their own are resumed in tests/agents/test_every_agent.py."""
    own = [name for name in ANYWHERE if not agent_named(name).retraces]  # Static rules that out.
    resumed = survive(tmp_path, suite(TASKS, own), kills=max(50, 3 * len(own)))
    print(f"{len(resumed)} of {3 * len(own)} trials resumed: {resumed}")
    assert len(resumed) >= 2 * len(own)
