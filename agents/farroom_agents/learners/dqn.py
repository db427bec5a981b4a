"""Deep Q-learning (Mnih et al., 2015) with double Q-learning, n-step targets and a dueling head.

Reward streams are summed into one episodic reward, as in Bellemare et al. (2016a), whose mixed
Monte Carlo return is an option. Advantage learning (Bellemare et al., 2016b) widens the gap between
the best action and the rest: a small bonus far away otherwise changes them by less than the
network's error. In the best episodes, the return that was earned is a lower bound on the target
(self-imitation: Oh et al., 2018). A bonus can be centred (Naik et al., 2024): one that is always
positive makes an agent on its last life linger where it is safe.

Unlike those papers: many copies act at once; the optimiser is Adam; the loss is by default the
squared error, since Huber's all but ignores rare endings once values are large; and replay is
sampled in short sequences, so that one pass of the target network serves all their targets.
"""

import copy
import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, cast

import torch
from torch import Tensor, nn

from farroom.api import (
    Context,
    Diagnostics,
    Policy,
    Spaces,
    StepRunner,
    TrainingEnvironment,
    Transitions,
)
from farroom_agents.learners.dqn_config import DQNConfig, discount_at, updates_per_rollout
from farroom_agents.learners.learner import Learner, mean_of
from farroom_agents.parts.batches import in_pieces
from farroom_agents.parts.exploration import Exploration, epsilon_greedy
from farroom_agents.parts.networks import configured_network
from farroom_agents.parts.optimiser import Optimiser
from farroom_agents.parts.policies import PolicyModule
from farroom_agents.parts.priorities import BestEpisodes, NoveltyPriority
from farroom_agents.parts.replay import Replay, SampleIndices, Steps, bytes_per_step
from farroom_agents.parts.returns import discounted_sum, n_step_return
from farroom_agents.parts.rewards import Stream, reward_backend
from farroom_agents.presets import PRESETS

__all__ = ["DQN", "DQNConfig"]

BASELINE_MEMORY = 20_000
"""About how many steps the bonus's recent mean is taken over."""


class Minibatch(NamedTuple):
    observation: Tensor  # [N, ...]
    action: Tensor  # [N]
    target: Tensor  # [N]
    weight: Tensor  # [N], 0 for a slot of replay that holds no step


def dqn_loss(values: Tensor, batch: Minibatch, *, huber: bool) -> tuple[Tensor, dict[str, Tensor]]:
    """Half the squared error of the chosen actions' Q-values [N, A], or Huber's loss."""
    value = values.gather(1, batch.action[:, None])[:, 0]
    error = value - batch.target
    size = error.abs() if huber else error.detach().abs()
    losses = torch.where(size < 1, error.square() / 2, size - 0.5) if huber else error.square() / 2
    loss = (batch.weight * losses).mean()
    with torch.no_grad():
        q_value, td_error = torch.stack([value, size]) @ batch.weight / (batch.weight.sum() + 1e-8)
    return loss, {"value_loss": loss.detach(), "q_value": q_value, "td_error": td_error}


def double_q_value(online: Tensor, target: Tensor) -> Tensor:
    """The target network's value of the action that the online one prefers: [..., A] -> [...]."""
    return target.gather(-1, online.argmax(-1, keepdim=True))[..., 0]


def action_gap(values: Tensor, action: Tensor) -> Tensor:
    """max_a Q(s, a) - Q(s, action): [..., A], [...] -> [...]."""
    return values.amax(-1) - values.gather(-1, action[..., None])[..., 0]


class QNetwork(PolicyModule):
    """Q(s, a) = V(s) + A(s, a) - mean_a A(s, a), as in Wang et al. (2016)."""

    combination: Tensor

    def __init__(self, config: DQNConfig, spaces: Spaces) -> None:
        super().__init__()
        actions, self._epsilon = spaces.actions, config.evaluation_epsilon
        self.network = configured_network(config, spaces, actions + 1)
        centred = config.advantage_scale * (torch.eye(actions) - 1 / actions)
        combination = torch.cat([centred, torch.ones(1, actions)])
        if not config.dueling:
            combination = torch.eye(actions + 1, actions)
        if not config.orthogonal:
            for layer in self.network.dense:
                cast(nn.Linear, layer).reset_parameters()
        self.register_buffer("combination", combination, persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        return torch.mm(self.network.forward(observation), self.combination)

    def policy(self) -> Policy:
        return lambda observation, first: epsilon_greedy(self(observation), self._epsilon)


class DQN(Learner):
    """Deep Q-learning."""

    Config: ClassVar[type[DQNConfig]] = DQNConfig
    config: DQNConfig
    keeps_streams_apart = False
    bonus_defaults = PRESETS["dqn with a bonus"]
    reported: ClassVar[tuple[str, ...]] = ("replay_on_host",)
    explanations: ClassVar[Mapping[str, str]] = {
        "replay_on_host": "1 if the replay buffer was too large for the GPU.",
    }
    model: QNetwork
    saved = (
        *(*Learner.saved, "target", "_target_step", "_baselines"),
        *("replay", "novelty", "best", "exploration"),
    )

    def __init__(self, config: Any, context: Context, streams: list[Stream] | None = None) -> None:
        super().__init__(config, context, streams)
        spaces, device = context.spaces, context.device
        self.target = copy.deepcopy(self.model).requires_grad_(False)
        self._target_step = 0
        self.optimiser = Optimiser(self.model, config.learning_rate, config.max_gradient_norm)
        self.exploration = Exploration(config, context)
        self._baselines = torch.zeros_like(self._weights)
        self._discount = torch.tensor(config.discount, device=device)

        fits = device.type != "cuda" or (
            self.memory_bytes(config, spaces, context.budget)
            < torch.cuda.mem_get_info(device)[0] / 2
        )
        slots = _capacity(config, context.budget) // context.copies
        slots = max(slots, 2 * config.rollout + spaces.frames + 1)
        self.replay = Replay(
            spaces,
            context.copies,
            slots,
            device if fits else torch.device("cpu"),
            len(self.streams),
        )
        has_bonus = len(self.streams) > 1
        self.novelty = NoveltyPriority(self.replay) if config.novelty_share and has_bonus else None
        self.best = BestEpisodes(self.replay) if config.best_share else None

        self._samples = updates_per_rollout(config, context.copies) * config.batch_size
        self._sequences = math.ceil(self._samples / config.sequence_length)
        self._sample = StepRunner(
            self.sample, reward_backend(self.streams, context) if fits else "eager"
        )
        self._update = StepRunner(self.update, context.backend)

    @classmethod
    def new_model(cls, config: DQNConfig, spaces: Spaces, streams: int) -> QNetwork:
        return QNetwork(config, spaces)

    @classmethod
    def unsuitable(cls, config: DQNConfig, spaces: Spaces) -> str | None:
        return "DQN needs discrete actions" if spaces.continuous else None

    @classmethod
    def memory_bytes(cls, config: DQNConfig, spaces: Spaces, budget: int) -> int:
        samples = config.replay_ratio * config.rollout * config.copies
        read = samples * (2 + config.n_step / config.sequence_length) * math.prod(spaces.shape)
        return (
            _capacity(config, budget) * bytes_per_step(spaces) + int(read) * spaces.dtype.itemsize
        )

    def report(self) -> dict[str, float]:
        """On a GPU, whether the replay buffer was too large for it."""
        on_gpu = self.context.device.type == "cuda"
        return {"replay_on_host": float(self.replay.frames.is_cpu)} if on_gpu else {}

    def act(self, observation: Tensor, first: Tensor, state: Tensor) -> tuple[Tensor, None, Tensor]:
        action, state = self.exploration.act(self.model.forward(observation), first, state)
        return action, None, state

    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        config, progress = self.config, env.steps / self.context.budget
        self.exploration.schedule(progress)
        self._discount.fill_(discount_at(config, progress))
        if config.anneal:
            self.optimiser.scale_rate(min(1, (1 - progress) / config.anneal_share))
        self.schedule_weights(progress)
        batch = env.collect(self.act, config.rollout, pure=True, state=self.exploration.state)
        if self.calibrate(batch):
            self.target.load_state_dict(self.model.state_dict())
        diagnostics = self.store(batch)
        if env.steps < config.warm_up:
            return diagnostics
        if env.steps - self._target_step >= config.target_period:
            for old, new in zip(self.target.parameters(), self.model.parameters(), strict=True):
                old.lerp_(new.detach(), config.target_rate)
            self._target_step = env.steps
        return {**diagnostics, **self.learn()}

    def store(self, batch: Transitions) -> Diagnostics:
        rewards, diagnostics = self.compute_rewards(batch)
        stored = self.replay.add(batch, rewards)
        self.exploration.observe(batch)
        if self.config.centre_bonus:
            mean = rewards[..., 1:].mean((0, 1))
            self._baselines[1:].lerp_(mean, min(1, batch.reward.numel() / BASELINE_MEMORY))
        if self.novelty:
            self.novelty.update(self.replay.rows(*stored), rewards[..., -1])
        if self.best:
            self.best.observe(batch, rewards[..., 0], stored)
        return diagnostics

    def learn(self) -> Diagnostics:
        pieces = (torch.split(field, self.config.batch_size) for field in self._sample())
        return mean_of([self._update(Minibatch(*piece)) for piece in zip(*pieces, strict=True)])

    def update(self, batch: Minibatch) -> dict[str, Tensor]:
        """One gradient step."""
        loss, diagnostics = dqn_loss(self.model(batch.observation), batch, huber=self.config.huber)
        return diagnostics | self.optimiser.step(loss)

    @torch.no_grad()
    def sample(self) -> Minibatch:
        """All of an iteration's samples with their targets, shuffled."""
        config, length = self.config, self.config.sequence_length
        at, imitated = self._choose_sequences()
        observation, steps = self._read(at, length + config.n_step - 1)
        values = in_pieces(self.target, observation)
        if config.double:
            next_value = double_q_value(in_pieces(self.model, observation[1:]), values[1:])
        else:
            next_value = values[1:].amax(-1)
        reward = (self._rewards(observation, steps) - self._baselines) @ self._weights
        discount, trace = self._discount * ~steps.terminated, config.trace_decay * steps.continues
        target = n_step_return(reward, discount, next_value, trace, config.n_step)
        if config.monte_carlo:
            target = target.lerp(self._monte_carlo_return(at), config.monte_carlo)
        if imitated and config.self_imitation:
            best = SampleIndices(at.copy[:imitated], at.slot[:imitated])
            earned = self._earned(self._far_steps(best))[..., 0] * self._weights[0]
            target[:, :imitated].clamp_(min=earned)
        action = steps.action[:length]
        target -= config.action_gap * action_gap(values[:length], action)
        fields = observation[:length], action, target, steps.valid[:length].float()
        order = torch.randperm(target.numel(), device=target.device)[: self._samples]
        return Minibatch._make(field.flatten(0, 1).index_select(0, order) for field in fields)

    def _choose_sequences(self) -> tuple[SampleIndices, int]:
        """Where the sequences begin, and how many at the front are from the best episodes."""
        config, count, length = self.config, self._sequences, self.config.sequence_length
        at, imitated = self.replay.sample(count, length), round(config.best_share * count)
        if self.best:
            stand_ins = SampleIndices(at.copy[:imitated], at.slot[:imitated])
            at.copy[:imitated], at.slot[:imitated] = self.best.sample(stand_ins, length)
        if self.novelty and (novel := round(config.novelty_share * count)):
            at.copy[-novel:], at.slot[-novel:] = self.novelty.sample(novel, length)
        return at, imitated

    def _read(self, at: SampleIndices, length: int) -> tuple[Tensor, Steps]:
        device = self.context.device
        steps = Steps._make(field.to(device) for field in self.replay.steps(at, length))
        return self.replay.observations(at, length).to(device), steps

    def _rewards(self, observation: Tensor, steps: Steps) -> Tensor:
        """[T, N, S], with each bonus as it stands now if `recompute_bonus` is set."""
        stream, reward = self.streams[-1], steps.reward
        if len(self.streams) > 1 and self.config.recompute_bonus and stream.source.memoryless:
            ends = steps.terminated, ~steps.continues & ~steps.terminated
            batch = Transitions(
                observation[:-1], steps.action, reward[..., 0], observation[1:], *ends
            )
            reward[..., -1] = stream.recomputed(batch, reward[..., -1])
            if self.novelty:
                rows = steps.rows.to(self.replay.frames.device)
                stored = self.novelty.priority.take(rows).sqrt().to(reward.device)
                self.novelty.update(rows, reward[..., -1].where(steps.valid, stored))
        return reward

    def _far_steps(self, at: SampleIndices) -> Steps:
        steps = self.replay.steps(
            at, self.config.sequence_length + self.config.monte_carlo_steps - 1
        )
        return Steps._make(field.to(self.context.device) for field in steps)

    def _earned(self, steps: Steps) -> Tensor:
        """[sequence_length, N, S]: the discounted stored rewards to the end of each episode."""
        decay = self._discount * steps.continues[..., None]
        return discounted_sum(steps.reward, decay)[: self.config.sequence_length]

    def _monte_carlo_return(self, at: SampleIndices) -> Tensor:
        """It bootstraps where an episode is cut off, or goes on beyond what was read."""
        steps, length = self._far_steps(at), self.config.sequence_length
        left = discounted_sum(torch.ones_like(steps.action), steps.continues.long())[:length]
        last = torch.arange(length, device=left.device)[:, None] + left - 1
        seen = self.replay.observation(at.copy, at.slot + last.to(at.slot.device))
        value = in_pieces(self.target, seen.to(left.device)).amax(-1)
        discount = self._discount**left * ~steps.terminated.gather(0, last)
        centred = steps._replace(reward=steps.reward - self._baselines)
        return torch.addcmul(self._earned(centred) @ self._weights, discount, value)


def _capacity(config: DQNConfig, budget: int) -> int:
    """No more than the budget can fill, allowing for each episode's first frame."""
    return min(config.capacity, budget + budget // 8)
