"""Copies of a Gymnasium environment, stepped in turn in this process or in a fork of it."""

import multiprocessing
import random
import signal
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from farroom.api import Setup, stream_seed
from farroom_suites.envs.gym_normalisers import GymEnv, Normalisers, statistics_of
from farroom_suites.envs.gym_spaces import Actions, Observations, scalar

CLOSING_SECONDS = 5


class Outcome(NamedTuple):
    """One copy's step."""

    observation: NDArray[Any]
    final_observation: NDArray[Any]
    reward: float
    terminated: bool
    truncated: bool
    success: bool
    success_reported: bool
    raw_reward: float | None


class Copies:
    """Every method returns a list, with an item for each copy."""

    def __init__(
        self,
        make: Callable[[], GymEnv],
        conversions: tuple[Observations, Actions],
        numbers: range,
        setup: Setup,
        *,
        success_at_any_step: bool,
    ) -> None:
        self._observation, self._action = (each.convert for each in conversions)
        self._numbers, self._setup, self._any_step = numbers, setup, success_at_any_step
        self.envs = [make() for _ in numbers]
        self._normalisers = [Normalisers(env) for env in self.envs]
        if setup.statistics:
            for normalisers in self._normalisers:
                normalisers.freeze(setup.statistics)

    def reset(self, resumed_at: int) -> list[NDArray[Any]]:
        firsts = []
        for number, env in zip(self._numbers, self.envs, strict=True):
            seed = self._setup.recorded_seed
            if seed is None:  # Many simulators take no more than 31 bits.
                seed = stream_seed(self._setup.seed, f"gym/{number}/{resumed_at}") >> 32
            firsts.append(self._observation(env.reset(seed=seed)[0]))
        return firsts

    def step(self, actions: NDArray[Any]) -> list[Outcome]:
        return list(map(self._step, self.envs, self._normalisers, actions))

    def _step(self, env: GymEnv, normalisers: Normalisers, action: NDArray[Any]) -> Outcome:
        if tap := normalisers.tap:
            tap.total = 0.0
        seen, reward, terminated, truncated, info = env.step(self._action(action))
        raw_reward = tap.total if tap else None
        terminated = bool(scalar(terminated, "terminated"))
        done = terminated or bool(scalar(truncated, "truncated"))
        final, success = self._observation(seen), info.get("is_success")
        counts = success is not None and (done or self._any_step)
        succeeded = counts and bool(scalar(success, "is_success"))
        reward = float(scalar(reward, "reward"))
        observation = self._observation(env.reset()[0]) if done else final
        flags = terminated, done and not terminated, succeeded, success is not None
        return Outcome(observation, final, reward, *flags, raw_reward)

    def statistics(self) -> list[dict[str, NDArray[Any]]]:
        return [{k: v.numpy() for k, v in statistics_of([n]).items()} for n in self._normalisers]

    def save(self) -> list[list[list[NDArray[Any]]]]:
        return [normalisers.save() for normalisers in self._normalisers]

    def load(self, states: Sequence[list[list[NDArray[Any]]]]) -> list[None]:
        return list(map(Normalisers.load, self._normalisers, states))

    def close(self) -> list[Any]:
        while self.envs:
            self.envs.pop().close()
        return []


class ForkedCopies:
    """`Copies` in a child process: `send` starts a method, and `receive` waits for it."""

    def __init__(self, build: Callable[[], Copies], seed: int) -> None:
        self._connection, far_end = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(
            target=self._serve, args=(build, seed, far_end)
        )
        with far_end:
            self._process.start()

    def _serve(self, build: Callable[[], Copies], seed: int, connection: Connection) -> None:
        self._connection.close()
        for number in (signal.SIGINT, signal.SIGTERM):  # The trial still has to checkpoint.
            signal.signal(number, signal.SIG_IGN)
        torch.set_num_threads(1)
        # An environment that draws from the global generators would repeat its siblings' draws.
        random.seed(seed)
        np.random.seed(seed >> 32)
        torch.default_generator.manual_seed(seed)
        try:
            copies = build()
            while True:
                method, arguments = connection.recv()
                connection.send(getattr(copies, method)(*arguments))
        except (EOFError, ConnectionError):
            return
        except Exception as error:
            connection.send(f"{type(error).__name__}: {error}\n{traceback.format_exc()}")

    def send(self, method: str, *arguments: Any) -> None:
        with suppress(ConnectionError):  # `receive` says why.
            self._connection.send((method, arguments))

    def receive(self) -> list[Any]:
        try:
            answer: list[Any] | str = self._connection.recv()
        except (EOFError, ConnectionError):
            answer = "a process of Gymnasium environments died"
        if isinstance(answer, str):
            raise RuntimeError(answer)
        return answer

    def close(self) -> None:
        self.send("close")
        with suppress(OSError):
            self._connection.poll(CLOSING_SECONDS)
        self._process.kill()
        self._process.join()
        self._connection.close()
