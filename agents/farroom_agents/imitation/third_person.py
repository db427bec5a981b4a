"""Third-person imitation (Stadie et al., 2017): GAIL from videos, in features blind to the view.

A classifier tells pairs of the expert's frames from those of random play in the same view and of
the learner. A domain loss keeps the view out of its features. Unlike the paper:

- That loss is the gap between the two views' mean activations, in every layer (Tzeng et al., 2014;
  Long et al., 2015). Against a classifier of the view, the features kept enough of it to pick out
  the learner however well it played.
- It compares only random play in the two views, or hiding the view would hide the skill.
- The learner is PPO and sees pixels, not the state. A pair's frames are neighbours, and the return
  runs on through the end of an episode.
"""

from collections.abc import Mapping
from typing import ClassVar

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from farroom.api import Context, Fraction, Transitions
from farroom_agents.imitation.adversarial import (
    Adversarial,
    AdversarialConfig,
    Adversary,
    ImitationStream,
    Rows,
    discriminator_loss,
    draw,
)
from farroom_agents.parts.batches import in_pieces
from farroom_agents.parts.networks import convolutions, mlp, unit_scale
from farroom_agents.parts.optimiser import Optimiser

PROBE_FRAMES, PROBE_UPDATES = 1024, 300
SMOOTHING = 1e-4


class ThirdPersonConfig(AdversarialConfig):
    preset = "third-person"
    domain_weight: NonNegativeFloat = Field(6.0, description="Weight of the domain loss.")
    learner_share: Fraction = Field(
        0.25, description="Weight of the learner's frames among the negatives, beside random play."
    )
    features: int = Field(32, ge=1, le=1024, description="Width of a frame's features.")


def mean_gap(one: Tensor, other: Tensor) -> Tensor:
    """The distance between two batches' means [N, C, ...] in deviations, averaged over channels."""
    axes = [0, *range(2, one.dim())]
    variance = one.var(axes, correction=0) + other.var(axes, correction=0) + SMOOTHING
    return ((one.mean(axes) - other.mean(axes)).square() / variance + SMOOTHING).sqrt().mean()


def probe_accuracy(one: Tensor, other: Tensor) -> float:
    """How well a new linear classifier tells two sets of rows [N, F] apart, on a held-out half."""
    rows = torch.stack([one, other])
    rows = (rows - rows.mean((0, 1))) / (rows.std((0, 1)) + 1e-6)
    train, test = rows.chunk(2, 1)
    probe = nn.Linear(rows.shape[2], 1, device=rows.device)
    optimiser = Optimiser(probe, 0.1)
    for _ in range(PROBE_UPDATES):
        optimiser.minimise(discriminator_loss(*probe(train)))
    says_one, says_other = probe(test) > 0
    return float(says_one.float().mean() + (~says_other).float().mean()) / 2


class Viewer(Adversary):
    config: ThirdPersonConfig
    saved = (*Adversary.saved, "first_frames")

    def __init__(self, config: ThirdPersonConfig, context: Context) -> None:
        spaces, width, features = context.spaces, config.discriminator_width, config.features
        layers, size = convolutions(spaces.shape) if spaces.pixels else ([], spaces.shape[0])
        self._layers = nn.ModuleList(
            [*layers, nn.Flatten(), *mlp(size, width, features), nn.Tanh()]
        )
        self._skill = mlp(2 * features, width, 1)
        super().__init__(config, context, nn.ModuleList([self._layers, self._skill]))
        self.first_frames = torch.empty(0, device=context.device)
        """From before the learner learned, so that they differ from random play only in view."""

    def observe(self, batch: Transitions) -> None:
        if not len(self.first_frames):
            self.first_frames = batch.final_observation.transpose(0, 1).flatten(0, 1).clone()

    def activations(self, frames: Tensor) -> list[Tensor]:
        """Each hidden layer's, and last the features [N, F]."""
        found, output = [], unit_scale(frames)
        for layer in self._layers:
            output = layer(output)
            if isinstance(layer, nn.ReLU | nn.Tanh):
                found.append(output)
        return found

    def logit(self, observation: Tensor, action: Tensor, after: Tensor) -> Tensor:
        pair = self.activations(torch.cat([observation, after]))[-1].chunk(2)
        logits: Tensor = self._skill(torch.cat(pair, 1))
        return logits[:, 0]

    def reward(self, batch: Transitions) -> Tensor:
        """The chance of being the expert's."""
        return in_pieces(
            self.logit, batch.observation, batch.action, batch.final_observation
        ).sigmoid_()

    def loss(self, own: Rows) -> Tensor:
        count, context, first = len(own[0]), self.context, self.first_frames
        blunders = draw(context.blunders, count)
        sides = draw(context.demonstrations, count), blunders, own
        expert, random, learner = self.logit(*map(torch.cat, zip(*sides, strict=True))).chunk(3)
        loss = discriminator_loss(expert, random).lerp(
            discriminator_loss(expert, learner), self.config.learner_share
        )
        unskilled = first.index_select(0, torch.randint(len(first), (count,), device=first.device))
        layers = self.activations(torch.cat([blunders[2], unskilled]))
        gaps = torch.stack([mean_gap(*layer.chunk(2)) for layer in layers])
        return loss + self.config.domain_weight * gaps.mean()


class ThirdPerson(Adversarial):
    """Imitates an expert seen from another viewpoint, without its actions."""

    Config = ThirdPersonConfig
    needs = frozenset({"videos"})
    reported = ("probe_accuracy",)
    explanations: ClassVar[Mapping[str, str]] = {
        "probe_accuracy": "How well a probe tells the two viewpoints apart. Chance is 0.5.",
    }

    def __init__(self, config: ThirdPersonConfig, context: Context) -> None:
        self.viewer = Viewer(config, context)
        super().__init__(config, context, [ImitationStream(config, context, self.viewer)])

    def report(self) -> dict[str, float]:
        """How well the two views of random play can be told apart from the features."""
        assert self.context.blunders is not None
        filmed, own = self.context.blunders.final_observation[:, 0], self.viewer.first_frames
        count = min(len(filmed), len(own), PROBE_FRAMES)
        if count < 2:
            return {}
        with torch.no_grad():
            features = [self.viewer.activations(view[:count])[-1] for view in (filmed, own)]
        return {"probe_accuracy": probe_accuracy(*features)}
