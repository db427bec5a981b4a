"""Heads for continuous actions that can have several modes. They are for cloning, not for PPO.

Each reads `inputs` of the outputs of the network.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from farroom_agents.parts.actions import Categorical, Head
from farroom_agents.parts.networks import mlp

LEAST_DEVIATION = 0.02
"""An expert that repeats itself would otherwise drive a likelihood to infinity."""


def log_normal(value: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    """The log-density of independent normals, summed over the last dimension."""
    z = (value - mean) / deviation
    return (-z.square() / 2 - deviation.log() - math.log(2 * math.pi) / 2).sum(-1)


def _deviation(raw: Tensor) -> Tensor:
    return LEAST_DEVIATION + nn.functional.softplus(raw - 1)


class Mixture(Head):
    """A mixture of Gaussians (Bishop, 1994). The means start spread out, or they stay together."""

    def __init__(self, dimensions: int, components: int) -> None:
        super().__init__()
        self.inputs = components * (1 + 2 * dimensions)
        self.centres = nn.Parameter(torch.rand(components, dimensions) * 2 - 1)

    def _parts(self, outputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits [N, K], and means and deviations [N, K, D]."""
        parts = outputs.view(len(outputs), len(self.centres), -1)
        mean, raw = parts[..., 1:].chunk(2, -1)
        return parts[..., 0], mean + self.centres, _deviation(raw)

    def sample(self, outputs: Tensor) -> Tensor:
        logits, mean, deviation = self._parts(outputs)
        draws = mean + deviation * torch.randn_like(mean)
        return draws.take_along_dim(Categorical().sample(logits)[:, None, None], 1)[:, 0]

    def mode(self, outputs: Tensor) -> Tensor:
        logits, mean, _ = self._parts(outputs)
        return mean.take_along_dim(logits.argmax(1)[:, None, None], 1)[:, 0]

    def log_prob(self, outputs: Tensor, action: Tensor) -> Tensor:
        logits, mean, deviation = self._parts(outputs)
        joint = logits.log_softmax(1) + log_normal(action[:, None], mean, deviation)
        return joint.logsumexp(1)


def normal_divergence(mean: Tensor, deviation: Tensor) -> Tensor:
    """KL(N(mean, deviation) || N(0, 1)), summed over the last dimension."""
    return ((mean.square() + deviation.square() - 1) / 2 - deviation.log()).sum(-1)


class Latent(Head):
    """A conditional variational autoencoder (Sohn et al., 2015), with a standard normal prior.

    Its decoder's deviation is fixed, and acting leaves that noise out.
    """

    DEVIATION = 0.2
    STEEPNESS = 8.0
    """Scales the latent, so that few draws fall on the slope between two modes."""

    def __init__(self, dimensions: int, latents: int, width: int) -> None:
        super().__init__()
        self.inputs, self._latents = width, latents
        self.encoder = mlp(width + dimensions, width, 2 * latents)
        self.decoder = mlp(width + latents, width, dimensions)

    def _decode(self, outputs: Tensor, latent: Tensor) -> Tensor:
        action: Tensor = self.decoder(torch.cat([outputs, self.STEEPNESS * latent], 1))
        return action

    def sample(self, outputs: Tensor) -> Tensor:
        return self._decode(outputs, torch.randn_like(outputs[:, :1].expand(-1, self._latents)))

    def mode(self, outputs: Tensor) -> Tensor:
        return self._decode(outputs, outputs.new_zeros(len(outputs), self._latents))

    def log_prob(self, outputs: Tensor, action: Tensor) -> Tensor:
        mean, raw = self.encoder(torch.cat([outputs, action], 1)).chunk(2, 1)
        deviation = _deviation(raw)
        decoded = self._decode(outputs, mean + deviation * torch.randn_like(mean))
        fit = log_normal(action, decoded, torch.full_like(decoded, self.DEVIATION))
        return fit - normal_divergence(mean, deviation)


class Autoregressive(Head):
    """Each dimension is cut into bins, and chosen knowing those before it (Metz et al., 2017)."""

    def __init__(self, dimensions: int, bins: int, width: int) -> None:
        super().__init__()
        self.inputs, self._half = width, (bins - 1) / 2
        self.choosers = nn.ModuleList(mlp(width + d, width, bins) for d in range(dimensions))

    def _choose(self, outputs: Tensor, choose: Callable[[Tensor], Tensor]) -> Tensor:
        for chooser in self.choosers:
            outputs = torch.cat([outputs, choose(chooser(outputs))[:, None] / self._half - 1], 1)
        return outputs[:, self.inputs :]

    def sample(self, outputs: Tensor) -> Tensor:
        return self._choose(outputs, Categorical().sample)

    def mode(self, outputs: Tensor) -> Tensor:
        return self._choose(outputs, Categorical().mode)

    def log_prob(self, outputs: Tensor, action: Tensor) -> Tensor:
        bins = ((action.clamp(-1, 1) + 1) * self._half).round().long()
        given = torch.cat([outputs, bins / self._half - 1], 1)
        log_p = [
            Categorical().log_prob(chooser(given[:, : self.inputs + d]), bins[:, d])
            for d, chooser in enumerate(self.choosers)
        ]
        return torch.stack(log_p).sum(0)
