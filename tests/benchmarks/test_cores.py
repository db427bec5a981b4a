"""What a second core gives an Atari trial, through the command line in a process of its own."""

import itertools
import os
import subprocess
import sys
from statistics import median

import pytest

import farroom

pytestmark = pytest.mark.bench

ROUNDS = 3
SUITE = """
seeds = 1
steps = {steps}

[tasks.montezuma]
env = "atari"
game = "montezuma_revenge"
observation = "{observation}"
max_frames = 2000
evaluation_episodes = 1
evaluation_marks = 1

[agents.ppo]
"""


@pytest.mark.parametrize(
    ("observation", "steps"), [("ram", 32_768), ("pixels", 4096)], ids=["ram", "pixels"]
)
def test_an_atari_trial_on_two_cores_against_one(
    benchmark, record, cores, tmp_path, observation, steps
):
    cores(2)
    (tmp_path / "cores.toml").write_text(SUITE.format(observation=observation, steps=steps))
    # A user's shell sets none of these, so the command must choose its threads itself.
    shell = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "GOMP_", "MKL_"))}
    folders, rates = (tmp_path / str(number) for number in itertools.count()), {1: [], 2: []}

    def train(count):
        out = next(folders)
        command = [sys.executable, "-m", "farroom", "run", "cores.toml", "--out", out]
        options = ["--device=cpu", "--no-report", f"--set=tasks.montezuma.cores={count}"]
        subprocess.run([*command, *options], cwd=tmp_path, env=shell, check=True)
        (trial,) = farroom.load(out).entries
        assert trial.record.provenance.cores == count
        rates[count].append(trial.record.figures.steps_per_s)

    benchmark.pedantic(lambda: train(2), setup=lambda: train(1), rounds=ROUNDS)
    ratio = median(two / one for one, two in zip(rates[1], rates[2], strict=True))
    record(steps_per_s=median(rates[2]), peer_steps_per_s=median(rates[1]), ratio=ratio)
