"""Playing an agent's best actions from the true start, as `farroom replay` would."""

from dataclasses import dataclass

import torch
from torch import Tensor

from farroom.api import Environment, Setup, stream_seed


@dataclass(frozen=True)
class Trajectory:
    actions: Tensor
    rewards: list[float]

    def as_csv(self) -> str:
        count = self.actions[0].numel()
        names = ["action"] if self.actions.dim() == 1 else [f"action_{i}" for i in range(count)]
        actions = self.actions.reshape(-1, count).tolist()
        steps = zip([names, *actions], ["reward", *self.rewards], strict=True)
        return "".join(",".join(map(str, [*action, reward])) + "\n" for action, reward in steps)


def playback_setup(seed: int = 0) -> Setup:
    return Setup(1, stream_seed(seed, "training"), torch.device("cpu"))


def play_through(env: Environment, actions: Tensor) -> Trajectory:
    """Actions that outlast the episode are dropped."""
    actions, rewards = actions.cpu(), []
    env.reset()
    for action in actions:
        step = env.step(action[None])
        rewards.append(float(step.reward))
        if step.terminated or step.truncated:
            break
    return Trajectory(actions[: len(rewards)], rewards)
