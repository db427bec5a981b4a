"""Independent random streams from one seed."""

import numpy as np


def stream_seed(seed: int, name: str) -> int:
    """A 63-bit seed for the named stream. Neighbouring seeds give unrelated streams."""
    sequence = np.random.SeedSequence(seed, spawn_key=tuple(name.encode()))
    return int(sequence.generate_state(1, np.uint64)[0]) >> 1
