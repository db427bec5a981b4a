"""A task's demonstrations, written as a Minari data set."""

from contextlib import closing

import torch

from farroom.api import Setup, stream_seed
from farroom.errors import InputError
from farroom.experts import minari_sets
from farroom.experts.episodes import Episode, expert_episodes
from farroom.measuring.evaluation import copies_for
from farroom.measuring.generators import own_streams
from farroom.planning.tasks import Task


def export(task: Task, name: str, seed: int) -> list[Episode]:
    """Write the episodes that a trial with this seed is given, and return them."""
    count, episodes = task.teaching.demonstrations, task.teaching.episodes
    if not count:
        raise InputError(f"task {task.name} grants no demonstrations.")
    if episodes is None:
        copies = copies_for(count, task.blueprint)
        setup = Setup(copies, stream_seed(seed, "demonstrations"), torch.device("cpu"))
        with own_streams(setup.seed), closing(task.with_expert(task.config, setup)) as env:
            episodes = expert_episodes(env, task.blueprint, count)
    about = f"Demonstrations of the farroom task {task.name}: {task.protocol}"
    minari_sets.write_episodes(name, episodes, task.blueprint, about)
    return episodes
