"""Finding the states along a demonstration, by playing it again with state resets."""

from typing import NamedTuple

import torch
from torch import Tensor

from farroom.api import TrainingEnvironment
from farroom_agents.parts.fingerprints import Fingerprints

TRIES = 4
MOST_SETBACKS = 200
FURTHEST_SETBACK = 8


class Trail(NamedTuple):
    """A trajectory's steps, each field [T, ...]. The snapshots are from before the actions."""

    snapshot: Tensor
    observation: Tensor
    action: Tensor
    reward: Tensor


def retrace(
    env: TrainingEnvironment, origin: Tensor, actions: Tensor, prints: Tensor, look: Fingerprints
) -> Trail:
    """The demonstration's steps, up to its best running total.

    All copies try each action, and go on from one whose observation has the expected fingerprint,
    so sticky actions cannot derail it. An observation can hide a slip that shows only later; when
    no copy agrees, the last few steps are taken again.
    """
    copies, states = len(env.observation), [origin]
    everyone = torch.ones(copies, dtype=torch.bool, device=origin.device)
    rewards: list[Tensor] = []
    observations: list[Tensor] = []
    furthest = setbacks = 0
    while (t := len(rewards)) < len(actions):
        if t > furthest:
            furthest, setbacks = t, 0
        for _ in range(TRIES):
            env.restore(everyone, states[-1].expand(copies, -1))
            seen = env.observation[0].clone()
            step = env.step(actions[t].to(origin.device).expand(copies, *actions.shape[1:]))
            agreed = (look(step.final_observation) == int(prints[t])).nonzero()[:, 0]
            if len(agreed):
                states.append(env.snapshot(agreed[:1])[0])
                rewards.append(step.reward[agreed[0]])
                observations.append(seen)
                break
        else:
            setbacks += 1
            if setbacks > MOST_SETBACKS:
                raise RuntimeError(
                    f"step {furthest + 1} of the demonstration cannot be repeated: this agent "
                    "needs one that begins where training does, in a world with few chance events"
                )
            back_to = max(0, furthest - setbacks % FURTHEST_SETBACK)
            del states[back_to + 1 :], rewards[back_to:], observations[back_to:]
    earned = torch.stack(rewards)
    if earned.cumsum(0).max() <= 0:
        raise RuntimeError(
            "the demonstration earns nothing, so there is no reward to work back from"
        )
    length = int(earned.cumsum(0).argmax()) + 1
    fields = torch.stack(states), torch.stack(observations), actions.to(origin.device), earned
    return Trail._make(field[:length] for field in fields)
