from types import SimpleNamespace

import pytest

from farroom.running.checkpoints import Schedule
from farroom.running.local import Packer
from farroom.running.machine import Capacity

GB = 10**9


def job(cores=1, gigabytes=1):
    resolved = SimpleNamespace(memory_bytes=gigabytes * GB)
    pair = SimpleNamespace(cores=cores, memory_bytes=gigabytes * GB, resolved=resolved)
    return SimpleNamespace(pair=pair, device="cuda")


@pytest.mark.parametrize(
    ("each", "workers", "at_once"),
    [
        (job(), None, 4),
        (job(), 2, 2),
        (job(), 6, 6),
        (job(cores=2), 4, 2),
        (job(gigabytes=3), 4, 3),
    ],
)
def test_trials_are_packed_by_workers_cores_and_memory(each, workers, at_once):
    packer = Packer(Capacity(4, 10 * GB, ()), workers)
    assert packer.fits(each, [each] * (at_once - 1))
    assert not packer.fits(each, [each] * at_once)


def places(free_gigabytes, trial):
    """The GPU of each copy of a trial that starts before one has to wait."""
    capacity = Capacity(16, 100 * GB, tuple(free * GB for free in free_gigabytes))
    packer, running = Packer(capacity, None), []
    while (gpu := packer.gpu(trial, running)) is not None:
        running.append((trial, gpu))
    return [gpu for _, gpu in running]


def test_trials_spread_over_gpus_and_share_them_while_memory_allows():
    assert places([20, 11], job(gigabytes=3)) == [0, 1, 0, 1, 0, 0]


def test_a_trial_waits_for_a_gpu_that_can_hold_it_while_a_smaller_one_is_idle():
    assert places([4, 20], job(gigabytes=7)) == [1, 1]


def test_a_trial_that_no_gpu_can_hold_gets_a_usable_one_to_itself():
    assert places([4, 0, 8], job(gigabytes=30)) == [2, 0]


def ray_options(free_gigabytes, gigabytes=1, trials=100):
    cluster = pytest.importorskip("farroom.running.cluster")
    gpus = tuple(free * GB for free in free_gigabytes)
    capacity = cluster.ClusterCapacity(16, 100 * GB, gpus, gpu_nodes=tuple("abc"[: len(gpus)]))
    return cluster.actor_options(job(gigabytes=gigabytes), capacity, {"GPU": 2, "CPU": 16}, trials)


@pytest.mark.parametrize(
    ("gigabytes", "trials", "share"),
    [(1, 2, 1.0), (1, 100, 0.125), (38, 100, 0.5), (200, 100, 1.0)],
)
def test_a_ray_trial_asks_for_the_share_of_a_gpu_that_it_needs(gigabytes, trials, share):
    assert ray_options([80, 80], gigabytes, trials)["num_gpus"] == share


def test_a_ray_trial_avoids_nodes_whose_gpus_cannot_hold_it():
    options = ray_options([0, 20, 4], gigabytes=7)
    assert options["label_selector"] == {"ray.io/node-id": "!in(a,c)"}
    assert options["num_gpus"] == 0.5


@pytest.mark.parametrize("seconds_per_save", [0.01, 5, 120])
def test_checkpoints_take_under_a_twentieth_of_the_time_however_slow_the_disk(seconds_per_save):
    now, saves = 0.0, 0

    def save():
        nonlocal now, saves
        now += seconds_per_save
        saves += 1

    schedule = Schedule(60, lambda: now)
    while now < 36_000:
        now += 1
        if schedule.due:
            schedule.run(save)
    assert saves >= 9
    assert saves * seconds_per_save < now / 20
