"""The training environment as an agent gets it: counted, timed and held to a budget."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from farroom.api import (
    PLACING,
    Actor,
    Backend,
    Blueprint,
    Diagnostics,
    Environment,
    Facts,
    Grant,
    RecurrentActor,
    Stateful,
    Step,
    Transitions,
)
from farroom.measuring.actions import ActionCheck
from farroom.measuring.episodes import HINT, NEVER, Block, EpisodeStatistics, entries, join, stack
from farroom.measuring.placing import Placing
from farroom.measuring.rollout import EXTRA, Position, Rollout
from farroom.measuring.stopwatch import stopwatch_for

# An agent whose one iteration is the whole trial is still read this often.
MOST_UNREAD_STEPS = 512


class BudgetSpent(BaseException):
    """Ends an iteration that asks for steps past the budget. `except Exception` lets it through."""


class Meter(Stateful):
    """Steps an environment for an agent. `read()` brings the counts up to date.

    Copies step together, so the budget is spent once fewer steps remain than there are copies.
    `after_steps` is called after each `step` or `collect`. The grants are those of `env.setup`.
    """

    saved = ("steps", "expert_queries", "clock", "counts", "_observation", "_first", "_env")

    def __init__(
        self,
        env: Environment,
        blueprint: Blueprint,
        budget: int = NEVER,
        *,
        show_reward: bool = True,
        backend: Backend = "eager",
        after_steps: Callable[[], None] = lambda: None,
    ) -> None:
        self._copies, device = env.setup.copies, env.setup.device
        self.steps = 0
        self.expert_queries = 0
        self.clock = stopwatch_for(device)
        self.counts = EpisodeStatistics(blueprint, self._copies, device)
        self._grants = env.setup.grants
        self._placing = Placing(env) if self._grants & PLACING else None
        self._env = self._placing or env
        self._blueprint = blueprint
        self._check = ActionCheck(
            blueprint.spaces, self._copies, device, "training", deferred=backend != "eager"
        )
        self._budget = budget
        self._show_reward = show_reward
        self._after_steps = after_steps
        self._observation = env.reset().clone()
        self._first = torch.ones(self._copies, dtype=torch.bool, device=device)
        self._unread: list[Block] = []
        self._rollout = Rollout(
            self._env, self._check, self.clock, backend, tensor_program=blueprint.tensor_program
        )

    @property
    def observation(self) -> Tensor:
        return self._observation.clone()

    @property
    def remaining(self) -> int:
        """How many more times every copy may step."""
        return (self._budget - self.steps) // self._copies

    def step(self, action: Tensor) -> Step:
        step = self.step_with_facts(action)
        reward = step.reward if self._show_reward else torch.zeros_like(step.reward)
        hints = {name: hint for name, hint in step.facts.hints.items() if name in self._grants}
        return step._replace(reward=reward, facts=Facts(hints=hints))

    def step_with_facts(self, action: Tensor) -> Step:
        """A counted step with nothing hidden, for the harness's own use."""
        if not self.remaining:
            raise BudgetSpent
        # Between an outside learner's steps, acting cannot be told from learning.
        self.clock.lap("learning")
        step = self._env.step(self._check(action))
        self._observation.copy_(step.observation)
        torch.logical_or(step.terminated, step.truncated, out=self._first)
        block = stack([entries(step)])
        self.clock.lap("environment")
        self._count(block)
        return step

    def collect(
        self,
        actor: Actor | RecurrentActor,
        steps: int,
        *,
        pure: bool = False,
        state: Tensor | None = None,
    ) -> Transitions:
        allowed = min(steps, self.remaining)
        if not allowed:
            raise BudgetSpent
        self.clock.lap("learning")
        start = Position(self._observation, self._first, state)
        with torch.no_grad():
            block, end = self._rollout.run(
                actor, allowed, start, pure=pure, capture=allowed == steps
            )
        self._observation, self._first = end.observation, end.first
        if state is not None and end.state is not None:
            state.copy_(end.state)
        extras = [name for name in block if name.startswith(EXTRA)]
        # What is counted too is cloned, so that nothing an agent does to its batch is counted.
        batch = Transitions(
            observation=block.pop("observation"),
            action=block.pop("action"),
            reward=block["reward"].clone()
            if self._show_reward
            else torch.zeros_like(block["reward"]),
            final_observation=block.pop("final_observation"),
            terminated=block["terminated"].clone(),
            truncated=block["truncated"].clone(),
            extras={name.removeprefix(EXTRA): block.pop(name) for name in extras},
            began=start.first,
            hints={name: block[HINT + name] for name in self._grants if HINT + name in block},
        )
        self.clock.lap("environment")
        self._count(block)
        return batch

    def expert(self) -> Tensor:
        self._require("expert_queries")
        self.expert_queries += self._copies
        return self._env.expert()

    def snapshot(self, copies: Tensor) -> Tensor:
        return self._placer("state_resets").inner.snapshot(copies)

    def restore(self, where: Tensor, snapshots: Tensor) -> None:
        self.clock.lap("learning")
        placer = self._placer("state_resets")
        self._observation.copy_(placer.place(where, snapshots, self._observation, anew=False))
        self._first |= where
        self.clock.lap("environment")

    def start_at(self, snapshots: Tensor, steps: Tensor | None = None) -> None:
        grant: Grant = "curriculum" if "curriculum" in self._grants else "state_resets"
        placer = self._placer(grant)
        if not placer.has_starts:
            self._rollout.forget_captures()  # An earlier capture would not look at the starts.
        placer.start_at(snapshots, steps)

    def goal_state(self) -> Tensor:
        self._require("goal_state")
        return self._placer("state_resets").inner.goal_state()

    def curriculum(self) -> Tensor:
        return self._placer("curriculum").inner.curriculum()

    @property
    def state_resets(self) -> int | None:
        return int(self._placing.placements) if self._placing else None

    def _require(self, grant: Grant) -> None:
        if grant not in self._grants:
            raise PermissionError(f"an agent that makes this call must list {grant} in needs")

    def _placer(self, grant: Grant) -> Placing:
        self._require(grant)
        assert self._placing is not None
        return self._placing

    def _count(self, block: Block) -> None:
        self.steps += block["reward"].numel()
        self._unread.append(block)
        if len(self._unread) >= MOST_UNREAD_STEPS:
            self.read()
        self._after_steps()

    def read(self) -> EpisodeStatistics:
        if self._unread:
            self.clock.lap("learning")
            self._check.raise_deferred()
            self.counts.add(join(self._unread, dim=0))
            self._unread.clear()
            self.clock.lap("environment")
        self.clock.settle()
        return self.counts

    def state_dict(self) -> dict[str, Any]:
        self.read()
        return super().state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if not self._blueprint.restorable:
            self._observation.copy_(self._env.reset())
            self._first.fill_(True)
            self.counts.abandon_episodes()


class AgentView:
    """The `TrainingEnvironment` that an agent is handed: the meter without its readings."""

    def __init__(self, meter: Meter, log: Callable[[Diagnostics], None] = lambda _: None) -> None:
        self.__meter, self.__log = meter, log

    def log(self, diagnostics: Diagnostics) -> None:
        self.__log(diagnostics)

    @property
    def observation(self) -> Tensor:
        return self.__meter.observation

    @property
    def steps(self) -> int:
        return self.__meter.steps

    def step(self, action: Tensor) -> Step:
        return self.__meter.step(action)

    def collect(self, actor: Actor | RecurrentActor, steps: int, **options: Any) -> Transitions:
        return self.__meter.collect(actor, steps, **options)

    def expert(self) -> Tensor:
        return self.__meter.expert()

    def snapshot(self, copies: Tensor) -> Tensor:
        return self.__meter.snapshot(copies)

    def restore(self, where: Tensor, snapshots: Tensor) -> None:
        self.__meter.restore(where, snapshots)

    def start_at(self, snapshots: Tensor, steps: Tensor | None = None) -> None:
        self.__meter.start_at(snapshots, steps)

    def goal_state(self) -> Tensor:
        return self.__meter.goal_state()

    def curriculum(self) -> Tensor:
        return self.__meter.curriculum()
