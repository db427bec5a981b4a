"""Playing an agent's best actions from the true start, as `farroom replay` would."""

from dataclasses import dataclass

import torch
from torch import Tensor

from farroom.api import Environment, Setup, Spaces, stream_seed
from farroom.measuring.actions import ActionCheck


@dataclass(frozen=True)
class Trajectory:
    actions: Tensor
    rewards: list[float]
    trial_seed: int

    def as_csv(self) -> str:
        count = self.actions[0].numel()
        names = ["action"] if self.actions.dim() == 1 else [f"action_{i}" for i in range(count)]
        steps = zip(self.actions.reshape(-1, count).tolist(), self.rewards, strict=True)
        rows: list[list[object]] = [[*action, reward, self.trial_seed] for action, reward in steps]
        header: list[object] = [*names, "reward", "trial_seed"]
        return "".join(",".join(map(str, row)) + "\n" for row in [header, *rows])


def playback_setup(seed: int = 0) -> Setup:
    """One copy that starts as the first copy of a trial with this seed does."""
    return Setup(1, stream_seed(seed, "training"), torch.device("cpu"))


def play_through(env: Environment, spaces: Spaces, actions: Tensor, trial_seed: int) -> Trajectory:
    """Actions that outlast the episode are dropped, and the others kept as they were played."""
    check = ActionCheck(spaces, len(actions), env.setup.device, "the agent's trajectory")
    actions, rewards = check(actions), []
    check.raise_deferred()
    if spaces.continuous:
        actions = actions.clamp(*map(torch.tensor, spaces.action_bounds))
    env.reset()
    for action in actions:
        step = env.step(action[None])
        rewards.append(float(step.raw_reward))
        if step.terminated or step.truncated:
            break
    return Trajectory(actions[: len(rewards)], rewards, trial_seed)
