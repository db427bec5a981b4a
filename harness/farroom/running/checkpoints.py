"""Reading and writing checkpoints, and deciding when the next is due."""

import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any

import torch

from farroom.results.store import DamagedError
from farroom.writing.atomic import replacing

WORK_PER_SAVE = 30
"""Training runs at least this many times as long as the last save took: about 3% for saving."""


class Schedule:
    def __init__(self, interval: float, clock: Callable[[], float] = monotonic) -> None:
        self._interval = interval
        self._clock = clock
        self._next = clock() + interval

    @property
    def due(self) -> bool:
        return self._clock() >= self._next

    def run(self, save: Callable[[], None]) -> None:
        started = self._clock()
        save()
        now = self._clock()
        self._next = now + max(self._interval, WORK_PER_SAVE * (now - started))


def write_tensors(path: Path, state: dict[str, Any]) -> None:
    # A checkpoint can take gigabytes, so each save reuses the draft that a killed one left.
    with replacing(path, path.with_name(f"{path.name}.draft")) as file:
        torch.save(state, file)


def read_tensors(path: Path) -> dict[str, Any]:
    """Load onto the CPU, running no code from the file."""
    try:
        # torch.load skips the archive's checksums, and would take a flipped bit as a weight.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:
                raise zipfile.BadZipFile("a checksum is wrong")
    except Exception as error:
        raise DamagedError(f"{path} is damaged ({error})") from None
    try:
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        names = ", ".join(torch.serialization.get_unsafe_globals_in_checkpoint(path))
        raise DamagedError(
            f"{path} holds {names}, but a state may hold only tensors, numbers, strings, "
            "and lists and dictionaries of them"
        ) from None
    except RuntimeError as error:
        raise DamagedError(f"{path} is damaged ({error})") from None
    return state
