"""What an agent is, and all that it may see."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import torch
from pydantic import Field
from torch import Tensor

from farroom.api.config import Config
from farroom.api.environment import Blueprint, Spaces, Step
from farroom.api.grants import Grant
from farroom.api.runner import Backend
from farroom.api.state import Stateful

Diagnostics = Mapping[str, Tensor | float]
"""Scalars such as losses. Tensors stay on the device until the harness reads them."""

Policy = Callable[[Tensor, Tensor], Tensor]
"""(observation [B, ...], first [B]) -> action [B, ...]; `first` marks an episode's first step."""

Extras = Mapping[str, Tensor]
"""What an actor wants kept with each step, such as logits, by name. Each is [B, ...]."""

Actor = Callable[[Tensor, Tensor], tuple[Tensor, Extras | None]]
"""(observation, first) -> (action, extras or None)."""

RecurrentActor = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Extras | None, Tensor]]
"""(observation, first, state [B, ...]) -> (action, extras or None, the next state)."""


class Transitions(NamedTuple):
    """Consecutive steps of every copy, each field [T, B, ...]. No step spans two episodes."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    final_observation: Tensor
    """What each action led to, before any reset."""
    terminated: Tensor
    truncated: Tensor
    extras: Mapping[str, Tensor] = {}
    hints: Mapping[Grant, Tensor] = {}
    """Those of `Facts.hints` that the agent is granted."""
    began: Tensor | None = None
    """[B]: whether each copy's first step here began an episode. Unset, they all did."""

    @property
    def done(self) -> Tensor:
        return self.terminated | self.truncated

    @property
    def first(self) -> Tensor:
        """[T, B]: the steps that began an episode."""
        done = self.done
        began = torch.ones_like(done[0]) if self.began is None else self.began
        return torch.cat([began[None], done[:-1]])


class TrainingEnvironment(Protocol):
    """The metered environment. Rooms, cells, success and the true state are not in it."""

    @property
    def observation(self) -> Tensor:
        """What to act on next, [B, ...]."""

    @property
    def steps(self) -> int:
        """Steps taken so far, summed over copies."""

    def step(self, action: Tensor) -> Step:
        """Step every copy once. Past the budget this ends the iteration, by an exception."""

    def collect(
        self,
        actor: Actor | RecurrentActor,
        steps: int,
        *,
        pure: bool = False,
        state: Tensor | None = None,
    ) -> Transitions:
        """Step every copy `steps` times, or as often as the budget still allows.

        With `state` [B, ...] the actor is recurrent, and its last state is written back to it.
        `pure` promises that the actor changes nothing and reads only tensors that are changed in
        place, so that the harness may capture it or call it on part of the batch.
        """

    def log(self, diagnostics: Diagnostics) -> None:
        """Record diagnostics now, for an agent whose whole training is one iteration."""

    def expert(self) -> Tensor:
        """The expert's action for every copy. Needs `expert_queries`; each label is counted."""

    def snapshot(self, copies: Tensor) -> Tensor:
        """These copies' states, [N] -> [N, S], to keep and not to read. Needs `state_resets`."""

    def restore(self, where: Tensor, snapshots: Tensor) -> None:
        """The copies marked in `where` [B] go on from their rows of `snapshots` [B, S].

        Needs `state_resets`; each is counted.
        """

    def start_at(self, snapshots: Tensor, steps: Tensor | None = None) -> None:
        """Each copy's later episodes begin at its row of `snapshots` [B, S].

        They are truncated after `steps` [B], if that comes before the time limit. Needs
        `state_resets` or `curriculum`; each start is counted.
        """

    def goal_state(self) -> Tensor:
        """The snapshot [S] of a state in which the task is done. Needs `goal_state`."""

    def curriculum(self) -> Tensor:
        """Starts [rungs, levels, S] from easy to hard, the task's own last. Needs `curriculum`."""


@dataclass(frozen=True)
class Context:
    """What the harness tells an agent. Torch's global generator is already seeded."""

    spaces: Spaces
    copies: int
    budget: int
    seed: int
    device: torch.device
    demonstrations: Transitions | None = None
    """With that grant: whole episodes end to end, [N, 1, ...], with rewards zeroed.

    With `videos`: the same, seen from another viewpoint and with actions zeroed too.
    """
    backend: Backend = "eager"
    """How the agent's `StepRunner`s should run."""
    blunders: Transitions | None = None
    """With `videos`: as many episodes of random play, from that viewpoint."""
    native_bfloat16: bool = False
    """The device multiplies bfloat16 matrices in hardware, and has been tested at it."""


class AgentConfig(Config):
    copies: int = Field(
        128, ge=1, le=65_536, description="Environments stepped in parallel (num_envs)."
    )
    search_space: ClassVar[Mapping[str, Any]] = {}
    """For `farroom tune`: by setting, a list of choices or a dictionary of low, high and log."""

    @classmethod
    def searched(cls) -> dict[str, Any]:
        """Its `search_space` over those of its bases."""
        spaces = (vars(base).get("search_space", {}) for base in reversed(cls.__mro__))
        return {name: values for space in spaces for name, values in space.items()}

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        """Defaults that differ for this kind of environment."""
        return {} if blueprint.tensor_program else {"copies": 8}

    @classmethod
    def resolve(cls, settings: Mapping[str, Any], blueprint: Blueprint) -> Self:
        """The user's settings over the defaults for this environment."""
        return cls.model_validate({**cls.defaults(blueprint), **settings})


class Agent(Stateful, ABC):
    """A learner. It can be checkpointed if it lists `saved` or overrides `state_dict`.

    `farroom.api.capabilities` has the further methods that it may define.
    """

    Config: ClassVar[type[AgentConfig]] = AgentConfig
    needs: ClassVar[frozenset[Grant]] = frozenset()
    sees_reward: ClassVar[bool] = True
    """When False, the meter hands the agent zeros in place of the task's reward."""
    retraces: ClassVar[bool] = False
    """It plays episodes again, so the environment must be `repeatable`."""

    def __init__(self, config: Any, context: Context) -> None:
        self.config = config
        self.context = context

    @classmethod
    def unsuitable(cls, config: Any, spaces: Spaces) -> str | None:
        """Why this agent cannot run on these spaces, if it cannot."""
        return None

    @classmethod
    def memory_bytes(cls, config: Any, spaces: Spaces, budget: int) -> int:
        """A rough size of the agent's large buffers, for packing trials onto a machine."""
        return 0

    @classmethod
    def demonstrations_taken(cls, config: Any, granted: int) -> int:
        """How many of the task's demonstrations it wants. It is given, and charged, only those."""
        return granted

    @property
    def finished(self) -> bool:
        """True ends training before the budget is spent."""
        return False

    @abstractmethod
    def iterate(self, env: TrainingEnvironment) -> Diagnostics:
        """Do a short piece of acting and learning."""

    @abstractmethod
    def policy(self) -> Policy:
        """What is evaluated. It must change nothing in the agent; each call gives fresh memory."""

    def policy_state(self) -> dict[str, Any]:
        """The part of the state that `policy` and `intrinsic_reward` need, kept after a trial."""
        return self.state_dict()

    def load_policy_state(self, state: dict[str, Any]) -> None:
        self.load_state_dict(state)
