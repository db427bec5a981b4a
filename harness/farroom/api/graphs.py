"""Replaying a tensor-only function as a CUDA graph."""

import gc
from collections.abc import Callable
from typing import Generic, TypeVar

import torch

Result = TypeVar("Result")

WARM_UP_CALLS = 3


def can_sync(tensor: torch.Tensor) -> bool:
    """Whether code may branch on this tensor's values: on a CPU, unless it is being traced."""
    return tensor.is_cpu


class Replayed(Generic[Result]):
    """Runs `function` eagerly a few times, then captures it and replays the capture.

    The function must have no host sync, and must change what outlives it in place. A replay runs
    none of its Python, and returns the same tensors each time with new contents.
    """

    def __init__(self, function: Callable[[], Result], *, enabled: bool) -> None:
        self._function = function
        self._enabled = enabled
        self._calls = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    @property
    def warm(self) -> bool:
        """Whether the next call is a replay."""
        return self._enabled and self._calls >= WARM_UP_CALLS

    def __call__(self) -> Result:
        if not self._enabled:
            return self._function()
        if not self.warm:
            self._calls += 1
            # Torch asks that the calls before a capture run on a side stream.
            torch.cuda.synchronize()
            with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
                result = self._function()
            torch.cuda.synchronize()
            return result
        if self._graph is None:
            # Freeing an older graph during a capture is a CUDA error.
            gc.collect()
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph):
                self._result = self._function()
        self._graph.replay()
        return self._result
