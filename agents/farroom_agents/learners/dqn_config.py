"""DQN's settings."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from farroom.api import Blueprint, Fraction
from farroom_agents.learners.learner import LearnerConfig
from farroom_agents.parts.exploration import ExplorationConfig


class DQNConfig(LearnerConfig, ExplorationConfig):
    preset = "dqn"
    rollout: int = Field(
        16, ge=1, le=1024, description="Steps of each copy between updates (train_freq)."
    )
    warm_up: NonNegativeInt = Field(2000, description="Steps before learning (learning_starts).")

    capacity: PositiveInt = Field(100_000, description="Frames in the replay buffer (buffer_size).")
    replay_ratio: PositiveFloat = Field(4.0, description="Samples learned from per step taken.")
    sequence_length: int = Field(
        8, ge=1, le=1024, description="Replay is sampled in runs of this many consecutive steps."
    )
    novelty_share: float = Field(
        0.0, ge=0, le=0.5, description="Share of samples from just before a high bonus."
    )
    best_share: float = Field(
        0.0, ge=0, le=0.5, description="Share of samples from the 20 highest-scoring episodes."
    )
    self_imitation: bool = Field(
        True, description="In the best episodes, the return earned is a lower bound on the target."
    )
    recompute_bonus: bool = Field(
        False, description="Compute a bonus when a step is sampled, not only when it is stored."
    )
    centre_bonus: bool = Field(
        False, description="Subtract a bonus's recent mean, so that it pays nothing for surviving."
    )

    final_discount: float | None = Field(
        None, ge=0, lt=1, description="The discount at the end of training; constant if unset."
    )
    discount_share: float = Field(
        0.35,
        gt=0,
        le=1,
        description="The discount rises to final_discount during the first half of this last "
        "share of the budget.",
    )
    n_step: int = Field(5, ge=1, le=1000, description="Rewards summed before bootstrapping.")
    trace_decay: Fraction = Field(1.0, description="Lambda within the n steps (Peng's Q(lambda)).")
    monte_carlo: Fraction = Field(0.0, description="The Monte Carlo return's share of the target.")
    monte_carlo_steps: int = Field(
        500, ge=1, le=10_000, description="Rewards summed in a Monte Carlo return."
    )
    double: bool = Field(
        True, description="Double Q-learning: the online network picks the action."
    )
    action_gap: float = Field(0.7, ge=0, lt=1, description="Alpha of advantage learning.")
    target_period: PositiveInt = Field(512, description="Steps between target network updates.")
    target_rate: float = Field(
        1.0, gt=0, le=1, description="How far each update moves the target network (tau)."
    )

    dueling: bool = Field(True, description="Use a dueling head: a state value plus advantages.")
    advantage_scale: PositiveFloat = Field(1.0, description="Factor on the dueling advantages.")
    orthogonal: bool = Field(True, description="Initialise dense layers as orthogonal matrices.")
    huber: bool = Field(False, description="Use Huber's loss in place of the squared error.")
    max_gradient_norm: PositiveFloat = Field(
        10.0, description="Clip the gradient's global norm to this (max_grad_norm)."
    )
    anneal: bool = Field(True, description="Lower the learning rate linearly to 0.")
    anneal_share: float = Field(
        1.0, gt=0, le=1, description="Share of the budget, at its end, over which it is lowered."
    )

    @classmethod
    def resolve(cls, settings: Mapping[str, Any], blueprint: Blueprint) -> Self:
        """A discount that the user gives stays fixed, unless they give a final one too."""
        fixed = {"final_discount": None} if "discount" in settings else {}
        return super().resolve({**fixed, **settings}, blueprint)


def updates_per_rollout(config: DQNConfig, copies: int) -> int:
    return max(1, round(config.replay_ratio * config.rollout * copies / config.batch_size))


def discount_at(config: DQNConfig, progress: float) -> float:
    """The horizon, 1 / (1 - discount), grows geometrically, as in Schwarzer et al. (2023).

    A policy needs a long horizon to follow the task's rewards once the bonus has faded. It comes
    late, since exploration was slower with it.
    """
    if config.final_discount is None:
        return config.discount
    done = min(1, max(0, 2 - 2 * (1 - progress) / config.discount_share))
    return float(1 - (1 - config.discount) ** (1 - done) * (1 - config.final_discount) ** done)
