"""Action heads: from a network's outputs [N, actions] to actions and their probabilities."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from farroom.api import Spaces


class Head(nn.Module, ABC):
    @abstractmethod
    def sample(self, outputs: Tensor) -> Tensor: ...

    @abstractmethod
    def mode(self, outputs: Tensor) -> Tensor:
        """The likeliest action."""

    @abstractmethod
    def log_prob(self, outputs: Tensor, action: Tensor) -> Tensor:
        """[N]: each action's log-likelihood, or a lower bound on it."""


class Categorical(Head):
    """Outputs are logits."""

    def sample(self, outputs: Tensor) -> Tensor:
        """The Gumbel-max trick."""
        return (outputs - torch.rand_like(outputs).log_().neg_().log_()).argmax(-1)

    def mode(self, outputs: Tensor) -> Tensor:
        return outputs.argmax(-1)

    def log_prob(self, outputs: Tensor, action: Tensor) -> Tensor:
        return self.log_prob_and_entropy(outputs, action)[0]

    def log_prob_and_entropy(self, outputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Each action's log-probability [N], and the mean entropy."""
        # With few actions, CPU kernels are several times faster along the first dimension.
        log_p = outputs.T.contiguous().log_softmax(0)
        return log_p.gather(0, action[None])[0], (log_p.exp() * log_p).sum() / -len(action)


class Gaussian(Head):
    """Outputs are means. The deviation is learned, and is the same in every state."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.log_deviation = nn.Parameter(torch.full((dimensions,), -0.5))

    def sample(self, outputs: Tensor) -> Tensor:
        return outputs + torch.randn_like(outputs) * self.log_deviation.exp()

    def mode(self, outputs: Tensor) -> Tensor:
        return outputs

    def log_prob(self, outputs: Tensor, action: Tensor) -> Tensor:
        return self.log_prob_and_entropy(outputs, action)[0]

    def log_prob_and_entropy(self, outputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Each action's log-density [N], and the entropy."""
        z = (action - outputs) / self.log_deviation.exp()
        normaliser = (self.log_deviation + math.log(2 * math.pi) / 2).sum()
        return -z.square().sum(-1) / 2 - normaliser, normaliser + outputs.shape[-1] / 2


def head_for(spaces: Spaces) -> Categorical | Gaussian:
    return Gaussian(spaces.actions) if spaces.continuous else Categorical()


def clipped(action: Tensor, spaces: Spaces) -> Tensor:
    """Continuous actions [..., D] as the environment plays them."""
    if not spaces.unscaled:
        return action.clamp(-1, 1)
    return action.clamp(*(action.new_tensor(bounds) for bounds in spaces.action_bounds))


def as_input(action: Tensor, spaces: Spaces) -> Tensor:
    """Actions for a network, [N, actions]: one-hot, or clipped as the environment clips them."""
    if spaces.continuous:
        return clipped(action, spaces)
    return (action[:, None] == torch.arange(spaces.actions, device=action.device)).float()
