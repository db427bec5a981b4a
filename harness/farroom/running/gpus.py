"""Which GPUs torch can use, and which of them a trial may go to."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import TypeVar

import torch

from farroom.errors import first_line

GPU_BYTES = 2_000_000_000
"""A trial's GPU memory before its agent stores anything: a CUDA context and activations."""

T = TypeVar("T")


@dataclass(frozen=True)
class Probe:
    """The result of testing a GPU: its free memory, or why no trial can use it."""

    free_bytes: int = 0
    problem: str | None = None


def probe(index: int) -> Probe:
    """Start CUDA in this process, and compute on a GPU.

    `torch.cuda.is_available()` can be true for a driver or an architecture that is too old for
    this build of torch. Only running kernels tells: torch's own, cuBLAS's and cuDNN's.
    """
    try:
        free, _ = torch.cuda.mem_get_info(index)
        if free < GPU_BYTES:
            needed = f"a trial needs {GPU_BYTES / 1e9:.1f} GB"
            return Probe(problem=f"it has {free / 1e9:.1f} GB free, and {needed}")
        ones = torch.ones(1, 1, 4, 4, device=torch.device("cuda", index))
        torch.conv2d(ones @ ones, ones).item()
    except Exception as error:
        return Probe(problem=first_line(error) or type(error).__name__)
    return Probe(free)


def probe_local_gpus() -> list[Probe]:
    """One probe for each visible GPU."""
    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        return []
    crashed = Probe(problem="the process that tried it crashed")
    count = _in_child(_count_gpus, otherwise=1)
    return [_in_child(probe, index, otherwise=crashed) for index in range(count)]


def _count_gpus() -> int:
    return torch.cuda.device_count()


def _in_child(function: Callable[..., T], *arguments: int, otherwise: T) -> T:
    """Call in a fork: after CUDA starts, a process's errors persist and its forks cannot use it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        try:
            return child.submit(function, *arguments).result()
        except BrokenProcessPool:
            return otherwise


def eligible(free_bytes: Sequence[int], needed: int) -> list[int]:
    """The GPUs that could hold a trial by itself. A GPU that cannot be used has 0 bytes free.

    If none could, every usable GPU is returned, since an agent can keep its replay on the host.
    """
    usable = [gpu for gpu, free in enumerate(free_bytes) if free]
    return [gpu for gpu in usable if needed <= free_bytes[gpu]] or usable
