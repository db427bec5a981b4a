"""The acting loop, and the storage that it fills."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor

from farroom.api import Actor, Environment, Step, Transitions
from farroom.measuring.actions import ActionCheck
from farroom.measuring.halves import Halves
from farroom.measuring.stopwatch import Stopwatch
from farroom.measuring.tally import HINT, Block, entries, join, stack


class Rollout:
    """`length` steps of every copy, written to the same [T, B, ...] tensors each time.

    `observation` and `first` are where the environment stands; a run advances them in place.
    `in_place` says that the environment changes its own state in place too.
    """

    def __init__(
        self,
        length: int,
        observation: Tensor,
        first: Tensor,
        clock: Stopwatch,
        check: ActionCheck,
        *,
        in_place: bool,
    ) -> None:
        self._check = check
        self.length = length
        self._in_place = in_place
        self._observation = observation
        self._first = first
        self._clock = clock
        self._before = observation.new_empty((length, *observation.shape))
        self._after = torch.empty_like(self._before)
        self._kept: Block = {}

    def run(self, env: Environment, actor: Actor, *, pure: bool) -> tuple[Transitions, Block]:
        """With a `pure` actor and `Halves`, one half is emulated while the other half acts."""
        parts = env.parts if pure and isinstance(env, Halves) else [env]
        lanes = [
            _Lane(
                part,
                actor,
                self._before,
                self._after,
                self._observation,
                self._first,
                self._clock,
                self._check,
            )
            for part in parts
        ]
        # Cheaper than no_grad, but its tensors are no use to an actor that keeps them to learn.
        with torch.inference_mode() if pure and self._in_place else nullcontext():
            for lane in lanes:
                lane.begin(0)
            for t in range(self.length):
                for lane in lanes:
                    lane.end(t)
                    if t + 1 < self.length:
                        lane.begin(t + 1)
        for lane in lanes:
            self._observation[lane.copies] = lane.observation
            self._first[lane.copies] = lane.first

        block = join([stack(lane.steps) for lane in lanes], dim=1)
        notes = [lane.notes for lane in lanes]
        hinted = [name for name in env.setup.grants if HINT + name in block]
        batch = Transitions(
            observation=self._before,
            action=self._keep("action", _gather([lane.actions for lane in lanes])),
            reward=self._keep("reward", block["reward"]),
            final_observation=self._after,
            terminated=self._keep("terminated", block["terminated"]),
            truncated=self._keep("truncated", block["truncated"]),
            note=self._keep("note", _gather(notes)) if notes[0] else None,
            hints={name: self._keep(name, block[HINT + name]) for name in hinted},
        )
        self._clock.lap("environment")
        return batch, block

    def _keep(self, name: str, value: Tensor) -> Tensor:
        # A copy, so that nothing an agent does to its batch reaches the tally.
        if name not in self._kept or self._kept[name].shape != value.shape:
            self._kept[name] = torch.empty_like(value)
        return self._kept[name].copy_(value)


def _gather(lanes: Sequence[list[Tensor]]) -> Tensor:
    return torch.cat([torch.stack(lane) for lane in lanes], dim=1)


class _Lane:
    """Copies that are stepped together."""

    _wait: Callable[[], Step]

    def __init__(
        self,
        env: Environment,
        actor: Actor,
        before: Tensor,
        after: Tensor,
        observation: Tensor,
        first: Tensor,
        clock: Stopwatch,
        check: ActionCheck,
    ) -> None:
        self.copies = slice(env.setup.first_copy, env.setup.first_copy + env.setup.copies)
        # Copies, as an actor may keep these as its note and the originals change after the run.
        self.observation = observation[self.copies].clone()
        self.first = first[self.copies].clone()
        self.actions: list[Tensor] = []
        self.notes: list[Tensor] = []
        self.steps: list[Block] = []
        self._env = env
        self._actor = actor
        self._check = check
        self._part = None if env.setup.copies == len(first) else self.copies
        self._before = before[:, self.copies].unbind()
        self._after = after[:, self.copies].unbind()
        self._clock = clock

    def begin(self, t: int) -> None:
        self._before[t].copy_(self.observation)
        action, note = self._actor(self.observation, self.first)
        self.actions.append(action)
        if note is not None:
            self.notes.append(note)
        self._clock.lap("acting")
        self._wait = self._env.step_later(self._check(action, self._part))
        self._clock.lap("environment")

    def end(self, t: int) -> None:
        step = self._wait()
        self._after[t].copy_(step.final_observation)
        self.observation = step.observation
        self.first = step.terminated | step.truncated
        self.steps.append(entries(step))
        self._clock.lap("environment")
