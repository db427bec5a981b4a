"""Fitting a policy to labelled states, starting from the demonstrations."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self

import torch
from pydantic import Field
from torch import Tensor, nn

from farroom.api import Blueprint, Context, Diagnostics, Policy, Spaces, Stateful, Transitions
from farroom_agents.learners.learner import NetworkConfig
from farroom_agents.parts.actions import Categorical, Gaussian, head_for
from farroom_agents.parts.heads import Autoregressive, Latent, Mixture
from farroom_agents.parts.kinds import kind_of
from farroom_agents.parts.memory import RecurrentNetwork, Remembering, RememberingPolicy
from farroom_agents.parts.networks import Network
from farroom_agents.parts.optimiser import Optimiser


class SupervisedConfig(NetworkConfig):
    greedy: bool = Field(True, description="Act by the likeliest action. Off for other heads.")
    head: Literal["plain", "mixture", "latent", "autoregressive"] = Field(
        "plain", description="For continuous actions: one Gaussian, or a head with several modes."
    )
    components: int = Field(4, ge=1, le=256, description="Gaussians in a mixture.")
    latents: int = Field(1, ge=1, le=256, description="Dimensions of a latent variable.")
    bins: int = Field(21, ge=2, le=1024, description="Values of each autoregressive dimension.")
    recurrent: bool = Field(False, description="The policy remembers its episode.")
    window: int = Field(16, ge=1, le=1024, description="Steps that it learns to look back over.")

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        own: dict[str, dict[str, Any]] = {
            "pixels": {"batch_size": 64},
            "screen": {"batch_size": 32, "learning_rate": 2.5e-4},
        }
        return super().defaults(blueprint) | own.get(kind_of(blueprint), {})

    @classmethod
    def resolve(cls, settings: Mapping[str, Any], blueprint: Blueprint) -> Self:
        greedy = settings.get("head", "plain") == "plain"
        return super().resolve({"greedy": greedy, **settings}, blueprint)


def _head(
    config: SupervisedConfig, spaces: Spaces
) -> Categorical | Gaussian | Mixture | Latent | Autoregressive:
    match config.head:
        case "mixture":
            return Mixture(spaces.actions, config.components)
        case "latent":
            return Latent(spaces.actions, config.latents, config.width)
        case "autoregressive":
            return Autoregressive(spaces.actions, config.bins, config.width)
    return head_for(spaces)


def firsts(episodes: Transitions) -> Tensor:
    """[N, 1]: which steps of whole episodes, end to end, begin one."""
    return torch.cat([torch.ones_like(episodes.done[:1]), episodes.done[:-1]])


class Supervised(Stateful):
    """`room` is how many labels may be added to the demonstrations' own."""

    saved = ("model", "optimiser", "observations", "labels", "first", "previous", "size")

    def __init__(self, config: SupervisedConfig, context: Context, room: int = 0) -> None:
        shown, spaces = context.demonstrations, context.spaces
        assert shown is not None
        self.config = config
        self.head = _head(config, spaces)
        sizes = spaces, config.width, getattr(self.head, "inputs", spaces.actions)
        self.network = (
            RecurrentNetwork(*sizes, bfloat16=config.bfloat16)
            if config.recurrent
            else Network(*sizes, 0.01, bfloat16=config.bfloat16)
        )
        self.model = nn.ModuleList([self.network, self.head]).to(context.device)
        self.optimiser = Optimiser(self.model, config.learning_rate)
        rows = len(shown.action) + room
        self.observations = shown.observation.new_zeros(rows, *shown.observation.shape[2:])
        self.labels = shown.action.new_zeros(rows, *shown.action.shape[2:])
        self.previous = torch.zeros(rows, dtype=torch.int64, device=context.device)
        """The row of the same copy's step before, whether or not an episode began in between."""
        self.first = torch.zeros_like(self.previous, dtype=torch.bool)
        self.size = 0
        self.add(shown.observation, shown.action, firsts(shown))

    def add(self, observations: Tensor, labels: Tensor, first: Tensor) -> None:
        """[T, B, ...]. Unless `first` says otherwise, each copy goes on from the last call's."""
        rows = slice(self.size, self.size + first.numel())
        self.observations[rows], self.labels[rows] = (
            observations.flatten(0, 1),
            labels.flatten(0, 1),
        )
        own = torch.arange(rows.start, rows.stop, device=first.device)
        self.previous[rows], self.first[rows] = (own - first.shape[1]) % rows.stop, first.flatten()
        self.size = rows.stop

    def _outputs(self, index: Tensor) -> tuple[Tensor, Tensor]:
        """Rows, and the network's outputs for them.

        A recurrent network gives the window of rows that ends at each, having first read as many
        again, so that every one of them has a whole window behind it.
        """
        if not self.config.recurrent:
            return index, self.network(self.observations.index_select(0, index))
        window, way = self.config.window, [index]
        for _ in range(2 * window - 2):
            way.insert(0, self.previous.take(way[0]))
        rows = torch.stack(way)
        blank = torch.zeros(len(index), self.config.width, device=index.device)
        outputs, _ = self.network(self.observations[rows], self.first.take(rows), blank)
        return rows[-window:].flatten(), outputs[-window:].flatten(0, 1)

    def fit(self, updates: int, progress: float) -> Diagnostics:
        """The step size falls linearly as `progress` goes from 0 to 1."""
        config = self.config
        self.optimiser.scale_rate(1 - progress)
        draws = math.ceil(config.batch_size / (config.window if config.recurrent else 1))
        for index in torch.randint(self.size, (updates, draws), device=self.labels.device):
            rows, outputs = self._outputs(index)
            log_p, _ = self.head.judge(outputs, self.labels.index_select(0, rows))
            loss = self.optimiser.minimise(-log_p.mean())
        return {"cloning_loss": loss, "labels": self.size}

    def new_memory(self) -> Remembering | None:
        return Remembering(self.network) if isinstance(self.network, RecurrentNetwork) else None

    def policy(self, memory: Remembering | None) -> Policy:
        choose = self.head.mode if self.config.greedy else self.head.sample
        if memory:
            return RememberingPolicy(memory, choose)
        return lambda seen, first: choose(self.network(seen))
