"""Trials on a Ray cluster: one actor each, seen to by the same scheduler as local ones."""

import logging
import math
import socket
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from farroom.errors import InputError
from farroom.planning.plan import Plan
from farroom.results import store
from farroom.running import files
from farroom.running.courier import Courier, News, deliver, pack, pieces
from farroom.running.folder import Job, own_files
from farroom.running.local import CARD_BYTES
from farroom.running.machine import Capacity, free_bytes_of_cards
from farroom.running.pulse import Phase, Pulse
from farroom.running.worker import Orders

MOST_WAITING = 32
"""Trials that Ray has not yet placed. An autoscaler sees these as demand."""
SECONDS_BETWEEN_NEWS = 0.5


@contextmanager
def connected(address: str) -> Iterator[None]:
    try:
        if address != "auto":  # Ray itself would try for many minutes.
            host, _, port = address.removeprefix("ray://").rpartition(":")
            if not host or not port.isdecimal():
                raise InputError(f'--ray {address}: should be HOST:PORT or "auto".')
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, OverflowError, RuntimeError) as error:
        raise InputError(f"--ray {address}: could not join a cluster there: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def largest_node(*, look_for_cards: bool) -> Capacity:
    known = ray.nodes()  # type: ignore[no-untyped-call]
    nodes = [node["Resources"] for node in known if node["Alive"]]
    cores, memory, gpus = (max(n.get(kind, 0) for n in nodes) for kind in ("CPU", "memory", "GPU"))
    if cores < 1:
        raise InputError("--ray: no node of the cluster has a CPU for trials. Start one first.")
    cards: tuple[int, ...] = ()
    if look_for_cards and gpus:
        probe = ray.remote(num_cpus=0, num_gpus=0.001, max_calls=1)(free_bytes_of_cards)
        cards = ray.get(probe.remote())
    return Capacity(int(cores), int(memory), cards)


def card_share(job: Job, card_bytes: int, cards: float, cores: float, trials: int) -> float:
    """The fraction of a card to ask for: what its memory needs, and enough to use every card."""
    memory = (CARD_BYTES + job.pair.entrant.memory_bytes) / card_bytes
    at_once = max(1, min(trials, cores // job.pair.cores))
    tenants = max(1, min(math.floor(1 / memory), math.ceil(at_once / max(cards, 1))))
    return math.floor(1000 / tenants) / 1000


class _NodeCourier(Courier):
    """A Ray actor that can say where it was placed."""

    def place(self) -> tuple[str, str | None]:
        card = next(iter(ray.get_gpu_ids()), None)
        return ray.get_runtime_context().get_node_id(), None if card is None else str(card)


class Remote:
    def __init__(self, job: Job, actor: Any, orders: Orders, code: dict[str, bytes]) -> None:
        self.job = job
        self.pulse = Pulse()
        self.lost = False
        self.ending: str | None = None
        self.place: tuple[str, str | None] | None = None
        self._actor = actor
        self._calls = self._converse(orders, code)
        self._answer = next(self._calls)

    @property
    def waiting(self) -> bool:
        return self.place is None

    def _converse(self, orders: Orders, code: dict[str, bytes]) -> Generator[Any, Any, None]:
        """Yields each call to the node, and is sent its answer. None lets time pass."""
        actor, job = self._actor, self.job
        self.place = yield actor.place.remote()
        if (checkpoint := job.work / store.CHECKPOINT).exists():
            for piece in pieces(checkpoint.open("rb"), store.CHECKPOINT):
                yield actor.receive.remote(piece)
        yield actor.begin.remote(pack(job.pair), job.seed, orders, code)
        while True:
            asked = time.monotonic()
            news = yield self._ask(hung=False)
            self._take(news)
            if news.over:
                return
            while not news.piece and time.monotonic() - asked < SECONDS_BETWEEN_NEWS:
                yield None

    def _ask(self, *, hung: bool) -> Any:
        pulse = self.pulse
        sharing = pulse.trials_on_machine, pulse.trials_on_gpu
        return self._actor.news.remote(pulse.stop, hung, *sharing)

    def _take(self, news: News) -> None:
        theirs, pulse = Pulse.from_buffer_copy(news.pulse), self.pulse
        with (self.job.work / store.LOG).open("ab") as log:
            log.write(news.log)
        if news.piece:
            deliver(news.piece, self.job.work)
        pulse.steps, pulse.iterations = theirs.steps, theirs.iterations
        # A trial is not over until its files are here.
        in_transit = not news.over and theirs.phase >= Phase.DONE
        pulse.phase = Phase.SAVING if in_transit else theirs.phase
        if not in_transit:
            pulse.message = theirs.message

    def poll(self) -> str | None:
        try:
            if self.ending is None and self._answer is None:
                self._answer = self._calls.send(None)
            elif self.ending is None and ray.wait([self._answer], timeout=0)[0]:
                self._answer = self._calls.send(ray.get(self._answer))
        except StopIteration:
            self._end("its process ended")
        except RayTaskError as error:
            self._end(f"could not start on its node: {error.cause}")
        except RayError as error:
            self.lost = True
            self._end(f"its node or its process died ({type(error).__name__})")
        except OSError as error:
            self.pulse.message = f"{self.job.work}: {error.strerror}"
            self.pulse.phase = Phase.DISK_FULL
            self._end(self.pulse.message)
        return self.ending

    def kill(self, *, hung: bool = False) -> None:
        if hung:
            with suppress(RayError, OSError), (self.job.work / store.LOG).open("ab") as log:
                log.write(ray.get(self._ask(hung=True), timeout=2).log)
        self._end("stopped")

    def _end(self, ending: str) -> None:
        if self.ending is None:
            self.ending = ending
            ray.kill(self._actor)


class RayPool:
    def __init__(
        self, plan: Plan, trials: int, node: Capacity, workers: int | None, orders: Orders
    ) -> None:
        self._trials = min(trials, workers or trials)
        self._node = node
        self._orders = orders
        self._code = {str(name): path.read_bytes() for name, path in own_files(plan).items()}
        self._actors = ray.remote(_NodeCourier)
        self._remotes: list[Remote] = []

    def start(self, job: Job) -> Remote | None:
        self._remotes = running = [remote for remote in self._remotes if remote.ending is None]
        if len(running) >= self._trials or sum(r.waiting for r in running) >= MOST_WAITING:
            return None
        share = 0.0
        if job.pair.record.device == "cuda":
            total = ray.cluster_resources()
            cards, cores = total.get("GPU", 1), total.get("CPU", 1)
            share = card_share(job, self._node.cards[0], cards, cores, self._trials)
        memory = min(job.pair.memory_bytes, self._node.memory_bytes)
        files.prepare(job.work)
        wanted = self._actors.options(num_cpus=job.pair.cores, num_gpus=share, memory=memory)
        running.append(Remote(job, wanted.remote(), self._orders, self._code))
        return running[-1]

    def wait(self, seconds: float) -> None:
        placed = [(r.pulse, r.place) for r in self._remotes if r.place and r.ending is None]
        on_node = Counter(node for _, (node, _) in placed)
        on_card = Counter(place for _, place in placed if place[1] is not None)
        for pulse, place in placed:
            pulse.trials_on_machine = max(pulse.trials_on_machine, on_node[place[0]])
            pulse.trials_on_gpu = max(pulse.trials_on_gpu, on_card[place])
        time.sleep(seconds)

    def close(self) -> None:
        for remote in self._remotes:
            remote.kill()
