"""The acting loop."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor

from farroom.api import Backend, Environment, Step, StepRunner, tracing
from farroom.measuring.actions import ActionCheck
from farroom.measuring.double_buffering import DoubleBuffered
from farroom.measuring.episodes import Block, entries, join, stack
from farroom.measuring.stopwatch import Stopwatch

EXTRA = "extra/"
CAPTURED_STEPS = 16
"""Steps in one capture. More would save little, and take longer to compile."""
CHUNK_BYTES = 1 << 25
"""An eager chunk's observations are held twice while they are stacked, so they are kept to this."""

AnyActor = Callable[..., tuple[Any, ...]]


class Position(NamedTuple):
    """What the actor is called with next, each [B, ...]."""

    observation: Tensor
    first: Tensor
    state: Tensor | None


class Rollout:
    """Plays an actor in an environment, a chunk of steps at a time."""

    def __init__(
        self,
        env: Environment,
        check: ActionCheck,
        clock: Stopwatch,
        backend: Backend,
        *,
        tensor_program: bool,
    ) -> None:
        self._env, self._check, self._clock = env, check, clock
        self._tensor_program = tensor_program
        self._backend = backend if tensor_program else "eager"
        self.forget_captures()

    def forget_captures(self) -> None:
        self._runner = StepRunner(self._play, self._backend, [self._env])

    def run(
        self, actor: AnyActor, steps: int, position: Position, *, pure: bool, capture: bool
    ) -> tuple[Block, Position]:
        """The block has the observations, actions and extras beside what the meter counts."""
        captured = pure and capture and self._backend != "eager"
        size = CAPTURED_STEPS if captured else max(1, CHUNK_BYTES // position.observation.nbytes)
        size = min(size, steps)
        whole: Block = {}
        for start in range(0, steps, size):
            count = min(size, steps - start)
            play = self._runner if captured and count == size else self._runner.eagerly
            block, position = play(actor, count, position, pure)
            if count == steps:
                return block, position
            whole = whole or {k: v.new_empty(steps, *v.shape[1:]) for k, v in block.items()}
            for name, values in block.items():
                whole[name][start : start + count] = values
        return whole, position

    def _play(
        self, actor: AnyActor, steps: int, position: Position, pure: bool
    ) -> tuple[Block, Position]:
        """With a pure actor, one half of a double-buffered batch is emulated as the other acts."""
        env = self._env
        parts = env.parts if pure and isinstance(env, DoubleBuffered) else [env]
        # A capture has no laps inside it, so such a trial's acting counts as environment.
        lap = self._clock.lap if self._backend == "eager" else lambda phase: None
        lanes = [_Lane(part, actor, position, self._check, lap, pure=pure) for part in parts]
        # Cheaper than no_grad, but its tensors are no use to an actor that keeps them to learn.
        quick = pure and self._tensor_program and not tracing()
        with torch.inference_mode() if quick else nullcontext():
            for lane in lanes:
                lane.begin()
            for t in range(1, steps + 1):
                for lane in lanes:
                    lane.end()
                    if t < steps:
                        lane.begin()
        fields = zip(*((lane.observation, lane.first, lane.state) for lane in lanes), strict=True)
        reached = Position._make(None if field[0] is None else torch.cat(field) for field in fields)
        return join([stack(lane.steps) for lane in lanes], dim=1), reached


class _Lane:
    """Copies that are stepped together."""

    _wait: Callable[[], Step]

    def __init__(
        self,
        env: Environment,
        actor: AnyActor,
        position: Position,
        check: ActionCheck,
        lap: Callable[[Any], None],
        *,
        pure: bool,
    ) -> None:
        self._pure = pure
        copies = slice(env.setup.first_copy, env.setup.first_copy + env.setup.copies)
        self.observation, self.first = position.observation[copies], position.first[copies]
        self.state = None if position.state is None else position.state[copies]
        self.steps: list[Block] = []
        self._part = None if env.setup.copies == len(position.first) else copies
        self._env, self._actor, self._check, self._lap = env, actor, check, lap

    def begin(self) -> None:
        record = {"observation": self.observation}
        # An actor that is not pure may change its observation in place.
        inputs = self.observation if self._pure else self.observation.clone(), self.first
        if self.state is None:
            action, extras = self._actor(*inputs)
        else:
            action, extras, self.state = self._actor(*inputs, self.state)
        record["action"] = action = self._check(action, self._part)
        for name, value in (extras or {}).items():
            record[EXTRA + name] = value
        self.steps.append(record)
        self._lap("acting")
        self._wait = self._env.step_later(action)
        self._lap("environment")

    def end(self) -> None:
        step = self._wait()
        self.observation, self.first = step.observation, step.terminated | step.truncated
        self.steps[-1] |= entries(step)
        self.steps[-1]["final_observation"] = step.final_observation
        self._lap("environment")
