"""Emulator groups in worker processes, since the emulator holds the GIL.

A worker is a fresh interpreter and not a fork, so it inherits no CUDA context, threads or other
workers' sockets. The buffer is an anonymous file, freed when its last user exits.
"""

import itertools
import mmap
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Sequence
from multiprocessing.connection import Connection, Pipe
from typing import IO, Any

import numpy as np

from farroom_suites.envs.atari.emulator import EmulatorSettings
from farroom_suites.envs.atari.group import STEP_RECORD, EmulatorGroup, LocalGroup, StepBuffer

SPIN_SECONDS = 0.005


class RemoteGroup:
    """An `EmulatorGroup` in a worker: `send` starts a method, and `receive` waits for it."""

    def __init__(
        self, settings: EmulatorSettings, keys: Sequence[int], copies: range, memory: int
    ) -> None:
        self.copies = copies
        self._connection, far_end = Pipe()
        with far_end:
            descriptors = far_end.fileno(), memory
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *map(str, (*descriptors, os.getpid()))],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
                # Out of Ctrl-C's reach: an interrupted trial still needs its state to checkpoint.
                process_group=0,
            )
        self.close = weakref.finalize(self, _stop, self._process, self._connection, os.getpid())
        self._connection.send((settings, [keys[copy] for copy in copies], copies))

    def send(self, method: str, *arguments: Any) -> None:
        try:
            self._connection.send((method, arguments))
        except ConnectionError:
            raise self._exit_error() from None

    def receive(self) -> Any:
        try:
            return _next_message(self._connection)
        except (EOFError, ConnectionError):
            raise self._exit_error() from None

    def _exit_error(self) -> RuntimeError:
        status = self._process.wait()
        cause = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        copies = f"{self.copies[0]} to {self.copies[-1]}"
        return RuntimeError(f"the Atari worker for copies {copies} {cause}")


def _next_message(connection: Connection) -> Any:
    """Poll briefly before blocking.

    In a virtual machine, Linux tends to wake a blocked process on its waker's core, where the two
    then take turns.
    """
    deadline, waiting = time.perf_counter() + SPIN_SECONDS, select.poll()
    waiting.register(connection, select.POLLIN)
    while not waiting.poll(0) and time.perf_counter() < deadline:
        os.sched_yield()
    return connection.recv()


def start_workers(
    settings: EmulatorSettings, keys: Sequence[int], count: int, *, share_work: bool
) -> tuple[StepBuffer, list[LocalGroup | RemoteGroup]]:
    """Divide the copies evenly among `count` groups. With `share_work`, the first is local."""
    edges = [len(keys) * worker // count for worker in range(count + 1)]
    with _anonymous_file() as memory:
        memory.truncate(len(keys) * STEP_RECORD.itemsize)
        buffer, shares = _map_buffer(memory.fileno()), itertools.pairwise(edges[share_work:])
        groups: list[LocalGroup | RemoteGroup] = [
            RemoteGroup(settings, keys, range(*share), memory.fileno()) for share in shares
        ]
    if share_work:
        groups.insert(0, LocalGroup(settings, keys[: edges[1]], buffer[: edges[1]]))
    return buffer, groups


def _anonymous_file() -> IO[bytes]:
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("farroom-atari"), "r+b")
    return tempfile.TemporaryFile()


def _map_buffer(memory: int) -> StepBuffer:
    return np.frombuffer(mmap.mmap(memory, 0), STEP_RECORD)


def _stop(process: subprocess.Popen[bytes], connection: Connection, owner: int) -> None:
    connection.close()
    if os.getpid() == owner:  # A fork of the owner runs its finalisers too.
        process.kill()
        process.wait()


def _exit_with(parent: int) -> None:
    """The socket alone would miss the parent's death while a fork of the parent holds it open."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(0)


def _serve(socket: int, memory: int, parent: int) -> None:
    # A scheduler sends SIGTERM to every process of a job, and the trial then checkpoints.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    connection = Connection(socket)
    try:
        settings, keys, copies = connection.recv()
        group = EmulatorGroup(settings, keys, _map_buffer(memory)[copies.start : copies.stop])
        while True:
            method, arguments = _next_message(connection)
            connection.send(getattr(group, method)(*arguments))
    except (EOFError, ConnectionError):
        return


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
