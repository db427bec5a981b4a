"""Through the command line, with the meter on, against JAX with the same network and updates."""

import json
import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pytest

import farroom
from farroom_suites.envs.maze import views
from farroom_suites.envs.maze.environment import Maze, MazeConfig
from tests.benchmarks.sides import PLAIN_DQN

pytestmark = pytest.mark.bench

PEER = Path(__file__).parents[1] / "peers" / "jax_side.py"
SUITE = """
seeds = 1
steps = {steps}
tasks.maze = {{ env = "maze", compile = {compile} }}
[agents.{name}]
copies = {copies}
"""


def timed(command, folder):
    started = perf_counter()
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    done = subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return done.stdout, perf_counter() - started


@pytest.mark.parametrize("backend", ["eager", "compiled"])
@pytest.mark.parametrize(
    ("name", "copies", "steps"),
    [("ppo", 16, 5_000_000), ("ppo", 128, 5_000_000), ("dqn", 16, 1_000_000)],
    ids=["ppo-16", "ppo-128", "dqn"],
)
def test_against_jax(benchmark, record, cores, tmp_path, name, copies, steps, backend):
    pytest.importorskip("optax")
    compiled = json.dumps(backend == "compiled")
    suite = SUITE.format(name=name, copies=copies, steps=steps, compile=compiled)
    if name == "dqn":
        suite += "".join(f"{key} = {json.dumps(value)}\n" for key, value in PLAIN_DQN.items())
    (tmp_path / "race.toml").write_text(suite)
    command = [sys.executable, "-m", "farroom", "run", "race.toml", "--out=out", "--no-report"]
    _, wall = benchmark.pedantic(timed, ([*command, "--device=cpu"], tmp_path))
    ours = farroom.load(tmp_path / "out").entries[0].record

    layout, horizon = MazeConfig().layout, Maze.blueprint(MazeConfig()).horizon
    tables = {
        "moves": layout.moves.reshape(-1, layout.room.size),
        "views": views.vector_views(layout),
    }
    np.savez(tmp_path / "maze", **tables, start=layout.start, goal=layout.goal, horizon=horizon)
    arguments = [name, str(steps), json.dumps(ours.agent_settings), "maze.npz"]
    printed, peer_wall = timed([sys.executable, PEER, *arguments], tmp_path)
    rate, peer_rate = ours.figures.steps_per_s, float(printed.split()[0])
    record(steps_per_s=rate, peer_steps_per_s=peer_rate, ratio=rate / peer_rate)
    record(wall_s=wall, peer_wall_s=peer_wall)
