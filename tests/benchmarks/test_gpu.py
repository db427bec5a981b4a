"""Throughput on a GPU. `pytest -m gpu` prints the figures beside the targets of docs/gpus.md."""

import os
from time import perf_counter

import pytest
import torch

import farroom
from farroom_suites.envs.atari.environment import Atari
from tests.benchmarks.sides import stepping, training

pytestmark = pytest.mark.gpu

GPU = torch.device("cuda", 0)

# For an H100 with 16 cores.
MAZE_STEPS_PER_S = 5_000_000
MONTEZUMA_STEPS_PER_S = 20_000
SUITE_SECONDS = 8 * 60


@pytest.mark.parametrize("backend", ["eager", "cuda_graph"])
def test_ppo_on_the_maze(race, record, backend):
    settings = {"copies": 4096, "rollout": 32, "batch_size": 32_768}
    race(training("ppo", 2**21, settings=settings, device=GPU, backend=backend))
    record(target_steps_per_s=MAZE_STEPS_PER_S)


@pytest.mark.parametrize("options", ["plain", "tuned"])
def test_ppo_rnd_on_montezuma_against_the_emulators_alone(race, record, options):
    tuned, cores = options == "tuned", min(16, len(os.sched_getaffinity(0)))
    settings = {"copies": 128, "rollout": 128, "batch_size": 4096, "bonus_batch_size": 1024}
    ours = training(
        "ppo-rnd",
        128 * 128,
        Atari,
        settings=settings | {"bonus_share": 1.0, "bfloat16": tuned},
        device=GPU,
        cores=cores,
        overlap=tuned,
        backend="cuda_graph" if tuned else "eager",
    )
    race(ours, stepping(Atari, {}, 128, 128, cores=cores), rounds=9)
    record(target_steps_per_s=MONTEZUMA_STEPS_PER_S)


def test_the_gpu_suite(benchmark, record, tmp_path):
    started = perf_counter()
    results = benchmark.pedantic(lambda: farroom.run("gpu", out=tmp_path, workers=1), rounds=1)
    record(seconds=perf_counter() - started, target_seconds=SUITE_SECONDS)
    assert set(results.trials["device"]) == {"cuda"}
    assert (results.trials["gpu_memory_mb"] > 0).all()
