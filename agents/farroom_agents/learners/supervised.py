"""Fitting a policy to labelled states, starting from the demonstrations."""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn

from farroom.api import Blueprint, Context, Diagnostics, Stateful
from farroom_agents.learners.learner import NetworkConfig
from farroom_agents.parts.actions import head_for
from farroom_agents.parts.kinds import kind_of
from farroom_agents.parts.networks import Network
from farroom_agents.parts.optimiser import Optimiser


class SupervisedConfig(NetworkConfig):
    greedy: bool = Field(True, description="Act by the likeliest action, not by sampling.")

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        own: dict[str, dict[str, Any]] = {
            "pixels": {"batch_size": 64},
            "screen": {"batch_size": 32, "learning_rate": 2.5e-4},
        }
        return super().defaults(blueprint) | own.get(kind_of(blueprint), {})


class Supervised(Stateful):
    """`room` is how many labels may be added to the demonstrations' own."""

    saved = ("model", "optimiser", "observations", "labels", "size")

    def __init__(self, config: SupervisedConfig, context: Context, room: int = 0) -> None:
        assert context.demonstrations is not None
        spaces = context.spaces
        self.config = config
        self.network = Network(spaces, config.width, spaces.actions, 0.01, bfloat16=config.bfloat16)
        self.head = head_for(spaces)
        self.model = nn.ModuleList([self.network, self.head]).to(context.device)
        self.optimiser = Optimiser(self.model, config.learning_rate)
        observations = context.demonstrations.observation[:, 0]
        labels = context.demonstrations.action[:, 0]
        self.observations = observations.new_zeros(len(labels) + room, *observations.shape[1:])
        self.labels = labels.new_zeros(len(labels) + room, *labels.shape[1:])
        self.size = 0
        self.add(observations, labels)

    def add(self, observations: Tensor, labels: Tensor) -> None:
        rows = slice(self.size, self.size + len(labels))
        self.observations[rows], self.labels[rows] = observations, labels
        self.size = rows.stop

    def fit(self, updates: int, progress: float) -> Diagnostics:
        """The step size falls linearly as `progress` goes from 0 to 1."""
        self.optimiser.scale_rate(1 - progress)
        shape = (updates, self.config.batch_size)
        for index in torch.randint(self.size, shape, device=self.labels.device):
            outputs = self.network(self.observations.index_select(0, index))
            log_p, _ = self.head.judge(outputs, self.labels.index_select(0, index))
            loss = self.optimiser.minimise(-log_p.mean())
        return {"cloning_loss": loss, "labels": self.size}

    def act(self, observation: Tensor, first: Tensor) -> Tensor:
        outputs = self.network(observation)
        return self.head.mode(outputs) if self.config.greedy else self.head.sample(outputs)
