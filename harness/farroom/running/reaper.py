"""A process that kills every trial when their sweep dies, even by kill -9."""

import os
import signal
from contextlib import suppress


class Reaper:
    """Each trial registers the process group that it leads. The pipe's end kills them all."""

    def __init__(self) -> None:
        reading, self._writing = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                _watch(reading)
            finally:
                os._exit(0)
        os.close(reading)

    def register_self(self) -> None:
        """Call first in a forked trial. Until it returns, the trial holds the pipe open."""
        os.setsid()
        os.write(self._writing, b"%d\n" % os.getpid())
        os.close(self._writing)

    def reap(self, group: int) -> None:
        """Kill what is left of a trial's group, and forget its number before it is used again."""
        kill_group(group)
        with suppress(BrokenPipeError):
            os.write(self._writing, b"%d\n" % -group)

    def close(self) -> None:
        os.close(self._writing)
        os.waitpid(self._pid, 0)


def kill_group(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _watch(reading: int) -> None:
    os.setsid()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    # Hold nothing of the sweep's: not its lock, its terminal or the pipe's other end.
    os.dup2(reading, 0)
    os.closerange(1, 65_536)
    groups: set[int] = set()
    with os.fdopen(0, "rb") as pipe:
        for group in map(int, pipe):
            if group > 0:
                groups.add(group)
            else:
                groups.discard(-group)
    for group in groups:
        kill_group(group)
