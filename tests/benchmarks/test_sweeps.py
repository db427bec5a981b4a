import itertools
import multiprocessing
import re
from pathlib import Path
from time import perf_counter

import pytest

import farroom
from farroom_agents.parts.replay import Replay
from farroom_suites.envs.atari.environment import Atari
from farroom_suites.envs.maze.environment import Maze
from tests.trials import CPU, train

pytestmark = pytest.mark.bench


@pytest.fixture
def sweep(tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())

    def run(seeds, steps, workers):
        task = {"env": "maze", "evaluation_marks": 1}
        suite = {"name": "race", "tasks": {"maze": task}, "agents": {"ppo": {}}}
        options = {"seeds": seeds, "steps": steps, "workers": workers, "device": "cpu"}
        trials = farroom.run(suite, out=next(folders), report=False, **options).trials
        assert (trials.status == "done").sum() == seeds
        return int(trials.steps.sum())

    return run


def test_starting_a_trial(benchmark, record, cores, sweep):
    """All that one more trial of a single step costs, its evaluation and storing included."""

    def seconds(seeds):
        start = perf_counter()
        sweep(seeds, 32, 1)
        return perf_counter() - start

    seconds(1)
    record(seconds=benchmark.pedantic(lambda: (seconds(21) - seconds(1)) / 20, rounds=1))


def test_two_workers_against_one(race, cores, sweep):
    cores(2)
    race(lambda: sweep(2, 2**20, 2), lambda: sweep(2, 2**20, 1), rounds=1, warm_up=0)


def test_pixel_replay(benchmark, record):
    replay = benchmark.pedantic(Replay, (Atari.blueprint(Atari.Config()).spaces, 8, 1000, CPU))
    size = sum(part.nbytes for part in replay.state_dict().values())
    assert size / 8000 <= 7500
    record(bytes_per_step=size / 8000)


def peak_megabytes(name, task, steps):
    # A replay memory of one size, as the default grows with the budget.
    train(name, steps, Maze, task, {"capacity": 4000} if name == "dqn" else {}, marks=4)
    # Not getrusage, whose peak starts at the parent's.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


@pytest.mark.parametrize(
    ("name", "task", "steps"), [("ppo-rnd", {}, 40_000), ("dqn", {"observation": "pixels"}, 4000)]
)
def test_memory_over_a_run_ten_times_as_long(benchmark, record, name, task, steps):
    def peaks():
        with multiprocessing.get_context("spawn").Pool(2, maxtasksperchild=1) as pool:
            return pool.starmap(peak_megabytes, [(name, task, steps), (name, task, 10 * steps)], 1)

    short, long = benchmark.pedantic(peaks)
    assert long < 1.1 * short
    record(short_mb=short, long_mb=long)
