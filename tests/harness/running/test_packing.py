from types import SimpleNamespace

import pytest

from farroom.running.checkpoints import Schedule
from farroom.running.local import Packer
from farroom.running.machine import Capacity

GB = 10**9


def job(cores=1, gigabytes=1):
    entrant = SimpleNamespace(memory_bytes=gigabytes * GB)
    pair = SimpleNamespace(cores=cores, memory_bytes=gigabytes * GB, entrant=entrant)
    return SimpleNamespace(pair=pair)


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


def test_trials_spread_over_cards_and_share_them_while_memory_allows():
    packer, running = Packer(Capacity(16, 100 * GB, (20 * GB, 11 * GB)), None), []
    while (card := packer.card(job(gigabytes=3), running)) is not None:
        running.append((job(gigabytes=3), card))
    assert [card for _, card in running] == [0, 1, 0, 1, 0, 0]


@pytest.mark.parametrize(
    ("gigabytes", "trials", "share"),
    [(1, 2, 1.0), (1, 100, 0.125), (38, 100, 0.5), (200, 100, 1.0)],
)
def test_a_ray_trial_asks_for_the_share_of_a_card_that_it_needs(gigabytes, trials, share):
    pytest.importorskip("ray")
    from farroom.running.cluster import card_share

    assert card_share(job(gigabytes=gigabytes), 80 * GB, cards=2, cores=16, trials=trials) == share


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
