"""A trial's status in memory shared with its sweep, which needs no disk and never blocks."""

import ctypes
import mmap
from enum import IntEnum


class Phase(IntEnum):
    STARTING = 0
    """A trial that cannot be checkpointed stays in this phase, so stopping kills it at once."""
    TRAINING = 1
    SAVING = 2
    FINISHING = 3
    DONE = 4
    STOPPED = 5
    FAILED = 6
    DISK_FULL = 7


class Heartbeat(ctypes.Structure):
    _fields_ = (
        # Written by the trial.
        ("phase", ctypes.c_int64),
        ("steps", ctypes.c_int64),
        ("iterations", ctypes.c_int64),
        ("progress", ctypes.c_double),  # From 0 to 1.
        ("seconds", ctypes.c_double),  # What all its training takes at its pace; 0 until known.
        ("_message", ctypes.c_char * 1024),
        # Written by the sweep.
        ("stop", ctypes.c_bool),
        ("trials_on_machine", ctypes.c_int64),
        ("trials_on_gpu", ctypes.c_int64),
    )

    @property
    def message(self) -> str:
        """Why the trial failed or, until it does, a warning for the user."""
        return bytes(self._message).decode(errors="replace")

    @message.setter
    def message(self, text: str) -> None:
        self._message = text.encode(errors="replace")[:1023]


def shared_heartbeat() -> Heartbeat:
    """A heartbeat that a forked child shares."""
    return Heartbeat.from_buffer(mmap.mmap(-1, ctypes.sizeof(Heartbeat)))
