"""Fitting a policy to labelled states, starting from the demonstrations."""

from collections.abc import Mapping
from typing import Any, Literal, Self, cast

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

    saved = ("model", "optimiser", "observations", "labels", "previous", "size")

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
        """The row of the step before. An episode's first step points to itself."""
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
        self.previous[rows] = own - first.shape[1] * ~first.flatten()
        self.size = rows.stop

    def _outputs(self, index: Tensor) -> Tensor:
        """A recurrent network reads the window that leads up to each row."""
        if not self.config.recurrent:
            return cast(Tensor, self.network(self.observations.index_select(0, index)))
        way = [index]
        for _ in range(self.config.window - 1):
            way.insert(0, self.previous.take(way[0]))
        rows = torch.stack(way)
        blank = torch.zeros(len(index), self.config.width, device=index.device)
        outputs = self.network(self.observations[rows], self.previous.take(rows) == rows, blank)[0]
        return cast(Tensor, outputs[-1])

    def fit(self, updates: int, progress: float) -> Diagnostics:
        """The step size falls linearly as `progress` goes from 0 to 1."""
        self.optimiser.scale_rate(1 - progress)
        shape = (updates, self.config.batch_size)
        for index in torch.randint(self.size, shape, device=self.labels.device):
            log_p, _ = self.head.judge(self._outputs(index), self.labels.index_select(0, index))
            loss = self.optimiser.minimise(-log_p.mean())
        return {"cloning_loss": loss, "labels": self.size}

    def new_memory(self) -> Remembering | None:
        return Remembering(self.network) if isinstance(self.network, RecurrentNetwork) else None

    def policy(self, memory: Remembering | None) -> Policy:
        choose = self.head.mode if self.config.greedy else self.head.sample
        if memory:
            return RememberingPolicy(memory, choose)
        return lambda seen, first: choose(self.network(seen))
