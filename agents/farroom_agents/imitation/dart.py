"""DART (Laskey et al., 2017): the expert acts with noise like the learner's errors, and labels.

The noise is Gaussian with the variance of the learner's recent errors or, for discrete actions, a
random action as often as the learner has been wrong. Unlike the paper: the covariance is diagonal;
errors are measured on each new state before it is learned from; and the noise is a multiple of
them, rather than scaled to a prior guess at the final error.
"""

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from farroom.api import Context
from farroom_agents.imitation.querying import Querying, QueryingConfig
from farroom_agents.parts.actions import clipped

RECENT_LABELS = 256


class DARTConfig(QueryingConfig):
    noise: NonNegativeFloat = Field(
        3.0, description="The injected noise, in multiples of the learner's error."
    )


def disagreement(own: Tensor, label: Tensor) -> Tensor:
    """The squared error [N, D] -> [D], or the share of wrong choices [N] -> []."""
    if own.is_floating_point():
        return (own - label).square().mean(0)
    return (own != label).float().mean()


class DART(Querying):
    """Clones an expert that acts with injected noise, and so shows how to recover."""

    Config = DARTConfig
    config: DARTConfig
    saved = (*Querying.saved, "error", "_labels")

    def __init__(self, config: DARTConfig, context: Context) -> None:
        super().__init__(config, context)
        shape = (context.spaces.actions,) if context.spaces.continuous else ()
        self.error = torch.zeros(shape, device=context.device)
        self._labels = 0

    def choose(self, own: Tensor, label: Tensor) -> Tensor:
        self._labels = min(self._labels + len(label), max(RECENT_LABELS, len(label)))
        if self.context.spaces.continuous:
            own = clipped(own, self.context.spaces)
        self.error.lerp_(disagreement(own, label), len(label) / self._labels)
        if self.context.spaces.continuous:
            return label + self.config.noise * self.error.sqrt() * torch.randn_like(label)
        slips = torch.rand(len(label), device=label.device) < self.config.noise * self.error
        return self.context.spaces.random_actions(len(label), label.device).where(slips, label)
