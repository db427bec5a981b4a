"""Against farroom 0.3.0, through the command line, in turns on one core, with cold caches."""

import itertools
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

import pytest

import farroom

pytestmark = pytest.mark.bench

ROOT, RELEASE, ROUNDS = Path(__file__).parents[2], "50bfcab", 2
PIXELS = """
seeds = 1
steps = 4096
agents.{name} = {{}}

[tasks.montezuma]
env = "atari"
max_frames = 400
evaluation_episodes = 1
evaluation_marks = 1
"""


@pytest.fixture
def in_turns(benchmark, record, cores, tmp_path):
    old, numbers = tmp_path / "old", itertools.count()
    old.mkdir()
    subprocess.run(f"git archive {RELEASE} | tar -xC {old}", shell=True, cwd=ROOT, check=True)

    def race(*words):
        rates, walls = {old: [], ROOT: []}, {old: [], ROOT: []}

        def run(code):
            out = tmp_path / str(next(numbers))
            path = os.pathsep.join(str(code / part) for part in ("harness", "agents", "suites"))
            environment = os.environ | {"PYTHONPATH": path, "XDG_CACHE_HOME": f"{out}-cache"}
            command = [sys.executable, "-m", "farroom", "run", *words, "--out", out, "--no-report"]
            started = perf_counter()
            subprocess.run([*command, "--device=cpu"], cwd=tmp_path, env=environment, check=True)
            walls[code].append(perf_counter() - started)
            rates[code].append(farroom.load(out).trials["steps_per_s"].median())

        benchmark.pedantic(lambda: run(ROOT), setup=lambda: run(old), rounds=ROUNDS)
        rate, peer_rate, wall, peer_wall = (
            median(x[c]) for x in (rates, walls) for c in (ROOT, old)
        )
        record(steps_per_s=rate, peer_steps_per_s=peer_rate, ratio=rate / peer_rate)
        record(wall_s=wall, peer_wall_s=peer_wall, wall_ratio=wall / peer_wall)

    return race


@pytest.mark.parametrize("name", ["ppo", "ppo-rnd"])
def test_pixels_against_the_last_release(in_turns, tmp_path, name):
    (tmp_path / "pixels.toml").write_text(PIXELS.format(name=name))
    in_turns("pixels.toml")


def test_regression_against_the_last_release(in_turns):
    in_turns("regression", "--seeds=1", "--first-seed=1000")
