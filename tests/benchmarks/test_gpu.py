"""Throughput on a GPU. `pytest -m gpu` prints the figures."""

import os

import pytest
import torch

from farroom_suites.envs.atari.environment import Atari
from tests.benchmarks.sides import stepping, training

pytestmark = pytest.mark.gpu

GPU = torch.device("cuda", 0)


@pytest.mark.parametrize("backend", ["eager", "cuda_graph"])
def test_ppo_on_the_maze(race, backend):
    settings = {"copies": 4096, "rollout": 32, "batch_size": 32_768}
    race(training("ppo", 2**21, settings=settings, device=GPU, backend=backend))


@pytest.mark.parametrize("options", ["plain", "tuned"])
def test_ppo_rnd_on_montezuma_against_the_emulators_alone(race, options):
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
