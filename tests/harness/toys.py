"""A user's own environment and agent, small enough that a trial takes milliseconds."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Literal

import numpy as np
import torch

from farroom.api import Agent, AgentConfig, Blueprint, Config, Environment, Facts, Spaces, Step


class CorridorConfig(Config):
    length: int = 4
    max_steps: int = 12
    restorable: bool = True
    has_expert: bool = True


class Corridor(Environment):
    """Action 1 goes right and 0 left. The far end pays 100, and each place is a room."""

    Config = CorridorConfig
    saved = ("place", "age")

    @classmethod
    def blueprint(cls, config):
        if config.length < 1:
            raise ValueError("length must be positive")
        return Blueprint(
            Spaces((2,), torch.float32, 2),
            version=1,
            horizon=config.max_steps,
            tensor_program=True,
            rooms=config.length + 1,
            has_success=True,
            has_expert=config.has_expert,
            restorable=config.restorable,
        )

    def reset(self):
        self.place = torch.zeros(self.setup.copies, dtype=torch.int64)
        self.age = torch.zeros_like(self.place)
        return self._seen(self.place)

    def _seen(self, place):
        return torch.stack([place, torch.ones_like(place)], 1).float()

    def step(self, action):
        place, age = (self.place + 2 * action - 1).clamp(min=0), self.age + 1
        won = place == self.config.length
        late = (age == self.config.max_steps) & ~won
        self.place, self.age = place * ~(won | late), age * ~(won | late)
        facts = Facts(success=won, room=place)
        return Step(self._seen(self.place), self._seen(place), 100.0 * won, won, late, facts)

    def expert(self):
        return torch.ones_like(self.place)

    def render(self, copy=0):
        picture = np.zeros((2, self.config.length + 1, 3), np.uint8)
        picture[:, int(self.place[copy])] = 255
        return picture


class DrifterConfig(AgentConfig):
    copies: int = 4
    lean: float = 0.5
    layers: tuple[int, ...] = (8,)
    gigabytes: int = 0
    fault: Literal["none", "raise", "hang", "nan", "quiet-nan", "killed", "exit"] = "none"


class Drifter(Agent):
    """Its policy takes a random walk, drawn from torch's, NumPy's and Python's generators.

    With HOLD set to a folder, it stands still after three iterations, starts a child process and
    writes both process ids there. A test can then signal it at a known point of its training.
    """

    Config = DrifterConfig
    saved = ("lean", "iterations")

    def __init__(self, config, context):
        super().__init__(config, context)
        self.lean = torch.tensor(config.lean)
        self.iterations = 0
        self._child = None

    @classmethod
    def memory_bytes(cls, config, spaces, budget):
        return config.gigabytes * 10**9

    def iterate(self, env):
        if self.iterations == 3 and "HOLD" in os.environ:
            return self._hold(Path(os.environ["HOLD"]))
        if self.iterations == 2:
            self._misbehave()
        env.collect(lambda seen, first: (self.policy()(seen, first), None), 8)
        self.lean += 0.01 * (torch.rand(()) + np.random.rand() + random.random() - 1.5)
        self.iterations += 1
        return {"loss": float("nan") if self.config.fault == "nan" else 1.0}

    def policy(self):
        return lambda seen, first: (torch.rand(len(seen)) < self.lean).long()

    def intrinsic_reward(self, batch):
        return batch.final_observation[..., 0] * self.lean

    def _hold(self, folder):
        if self._child is None:
            self._child = subprocess.Popen(["sleep", "600"])
            (folder / f"held-{os.getpid()}-{self._child.pid}").touch()
        time.sleep(0.01)
        return {"loss": 1.0}

    def _misbehave(self):
        match self.config.fault:
            case "raise":
                print("about to divide")
                raise ZeroDivisionError("no luck")
            case "hang":
                time.sleep(600)
            case "quiet-nan":
                self.lean *= float("nan")
            case "killed":
                os.kill(os.getpid(), signal.SIGKILL)
            case "exit":
                sys.exit(0)


class Pupil(Drifter):
    """Leans the way its demonstrations and the expert's answers do, in one iteration."""

    needs = frozenset({"demonstrations", "expert_queries"})

    @property
    def finished(self):
        return self.iterations > 0

    def iterate(self, env):
        shown = self.context.demonstrations.action.float().mean()
        asked = env.expert().float().mean()
        self.lean.copy_(shown)
        self.iterations += 1
        return {"shown": shown, "asked": asked}


class Viewer(Pupil):
    needs = frozenset({"demonstrations"})

    def iterate(self, env):
        self.lean.copy_(self.context.demonstrations.action.float().mean())
        self.iterations += 1
        return {"shown": self.lean}
