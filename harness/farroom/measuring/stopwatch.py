"""Splitting a trial's time into phases."""

from time import perf_counter
from typing import Literal

import torch

from farroom.api import Stateful, StepRunner

Phase = Literal["environment", "acting", "learning", "evaluation", "idle"]


def _now() -> float:
    """A clock that stands still while a step is compiled."""
    return perf_counter() - StepRunner.compile_seconds


class Stopwatch(Stateful):
    """`lap(phase)` gives that phase the time since the previous lap."""

    saved = ("_seconds",)

    def __init__(self) -> None:
        self._seconds: dict[Phase, float] = {}
        self._last = _now()

    def lap(self, phase: Phase) -> None:
        now = _now()
        self._seconds[phase] = self._seconds.get(phase, 0.0) + now - self._last
        self._last = now

    def settle(self) -> None:
        """Add up the laps that a device has yet to finish."""

    def seconds(self, phase: Phase) -> float:
        self.settle()
        return self._seconds.get(phase, 0.0)

    def training_seconds(self) -> float:
        return self.seconds("environment") + self.seconds("acting") + self.seconds("learning")


class CudaStopwatch(Stopwatch):
    """Laps are events in the GPU's queue, so they time finished work without waiting for it."""

    def __init__(self) -> None:
        super().__init__()
        self._laps: list[tuple[Phase, torch.cuda.Event]] = []
        self.lap("idle")

    def lap(self, phase: Phase) -> None:
        if not torch.cuda.is_current_stream_capturing():
            event = torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call]
            event.record()
            self._laps.append((phase, event))

    def settle(self) -> None:
        torch.cuda.synchronize()
        for (_, start), (lap, end) in zip(self._laps, self._laps[1:], strict=False):
            self._seconds[lap] = self._seconds.get(lap, 0.0) + start.elapsed_time(end) / 1000
        del self._laps[:-1]


def stopwatch_for(device: torch.device) -> Stopwatch:
    return CudaStopwatch() if device.type == "cuda" else Stopwatch()
