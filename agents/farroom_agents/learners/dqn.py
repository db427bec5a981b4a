"""Deep Q-learning (Mnih et al., 2015) with double Q-learning, n-step targets and a dueling head.

Reward streams are summed into one episodic reward when a step is stored, as in Bellemare et al.
(2016a), whose mixed Monte Carlo return is an option. Advantage learning (Bellemare et al., 2016b)
widens the gap between the best action and the rest: a small bonus far away otherwise changes them
by less than the network's error. Unlike those papers: many copies act at once, the optimiser is
Adam, the loss is by default the squared error (Huber's all but ignores rare endings once values are
large), and the Monte Carlo return is bootstrapped at a time limit, at the end of the memory, and
after `monte_carlo_steps`.
"""

import copy
import math
from collections.abc import Iterator
from typing import Any, ClassVar, cast

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from farroom.api import (
    Blueprint,
    Context,
    Diagnostics,
    Fraction,
    Policy,
    Replayed,
    Spaces,
    TrainingEnvironment,
    Transitions,
)
from farroom_agents.learners.learner import Learner, NetworkConfig
from farroom_agents.parts.batches import in_pieces
from farroom_agents.parts.kinds import Kind, kind_of
from farroom_agents.parts.networks import Network
from farroom_agents.parts.optimiser import Optimiser
from farroom_agents.parts.replay import Draw, Replay, bytes_per_step
from farroom_agents.parts.rewards import Stream, TaskRewardConfig

_TENSOR = {"copies": 16, "rollout": 32, "discount": 0.95, "final_epsilon": 0.4, "n_step": 3}
_EMULATED = {"rollout": 32, "learning_rate": 1e-4, "target_period": 8000, "capacity": 1_000_000}
_DEFAULTS: dict[Kind, dict[str, Any]] = {
    "vector": _TENSOR,
    "pixels": _TENSOR | {"batch_size": 128, "replay_ratio": 2.0},
    "ram": _EMULATED | {"batch_size": 128, "learning_rate": 2.5e-4},
    "screen": _EMULATED | {"batch_size": 32, "replay_ratio": 8.0},
    "other": {
        "copies": 4,
        "rollout": 32,
        "batch_size": 128,
        "replay_ratio": 16.0,
        "n_step": 16,
        "learning_rate": 3e-3,
        "action_gap": 0.0,
        "double": False,
        "capacity": 20_000,
        "target_period": 256,
    },
}


class DQNConfig(NetworkConfig, TaskRewardConfig):
    rollout: int = Field(16, ge=1, le=1024, description="Steps of each copy between updates.")
    capacity: PositiveInt = Field(100_000, description="Frames in the replay memory.")
    replay_ratio: PositiveFloat = Field(4.0, description="Samples learned from per step taken.")
    warm_up: NonNegativeInt = Field(2000, description="Steps before learning starts.")
    n_step: int = Field(5, ge=1, le=1000, description="Rewards summed before bootstrapping.")
    monte_carlo: Fraction = Field(0.0, description="The Monte Carlo return's share of the target.")
    monte_carlo_steps: int = Field(500, ge=1, le=10_000, description="That return's longest reach.")
    dueling: bool = Field(True, description="Learn a state's value apart from its actions'.")
    orthogonal: bool = Field(True, description="Dense layers start orthogonal, not as torch's do.")
    huber: bool = Field(False, description="Errors beyond 1 count as 1 in the gradient.")
    double: bool = Field(True, description="The online network picks the action to bootstrap.")
    action_gap: float = Field(0.7, ge=0, lt=1, description="Strength of advantage learning.")
    target_period: PositiveInt = Field(512, description="Steps between target network updates.")
    final_epsilon: Fraction = Field(0.05, description="The chance of a random action in the end.")
    epsilon_share: Fraction = Field(
        0.1, description="Share of the budget in which it falls from 1."
    )
    evaluation_epsilon: Fraction = Field(0.01, description="That chance when evaluated.")
    max_gradient_norm: PositiveFloat = Field(10.0, description="Longer gradients are shortened.")
    anneal: bool = Field(True, description="Lower the step size linearly to 0 over the budget.")

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        return super().defaults(blueprint) | _DEFAULTS[kind_of(blueprint)]


def updates_per_rollout(config: DQNConfig, copies: int) -> int:
    return max(1, round(config.replay_ratio * config.rollout * copies / config.batch_size))


def double_q_value(chooser: Tensor, judge: Tensor) -> Tensor:
    """One network's value of the action that the other prefers: [N, A], [N, A] -> [N]."""
    return judge.gather(1, chooser.argmax(1, keepdim=True))[:, 0]


def epsilon_greedy(values: Tensor, epsilon: Tensor | float) -> Tensor:
    """[N, A] -> [N]."""
    count, actions = values.shape
    explores = torch.rand(count, device=values.device) < epsilon
    any_action = torch.randint(actions, (count,), device=values.device)
    return torch.where(explores, any_action, values.argmax(1))


def action_gap(values: Tensor, action: Tensor) -> Tensor:
    """max_a Q(s, a) - Q(s, action): [N, A], [N] -> [N]."""
    return values.amax(1) - values.gather(1, action[:, None])[:, 0]


class QNetwork(nn.Module):
    """Q(s, a) = V(s) + A(s, a) - mean_a A(s, a), as in Wang et al. (2016)."""

    combination: Tensor

    def __init__(self, config: DQNConfig, spaces: Spaces) -> None:
        super().__init__()
        actions = spaces.actions
        self.network = Network(spaces, config.width, actions + 1, 0.01, bfloat16=config.bfloat16)
        combination = torch.cat([torch.eye(actions) - 1 / actions, torch.ones(1, actions)])
        if not config.dueling:
            combination = torch.eye(actions + 1, actions)
        if not config.orthogonal:
            for layer in self.network.dense:
                cast(nn.Linear, layer).reset_parameters()
        self.register_buffer("combination", combination, persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        return torch.mm(self.network(observation), self.combination)


class DQN(Learner):
    Config: ClassVar[type[DQNConfig]] = DQNConfig
    config: DQNConfig
    keeps_streams_apart = False
    bonus_weight = 0.1
    saved = ("model", "target", "optimiser", "streams", "replay", "_target_step")

    def __init__(self, config: Any, context: Context, streams: list[Stream] | None = None) -> None:
        super().__init__(config, context, streams)
        spaces, device = context.spaces, context.device
        self.model = QNetwork(config, spaces).to(device)
        self.target = copy.deepcopy(self.model).requires_grad_(False)
        self.optimiser = Optimiser(self.model, config.learning_rate, config.max_gradient_norm)
        fits = device.type != "cuda" or (
            self.memory_bytes(config, spaces, context.budget)
            < torch.cuda.mem_get_info(device)[0] / 2
        )
        slots = _capacity(config, context.budget) // context.copies
        slots = max(slots, 2 * config.rollout + spaces.frames + 1)
        self.replay = self._new_replay(slots, device if fits else torch.device("cpu"))
        self._epsilon = torch.ones((), device=device)
        self._target_step = 0
        self._updates = updates_per_rollout(config, context.copies)
        self._learn_again = Replayed(self.learn, enabled=context.cuda_graphs and fits)

    def _new_replay(self, slots: int, device: torch.device) -> Replay:
        return Replay(self.context.spaces, self.context.copies, slots, device)

    @classmethod
    def unsuitable(cls, config: DQNConfig, spaces: Spaces) -> str | None:
        return "DQN needs discrete actions" if spaces.continuous else None

    @classmethod
    def memory_bytes(cls, config: DQNConfig, spaces: Spaces, budget: int) -> int:
        drawn = 3 * config.replay_ratio * config.rollout * config.copies * math.prod(spaces.shape)
        return (
            _capacity(config, budget) * bytes_per_step(spaces) + int(drawn) * spaces.dtype.itemsize
        )

    def policy(self) -> Policy:
        epsilon = self.config.evaluation_epsilon
        return lambda observation, first: epsilon_greedy(self.model(observation), epsilon)

    def _act(self, observation: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        return epsilon_greedy(self.model(observation), self._epsilon), first

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        config, progress = self.config, env.steps / self.context.budget
        fallen = 1.0 if progress >= config.epsilon_share else progress / config.epsilon_share
        self._epsilon.fill_(1 - fallen * (1 - config.final_epsilon))
        if config.anneal:
            self.optimiser.scale_rate(1 - progress)
        diagnostics = self.store(env.collect(self._act, config.rollout, pure=True))
        if env.steps < config.warm_up:
            return diagnostics
        if env.steps - self._target_step >= config.target_period:
            for old, new in zip(self.target.parameters(), self.model.parameters(), strict=True):
                old.copy_(new.detach())
            self._target_step = env.steps
        return {**diagnostics, **self._learn_again()}

    def store(self, batch: Transitions) -> Diagnostics:
        assert batch.note is not None
        rewards, diagnostics = self.take_in(batch)
        weighted = [s.weight * reward for s, reward in zip(self.streams, rewards, strict=True)]
        self.replay.add(batch, torch.stack(weighted).sum(0), first=batch.note)
        return diagnostics

    def _targets(self, draw: Draw, steps: int) -> Iterator[Tensor]:
        """Each minibatch's targets, made when it is due so that the newest network chooses."""
        outlook = self.replay.outlook(draw, steps, self.config.discount)
        reward, discount, observation = (field.to(self.context.device) for field in outlook)
        values = in_pieces(self.target, observation[None])[0]
        if not self.config.double:
            yield from torch.addcmul(reward, discount, values.amax(1)).chunk(self._updates)
            return
        fields = (field.chunk(self._updates) for field in (reward, discount, observation, values))
        for reward, discount, observation, values in zip(*fields, strict=True):
            with torch.no_grad():
                value = double_q_value(self.model(observation), values)
            yield torch.addcmul(reward, discount, value)

    def learn(self) -> Diagnostics:
        config, device = self.config, self.context.device
        # One large draw, cut into minibatches, costs far less than many small ones.
        draw = self.replay.draw(self._updates * config.batch_size)
        observations, actions = (field.to(device) for field in self.replay.decision(draw))
        weights = draw.weight.to(device) / config.batch_size
        penalties = torch.zeros_like(weights)
        if config.action_gap:
            values = in_pieces(self.target, observations[None])[0]
            penalties = config.action_gap * action_gap(values, actions)
        targets = self._targets(draw, config.n_step)
        if config.monte_carlo:
            both = zip(targets, self._targets(draw, config.monte_carlo_steps), strict=True)
            targets = (near.lerp(far, config.monte_carlo) for near, far in both)
        fields = (observations, actions[:, None], weights, penalties)
        pieces = (field.chunk(self._updates) for field in fields)
        for observation, action, weight, penalty, target in zip(*pieces, targets, strict=True):
            value = self.model(observation).gather(1, action).view(-1)
            error = value.detach() - target + penalty
            # The gradient of half the weighted squared error, or of Huber's loss.
            self.optimiser.descend(value, weight * (error.clamp(-1, 1) if config.huber else error))
        return {"value_loss": weight @ error.square() / 2, "value": value.detach().mean()}


def _capacity(config: DQNConfig, budget: int) -> int:
    """No more than the budget can fill, allowing for each episode's first frame."""
    return min(config.capacity, budget + budget // 8)
