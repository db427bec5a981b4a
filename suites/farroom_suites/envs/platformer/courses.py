"""Levels that have been proved solvable, with their tables and their expert."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from farroom_suites.envs.platformer.generator import draft
from farroom_suites.envs.platformer.graph import Graph, tabulate
from farroom_suites.envs.platformer.levels import Level
from farroom_suites.envs.platformer.observations import no_enemy_in_view
from farroom_suites.envs.platformer.physics import Action
from farroom_suites.envs.platformer.planner import Plan, plan, steps_to_flag

PROOF_STEPS_PER_SCREEN = 24
"""The expert finishes every level within this, so no time limit may be shorter."""
_DRAFTS = 100


class Course(NamedTuple):
    level: Level
    graph: Graph
    plan: Plan


@lru_cache(maxsize=256)
def course(seed: int, difficulty: int, screens: int, *, unseen: bool = False) -> Course:
    """The seed's first draft that the expert finishes in time, and no single held action does.

    Unseen levels are a series of their own, so no choice of training seeds includes one.
    """
    limit = PROOF_STEPS_PER_SCREEN * screens
    for attempt in range(_DRAFTS):
        level = draft(f"{'unseen' if unseen else 'training'}/{seed}/{attempt}", difficulty, screens)
        graph = tabulate(level)
        actions = plan(graph, no_enemy_in_view(level, graph))
        held = (np.full_like(actions, action) for action in Action)
        trivial = any(steps_to_flag(graph, constant, limit) for constant in held)
        if steps_to_flag(graph, actions, limit) and not trivial:
            return Course(level, graph, actions)
    raise ValueError(f"level seed {seed} gives no solvable level at difficulty {difficulty}")
