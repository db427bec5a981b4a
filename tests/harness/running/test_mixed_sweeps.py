"""The real scheduler and pools on simulated GPUs, with trials that only count their turns."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from farroom.running import local
from farroom.running.heartbeat import Heartbeat
from farroom.running.machine import Capacity
from farroom.running.scheduler import Scheduler

GB = 10**9


@pytest.fixture
def jobs(tmp_path):
    def make(device, count, *, cores=1, turns=3, gigabytes=1):
        pair = SimpleNamespace(cores=cores, effort=turns, memory_bytes=GB)
        pair.resolved = SimpleNamespace(memory_bytes=gigabytes * GB)
        return [
            SimpleNamespace(pair=pair, device=device, seed=seed, work=tmp_path, turns=turns + seed)
            for seed in range(count)
        ]

    return make


class Simulated:
    """Stands in for a forked trial or a Ray actor."""

    lost = ended = waiting = False
    ending = None

    def __init__(self, job, place, *_):
        self.job, self.gpu, self.heartbeat, self.left = job, place, Heartbeat(), job.turns

    def poll(self):
        self.left -= 1
        self.ended = not self.left
        return "done" if self.ended else None


@pytest.fixture
def timeline(monkeypatch):
    """Run jobs on 4 cores and one GPU of 10 GB. Returns (CPU trials, GPU trials) at each turn."""
    monkeypatch.setattr(local, "Fork", Simulated)
    monkeypatch.setattr(local, "Reaper", Mock())

    def run(jobs):
        pool, turns, finished = (
            local.LocalPool(Capacity(4, 64 * GB, (10 * GB,)), None, None),
            [],
            [],
        )
        monkeypatch.setattr(pool, "wait", lambda seconds: None)
        monkeypatch.setattr(Scheduler, "_conclude", lambda _, w, end: finished.append(w.attempt))
        progress = SimpleNamespace(show=lambda running: turns.append([a.gpu for a in running]))
        Scheduler(pool, progress, hang_timeout=3600).run(jobs)
        assert sorted(id(attempt.job) for attempt in finished) == sorted(map(id, jobs))
        assert all((a.gpu is None) == (a.job.device == "cpu") for a in finished)
        return [(gpus.count(None), gpus.count(0)) for gpus in turns]

    return run


def test_the_cpu_and_the_gpu_share_the_cores_from_the_start(jobs, timeline):
    assert timeline(jobs("cuda", 8, turns=9) + jobs("cpu", 8))[0] == (2, 2)


def test_cpu_trials_pass_those_that_wait_for_gpu_memory(jobs, timeline):
    assert timeline(jobs("cuda", 4, turns=9, gigabytes=7) + jobs("cpu", 8))[0] == (3, 1)


def test_small_cpu_trials_do_not_keep_a_large_gpu_trial_from_its_cores(jobs, timeline):
    turns = timeline(jobs("cuda", 3, cores=3) + jobs("cpu", 12, turns=9))
    assert turns[:12] == [(1, 1)] * 12


def test_cores_are_kept_for_an_idle_gpu_until_there_are_enough(jobs, timeline):
    gpu_jobs = jobs("cuda", 1, turns=4) + jobs("cuda", 1, cores=4, turns=1)
    assert timeline(gpu_jobs + jobs("cpu", 12)).index((0, 1)) < 10


@pytest.fixture
def ray_pool(monkeypatch):
    """A pool on a cluster with 2 GPUs that places no trial."""
    cluster = pytest.importorskip("farroom.running.cluster")
    ray = Mock(cluster_resources=lambda: {"GPU": 2, "CPU": 64})
    ray.remote().options = lambda **options: Mock(remote=lambda: options)
    monkeypatch.setattr(cluster, "ray", ray)
    monkeypatch.setattr(cluster, "Remote", type("Unplaced", (Simulated,), {"waiting": True}))
    capacity = cluster.ClusterCapacity(32, 64 * GB, (80 * GB,) * 2, gpu_nodes=("a", "b"))
    plan = SimpleNamespace(suite=Mock(), pairs=[])
    return lambda jobs: cluster.RayPool(plan, jobs, capacity, None, None)


def test_on_ray_only_gpu_trials_ask_for_gpus_and_they_spread_over_them(jobs, ray_pool):
    planned = jobs("cuda", 2) + jobs("cpu", 20)
    pool = ray_pool(planned)
    assert [pool.start(job).gpu.get("num_gpus") for job in planned] == [1, 1] + [None] * 20


def test_on_ray_trials_that_wait_for_a_gpu_hold_up_no_cpu_trial(jobs, ray_pool):
    on_gpu, on_cpu = jobs("cuda", 100), jobs("cpu", 1)
    pool = ray_pool(on_gpu + on_cpu)
    assert not all(map(pool.start, on_gpu))
    assert pool.start(*on_cpu)
