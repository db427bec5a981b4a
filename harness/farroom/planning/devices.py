"""Which device `--device auto` gives a task-agent pair, on a machine that has a GPU.

With small networks and batches, launching kernels takes longer than one CPU core needs for the
arithmetic. The thresholds are estimates from counting launches; no GPU has been timed.
"""

from farroom.api import AgentConfig, Blueprint

LARGE_MINIBATCH = 2048
MANY_COPIES = 1024


def automatic_device(blueprint: Blueprint, config: AgentConfig) -> str:
    minibatch = getattr(config, "batch_size", None)
    large_updates = isinstance(minibatch, int) and minibatch >= LARGE_MINIBATCH
    # Emulators and Gymnasium step on the CPU, however many copies they have.
    large_rollouts = blueprint.tensor_program and config.copies >= MANY_COPIES
    return "cuda" if blueprint.spaces.pixels or large_updates or large_rollouts else "cpu"
