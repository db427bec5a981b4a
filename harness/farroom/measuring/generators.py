"""The global random generators of Python, NumPy and torch. Users' code may draw from any."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from farroom.api import stream_seed

CPU = torch.device("cpu")


def seed_generators(seed: int, device: torch.device = CPU) -> None:
    random.seed(stream_seed(seed, "python"))
    np.random.seed(stream_seed(seed, "numpy") >> 31)
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def generator_states(device: torch.device = CPU) -> dict[str, Any]:
    """The generators' states, in types that a checkpoint may hold."""
    name, keys, *rest = np.random.get_state()
    return {
        "python": random.getstate(),
        "numpy": (name, torch.from_numpy(np.asarray(keys, np.int64)), *rest),
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
    }


def restore_generators(states: dict[str, Any], device: torch.device = CPU) -> None:
    random.setstate(states["python"])
    name, keys, *rest = states["numpy"]
    np.random.set_state((name, keys.cpu().numpy().astype(np.uint32), *rest))
    torch.set_rng_state(states["torch"].cpu())
    if device.type == "cuda":
        torch.cuda.set_rng_state(states["cuda"].cpu(), device)


@contextmanager
def own_streams(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed the generators for a block, and put them back afterwards as if it had never run."""
    states = generator_states(device)
    seed_generators(seed, device)
    try:
        yield
    finally:
        restore_generators(states, device)
