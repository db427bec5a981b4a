"""The expert: value iteration over a level's whole graph, under sticky actions.

With chance p the previous action is repeated, so if action a takes effect in s and leads to s',

    Q(s, a) = discount * ((1 - p) * max_b Q(s', b) + p * Q(s', a)),

with 1 at the flag and 0 at death. The best action to ask for does not depend on the previous one.
Nor may it depend on the enemies' phase while none is in view, so there the phases share their mean
value. The expert then needs nothing that an observation lacks.
"""

import numpy as np
from numpy.typing import NDArray

from farroom_suites.envs.platformer.graph import Graph
from farroom_suites.envs.platformer.levels import PERIOD, Integers, Mask
from farroom_suites.envs.platformer.physics import Action

Plan = NDArray[np.uint8]
"""[bodies, PERIOD]: the action to take."""

STICKY = 0.25
DISCOUNT = 0.998
SLACK = DISCOUNT**1.5
"""Actions worth this share of the best are as good, so that distant enemies seldom sway a label."""
PREFERENCE = (
    Action.RIGHT,
    Action.JUMP_RIGHT,
    Action.DUCK,
    Action.LEFT,
    Action.JUMP,
    Action.JUMP_LEFT,
)
_CONVERGED = 1e-4


def plan(graph: Graph, blind: Mask) -> Plan:
    """Take the first action of PREFERENCE that is about as good as any and makes progress.

    The state's value rises with each such step, so without stickiness the plan reaches the flag
    from wherever that can be done. In a doomed state it runs right. `blind` [PERIOD, bodies] marks
    the states with no enemy in view.
    """
    successors = _successors(graph)
    values = _action_values(successors, blind)
    best = values.max(axis=1, keepdims=True)
    following, ends = np.empty_like(values), np.array([0, 1], np.float32)
    for phase in range(PERIOD):
        worth = np.append(np.tile(best[(phase + 1) % PERIOD, 0], len(Action)), ends)
        worth.take(successors[phase], out=following[phase])
    _share_mean(following, blind)
    progress = following > np.float32(1 + _CONVERGED) * best
    good = progress & (values >= np.float32(SLACK) * best) & (best > 0)
    actions = np.full(blind.shape, PREFERENCE[0], np.uint8)
    for action in reversed(PREFERENCE):
        actions[good[:, action]] = action
    return np.ascontiguousarray(actions.T)


def _share_mean(values: NDArray[np.float32], blind: Mask) -> None:
    """Give each body's blind phases their mean of `values` [PERIOD, actions, bodies]."""
    total = np.zeros_like(values[0])
    for phase in range(PERIOD):
        total += values[phase] * blind[phase]
    np.copyto(values, total / blind.sum(0, np.float32).clip(1), where=blind[:, None])


def steps_to_flag(graph: Graph, actions: Plan, limit: int) -> int | None:
    """How long the plan takes from the start, or None if it dies or needs more than `limit`."""
    body = graph.start
    for step in range(1, limit + 1):
        arrival = graph.arrival[body, actions[body, (step - 1) % PERIOD]]
        if graph.died[arrival, step % PERIOD]:
            return None
        body = graph.settled[arrival, step % PERIOD]
        if graph.won[body]:
            return step
    return None


def _successors(graph: Graph) -> Integers:
    """[PERIOD, actions, bodies]: places in a flat [actions, bodies], followed by death and flag."""
    arrival = np.ascontiguousarray(graph.arrival.T, np.int64)
    rows = np.arange(len(Action))[:, None] * len(graph.won)
    successors = np.empty((PERIOD, *arrival.shape), np.int64)
    wins = graph.won.take(arrival // 2)
    for phase, into in enumerate(successors):
        following = (phase + 1) % PERIOD
        np.add(graph.settled[:, following].take(arrival), rows, out=into)
        into[wins] = arrival.size + 1
        into[graph.died[:, following].take(arrival)] = arrival.size
    return successors


def _action_values(successors: Integers, blind: Mask) -> NDArray[np.float32]:
    """[PERIOD, actions, bodies]. Going backwards through the phases, a sweep looks a period ahead.

    Only elementwise float32 arithmetic is used, which every machine rounds alike.
    """
    values = np.zeros(successors.shape, np.float32)
    worth = np.zeros(values[0].size + 2, np.float32)
    worth[-1] = DISCOUNT
    onward = worth[:-2].reshape(values[0].shape)
    while True:
        before = values[0].copy()
        for phase in reversed(range(PERIOD)):
            following = values[(phase + 1) % PERIOD]
            np.multiply(following, np.float32(DISCOUNT * STICKY), out=onward)
            onward += np.float32(DISCOUNT * (1 - STICKY)) * following.max(axis=0)
            # Every index is in range; "raise", the default mode, is slower with `out`.
            worth.take(successors[phase], out=values[phase], mode="wrap")
        _share_mean(values, blind)
        if (values[0] - before <= np.float32(_CONVERGED) * values[0]).all():
            return values
