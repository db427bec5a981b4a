"""The cores, memory and GPUs that a sweep may use."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from farroom.errors import InputError
from farroom.running.gpus import probe_local_gpus


@dataclass(frozen=True)
class Capacity:
    """The resources of this machine, or of a cluster's largest node."""

    cores: int
    memory_bytes: int
    gpus: tuple[int, ...]
    """The free bytes of each visible GPU, and 0 for one that cannot be used."""
    gpu_problems: tuple[str, ...] = ()
    """A sentence for each GPU that cannot be used."""

    def device(self, wanted: str) -> str:
        """`--device`, narrowed to the CPU if no GPU is usable."""
        if wanted == "cuda" and not any(self.gpus):
            raise InputError(
                f"--device cuda: torch {torch.__version__} finds no GPU that it can use. "
                + "".join(f"{problem} " for problem in self.gpu_problems)
                + "Use --device cpu, or a CUDA build of torch that fits this machine's GPU."
            )
        return wanted if any(self.gpus) else "cpu"


def local_capacity(*, look_for_gpus: bool) -> Capacity:
    """What the machine has, within the limits of a container or a Slurm job."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    memory = psutil.virtual_memory().total
    for group in _control_groups():
        with suppress(OSError, ValueError):  # ValueError: the limit is "max".
            memory = min(memory, int((group / "memory.max").read_text()))
        with suppress(OSError, ValueError):
            quota, period = map(int, (group / "cpu.max").read_text().split())
            cores = min(cores, max(1, round(quota / period)))
    probes = probe_local_gpus() if look_for_gpus else []
    problems = [
        f"GPU {index} cannot be used: {probe.problem.rstrip('.')}."
        for index, probe in enumerate(probes)
        if probe.problem
    ]
    return Capacity(cores, memory, tuple(probe.free_bytes for probe in probes), tuple(problems))


def _control_groups() -> list[Path]:
    root, own = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
    lines = own.read_text().splitlines() if own.exists() else []
    paths = [Path(line.removeprefix("0::/")) for line in lines if line.startswith("0::/")]
    return [root / part for path in paths for part in (path, *path.parents)]


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB"
