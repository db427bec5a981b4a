"""How a trial is executed: all that leaves its protocol alone but changes its rounding.

Each choice follows from the trial and the machine, never from the rest of the plan.
"""

from collections.abc import Iterable
from functools import cache

import torch

from farroom.planning.agents import ResolvedAgent
from farroom.planning.tasks import Task


def execution_of(
    task: Task, entrant: ResolvedAgent, modules: Iterable[str], device: str, cores: int
) -> dict[str, int | bool]:
    # A saved policy seeds itself on the host at every step, which a capture cannot repeat.
    capturable = not has_teacher(task, entrant)
    execution = {
        "cores": cores,  # Threads change the order of sums.
        "cuda_graphs": task.settings.cuda_graphs and device == "cuda" and capturable,
        "overlap": task.settings.overlap,
    }
    if getattr(entrant.config, "bfloat16", False) == "auto":
        execution["bfloat16"] = device == "cpu" and has_native_bfloat16()
    return execution


def has_teacher(task: Task, entrant: ResolvedAgent) -> bool:
    """Whether a saved policy plays the expert for this agent."""
    taught = entrant.agent.needs & {"demonstrations", "expert_queries"}
    return task.teaching.policy is not None and bool(taught)


@cache
def has_native_bfloat16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported())
