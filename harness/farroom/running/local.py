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
from farroom.running.gpus import GPU_BYTES, eligible
from farroom.running.heartbeat import shared_heartbeat
from farroom.running.machine import Capacity
from farroom.running.reaper import Reaper
from farroom.running.worker import TrialOptions, Worker

# Optimisers import the first on their first use, and pyarrow the second: seconds for each trial.
_LATE_IMPORTS = ("torch._dynamo", "pandas", "PIL.PngImagePlugin")


def preload(pairs: Iterable[PlannedPair], options: TrialOptions) -> None:
    """Import now what trials would import later, so that an edit mid-sweep cannot reach them."""
    used = sorted({module for pair in pairs for module in pair.record.sources})
    for name in (*_LATE_IMPORTS, *used, *["torch.utils.tensorboard"] * options.tensorboard):
        with suppress(ImportError):  # An optional part that this trial may never call.
            importlib.import_module(name)
    gc.freeze()  # Otherwise each trial's first collection copies every page that it shares.


def write_output_to(log: int) -> None:
    """Send all that this process prints, even as it crashes, to an open file."""
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.stdout = sys.stderr = os.fdopen(log, "w", buffering=1, encoding="utf-8", closefd=False)
    faulthandler.enable(log)


def gpu_bytes(job: Job) -> int:
    return GPU_BYTES + job.pair.resolved.memory_bytes


class Packer:
    """Decides whether a trial fits beside the running ones, and on which GPU."""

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

    def gpu(self, job: Job, running: Sequence[tuple[Job, int | None]]) -> int | None:
        """The GPU with the fewest trials among those with room, or None if the trial must wait."""
        choices, free = [], self._capacity.gpus
        for gpu in eligible(free, gpu_bytes(job)):
            sharing = [other for other, place in running if place == gpu]
            needed = sum(map(gpu_bytes, (job, *sharing)))
            if not sharing or needed <= free[gpu]:
                choices.append((len(sharing), needed - free[gpu], gpu))
        return min(choices)[-1] if choices else None


class Fork:
    waiting = False
    lost = False

    def __init__(self, job: Job, gpu: int | None, options: TrialOptions, reaper: Reaper) -> None:
        self.job = job
        self.gpu = gpu
        self.heartbeat = shared_heartbeat()
        self.ended = False
        self._reaper = reaper
        with (job.work / store.LOG).open("ab") as log:
            self.process = multiprocessing.get_context("fork").Process(
                target=self._main, args=(options, log.fileno())
            )
            self.process.start()

    def _main(self, options: TrialOptions, log: int) -> None:
        self._reaper.register_self()
        self._pid = os.getpid()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        write_output_to(log)
        faulthandler.register(signal.SIGUSR1, log)
        with suppress(OSError):  # When memory runs out, Linux should take a trial, not the sweep.
            Path("/proc/self/oom_score_adj").write_text("500")
        device = torch.device("cpu") if self.gpu is None else torch.device("cuda", self.gpu)
        try:
            Worker(self.job.pair, self.job.seed, self.job.work, options, self.heartbeat).run(device)
        finally:
            os._exit(0)  # Without waiting for threads and children that the trial left behind.

    def _on_signal(self, number: int, frame: object) -> None:
        if os.getpid() == self._pid:
            self.heartbeat.stop = True
        else:  # A process that the trial forked, and is now ending.
            os._exit(128 + number)

    def poll(self) -> str | None:
        code = self.process.exitcode
        if code is None:
            return None
        if not self.ended and self.process.pid is not None:
            self.ended = True
            self._reaper.reap(self.process.pid)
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
    def __init__(self, capacity: Capacity, workers: int | None, options: TrialOptions) -> None:
        self._packer = Packer(capacity, workers)
        self._options = options
        self._reaper = Reaper()
        self._forks: list[Fork] = []

    def start(self, job: Job) -> Fork | None:
        self._forks = [fork for fork in self._forks if not fork.ended]
        if not self._packer.fits(job, [fork.job for fork in self._forks]):
            return None
        gpu = None
        if job.device == "cuda":
            gpu = self._packer.gpu(job, [(fork.job, fork.gpu) for fork in self._forks])
            if gpu is None:
                return None
        files.prepare(job.work)
        self._forks.append(Fork(job, gpu, self._options, self._reaper))
        for fork in self._forks:
            heartbeat = fork.heartbeat
            heartbeat.trials_on_machine = max(heartbeat.trials_on_machine, len(self._forks))
            if gpu is not None:
                sharing = sum(other.gpu == fork.gpu for other in self._forks)
                heartbeat.trials_on_gpu = max(heartbeat.trials_on_gpu, sharing)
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
        self._reaper.close()
