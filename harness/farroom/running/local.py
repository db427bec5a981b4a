"""Trials as forks of the sweep, which has torch and their code loaded already."""

import faulthandler
import gc
import importlib
import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import torch

from farroom.planning.plan import PlannedPair
from farroom.results import store
from farroom.running import files
from farroom.running.folder import Job
from farroom.running.machine import Capacity
from farroom.running.pulse import shared_pulse
from farroom.running.warden import Warden
from farroom.running.worker import Orders, Worker

CARD_BYTES = 2_000_000_000
"""What a trial takes on a card before its agent stores anything: a context and activations."""

# Optimisers import the first on their first use, and pyarrow the second: seconds for each trial.
_LATE_IMPORTS = ("torch._dynamo", "pandas", "PIL.PngImagePlugin")


def preload(pairs: Iterable[PlannedPair], orders: Orders) -> None:
    """Import now what trials would import later, so that an edit mid-sweep cannot reach them."""
    used = sorted({module for pair in pairs for module in pair.record.sources})
    for name in (*_LATE_IMPORTS, *used, *["torch.utils.tensorboard"] * orders.tensorboard):
        with suppress(ImportError):  # An optional part that this trial may never call.
            importlib.import_module(name)
    gc.freeze()  # Otherwise each trial's first collection copies every page that it shares.


def write_output_to(log: int) -> None:
    """Send all that this process prints, even as it crashes, to an open file."""
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.stdout = sys.stderr = os.fdopen(log, "w", buffering=1, encoding="utf-8", closefd=False)
    faulthandler.enable(log)


class Packer:
    """Decides whether a trial fits beside those that run, and on which card."""

    def __init__(self, capacity: Capacity, workers: int | None) -> None:
        self._capacity = capacity
        self._workers = workers or capacity.cores

    def fits(self, job: Job, running: Sequence[Job]) -> bool:
        pairs = [other.pair for other in (job, *running)]
        return not running or (
            len(pairs) <= self._workers
            and sum(pair.cores for pair in pairs) <= max(self._capacity.cores, self._workers)
            and sum(pair.memory_bytes for pair in pairs) <= self._capacity.memory_bytes
        )

    def card(self, job: Job, running: Sequence[tuple[Job, int | None]]) -> int | None:
        """The card with the fewest trials among those with room. An idle card takes anything."""
        choices = []
        for card, free in enumerate(self._capacity.cards):
            tenants = [other for other, place in running if place == card]
            needed = sum(CARD_BYTES + each.pair.entrant.memory_bytes for each in (job, *tenants))
            if not tenants or needed <= free:
                choices.append((len(tenants), needed - free, card))
        return min(choices)[-1] if choices else None


class Fork:
    waiting = False
    lost = False

    def __init__(self, job: Job, card: int | None, orders: Orders, warden: Warden) -> None:
        self.job = job
        self.card = card
        self.pulse = shared_pulse()
        self.ended = False
        self._warden = warden
        with (job.work / store.LOG).open("ab") as log:
            self.process = multiprocessing.get_context("fork").Process(
                target=self._main, args=(orders, log.fileno())
            )
            self.process.start()

    def _main(self, orders: Orders, log: int) -> None:
        self._warden.enlist_self()
        self._pid = os.getpid()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        write_output_to(log)
        faulthandler.register(signal.SIGUSR1, log)
        with suppress(OSError):  # When memory runs out, Linux should take a trial, not the sweep.
            Path("/proc/self/oom_score_adj").write_text("500")
        device = torch.device("cpu") if self.card is None else torch.device("cuda", self.card)
        try:
            Worker(self.job.pair, self.job.seed, self.job.work, orders, self.pulse).run(device)
        finally:
            os._exit(0)  # Without waiting for threads and children that the trial left behind.

    def _on_signal(self, number: int, frame: object) -> None:
        if os.getpid() == self._pid:
            self.pulse.stop = True
        else:  # A process that the trial forked, and is now ending.
            os._exit(128 + number)

    def poll(self) -> str | None:
        code = self.process.exitcode
        if code is None:
            return None
        if not self.ended and self.process.pid is not None:
            self.ended = True
            self._warden.discharge(self.process.pid)
        if code == -signal.SIGKILL:
            return "killed by SIGKILL, as happens when the machine runs out of memory"
        if code < 0:
            return f"killed by signal {-code} ({signal.strsignal(-code)})"
        return f"its process exited with status {code}"

    def kill(self, *, hung: bool = False) -> None:
        if hung and self.process.is_alive() and self.process.pid is not None:
            os.kill(self.process.pid, signal.SIGUSR1)  # Writes where it is stuck to the log.
            time.sleep(0.2)
        self.process.kill()


class LocalPool:
    def __init__(self, capacity: Capacity, workers: int | None, orders: Orders) -> None:
        self._packer = Packer(capacity, workers)
        self._orders = orders
        self._warden = Warden()
        self._forks: list[Fork] = []

    def start(self, job: Job) -> Fork | None:
        self._forks = [fork for fork in self._forks if not fork.ended]
        if not self._packer.fits(job, [fork.job for fork in self._forks]):
            return None
        card = None
        if job.pair.record.device == "cuda":
            card = self._packer.card(job, [(fork.job, fork.card) for fork in self._forks])
            if card is None:
                return None
        files.prepare(job.work)
        self._forks.append(Fork(job, card, self._orders, self._warden))
        for fork in self._forks:
            pulse = fork.pulse
            pulse.trials_on_machine = max(pulse.trials_on_machine, len(self._forks))
            if card is not None:
                sharing = sum(other.card == fork.card for other in self._forks)
                pulse.trials_on_gpu = max(pulse.trials_on_gpu, sharing)
        return self._forks[-1]

    def wait(self, seconds: float) -> None:
        ends = [fork.process.sentinel for fork in self._forks if not fork.ended]
        if ends and multiprocessing.connection.wait(ends, seconds):
            time.sleep(0.002)  # Its pipe closes just before it can be reaped.

    def close(self) -> None:
        for fork in self._forks:
            fork.kill()
            fork.process.join()
            fork.poll()
        self._warden.close()
