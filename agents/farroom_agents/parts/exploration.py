"""Epsilon-greedy acting, with random actions held for a while (Dabney et al., 2021)."""

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from farroom.api import AgentConfig, Context, Fraction, Stateful, Transitions


class ExplorationConfig(AgentConfig):
    final_epsilon: Fraction = Field(0.05, description="Epsilon once it has finished falling.")
    epsilon_share: Fraction = Field(
        0.1,
        description="Share of the budget over which epsilon falls from 1 (exploration_fraction).",
    )
    epsilon_spread: float = Field(
        1.0, ge=1, description="The copies' final epsilons run from final_epsilon / this up to it."
    )
    longest_hold: PositiveInt = Field(
        1, description="A random action is held for at least n steps with chance 1/n, up to this."
    )
    stale_steps: PositiveInt | None = Field(
        None, description="An episode with no reward for this many steps uses stale_epsilon."
    )
    stale_epsilon: Fraction = Field(0.15, description="The least epsilon of a stale episode.")
    evaluation_epsilon: Fraction = Field(0.01, description="Epsilon during evaluation.")


def epsilon_greedy(values: Tensor, epsilon: Tensor | float) -> Tensor:
    """[N, A] -> [N]."""
    count, actions = values.shape
    explores = torch.rand(count, device=values.device) < epsilon
    any_action = torch.randint(actions, (count,), device=values.device)
    return torch.where(explores, any_action, values.argmax(1))


class Exploration(Stateful):
    """`state` [B, 3] has each copy's epsilon, its held action, and the steps left to hold it."""

    saved = ("state", "_unrewarded")

    def __init__(self, config: ExplorationConfig, context: Context) -> None:
        self._config = config
        self.state = torch.zeros(context.copies, 3, device=context.device)
        self._unrewarded = torch.zeros(context.copies, dtype=torch.int64, device=context.device)
        ranks = torch.linspace(0, 1, context.copies, device=context.device)
        self._final = config.final_epsilon * config.epsilon_spread**-ranks

    def schedule(self, progress: float) -> None:
        config = self._config
        fallen = 1.0 if progress >= config.epsilon_share else progress / config.epsilon_share
        epsilon = 1 - fallen * (1 - self._final)
        if config.stale_steps:
            epsilon = epsilon.maximum(
                config.stale_epsilon * (self._unrewarded > config.stale_steps)
            )
        self.state[:, 0] = epsilon

    def observe(self, batch: Transitions) -> None:
        if self._config.stale_steps:
            since = ((batch.reward > 0) | batch.done).flip(0).cumsum(0).eq(0).sum(0)
            self._unrewarded.mul_(since == len(batch.reward)).add_(since)

    def act(self, values: Tensor, first: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The actions for Q-values [N, A], and the next state."""
        epsilon, held, left = state.unbind(1)
        if self._config.longest_hold == 1:
            return epsilon_greedy(values, epsilon), state
        explores, choice, duration = torch.rand(3, len(values), device=values.device)
        left = left * ~first
        begins = (left < 1) & (explores < epsilon)
        held = torch.where(begins, (choice * values.shape[1]).floor(), held)
        left = torch.where(begins, (1 / duration).clamp(max=self._config.longest_hold), left)
        action = torch.where(left >= 1, held.long(), values.argmax(1))
        return action, torch.stack([epsilon, held, (left - 1).clamp(min=0)], 1)
