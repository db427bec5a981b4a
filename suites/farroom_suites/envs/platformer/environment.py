"""The platformer as a batched tensor program: each step is a few lookups in prepared tables."""

from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from farroom.api import Atlas, Blueprint, Config, Environment, Facts, Grant, Setup, Spaces, Step
from farroom_suites.envs.dice import SIDES, Dice
from farroom_suites.envs.platformer import renderer
from farroom_suites.envs.platformer.courses import PROOF_STEPS_PER_SCREEN, course
from farroom_suites.envs.platformer.generator import DIFFICULTIES
from farroom_suites.envs.platformer.levels import PERIOD
from farroom_suites.envs.platformer.observations import (
    PIXEL_SHAPE,
    VECTOR_SHAPE,
    pixel_sight,
    vector_sight,
)
from farroom_suites.envs.platformer.physics import Action
from farroom_suites.envs.platformer.tables import CELLS_PER_ROOM, Tables
from farroom_suites.envs.states import put, true_state

VERSION = 1
STEPS_PER_SCREEN = 48
MOST_SCREENS = 1024
"""Over all levels in play, whose tables are held in memory."""


class PlatformerConfig(Config):
    level_seed: int = Field(0, ge=0, description="The first level; trials' seeds play no part.")
    difficulty: int = Field(3, ge=1, le=max(DIFFICULTIES), description="Which obstacles occur.")
    length: int | None = Field(None, ge=2, le=16, description="Screens; by default by difficulty.")
    levels: int = Field(1, ge=1, le=128, description="Consecutive levels, drawn per episode.")
    unseen_levels: int = Field(0, ge=0, le=128, description="Evaluate on this many other levels.")
    sticky: float = Field(0.0, ge=0, lt=1, description="Chance that the last action is repeated.")
    observation: Literal["vector", "pixels"] = "vector"
    max_steps: int | None = Field(
        None, ge=1, le=100_000, description=f"Time limit; by default {STEPS_PER_SCREEN} a screen."
    )

    @property
    def screens(self) -> int:
        return self.length or DIFFICULTIES[self.difficulty].screens

    @property
    def horizon(self) -> int:
        return self.max_steps or STEPS_PER_SCREEN * self.screens


class Platformer(Environment):
    """Run and jump to the flag, which gives the only reward. Pits and enemies end the episode."""

    Config = PlatformerConfig
    config: PlatformerConfig
    saved = ("body", "steps", "episode", "last_action")

    def __init__(self, config: PlatformerConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.blueprint(config)
        unseen = setup.evaluation and config.unseen_levels > 0
        self.courses = [
            course(config.level_seed + index, config.difficulty, config.screens, unseen=unseen)
            for index in range(config.unseen_levels if unseen else config.levels)
        ]
        self._levels = len(self.courses)
        if "curriculum" in setup.grants:
            self.courses += [
                course(config.level_seed + index, difficulty, min(easy.screens, config.screens))
                for difficulty, easy in DIFFICULTIES.items()
                if difficulty < config.difficulty
                for index in range(config.levels)
            ]
        see = pixel_sight if config.observation == "pixels" else vector_sight
        first_room = config.levels * (config.screens + 1) if unseen else 0
        self._tables = tables = Tables(self.courses, see, first_room, setup.device, self._levels)
        self._starts = tables.start[: self._levels]
        self._openings = tables.observe(self._starts, torch.zeros_like(self._starts))
        self._level_dice = Dice(setup, "level")
        self._sticky_dice = Dice(setup, "sticky")

        # Torch wraps a Python number in a new tensor at each use, which costs as much as the op.
        self._one, self._period, self._horizon, self._sticky = torch.tensor(
            [1, PERIOD, config.horizon, int(config.sticky * SIDES)], device=setup.device
        )
        self.body = torch.zeros(setup.copies, dtype=torch.int32, device=setup.device)
        self.steps = torch.zeros(setup.copies, dtype=torch.int64, device=setup.device)
        self.episode = torch.zeros_like(self.steps)
        self.last_action = torch.zeros_like(self.steps)

    @classmethod
    def blueprint(cls, config: PlatformerConfig) -> Blueprint:
        shortest = PROOF_STEPS_PER_SCREEN * config.screens
        if config.horizon < shortest:
            raise ValueError(
                f"max_steps is {config.horizon}, but levels of {config.screens} screens are only "
                f"proved solvable in {shortest} steps: use at least that, or a smaller length"
            )
        levels = config.levels + config.unseen_levels
        if levels * config.screens > MOST_SCREENS:
            raise ValueError(
                f"levels and unseen_levels come to {levels * config.screens} screens, and at most "
                f"{MOST_SCREENS} fit: use fewer levels or a smaller length"
            )
        pixels = config.observation == "pixels"
        shape, dtype = (PIXEL_SHAPE, torch.uint8) if pixels else (VECTOR_SHAPE, torch.float32)
        rooms = levels * (config.screens + 1)
        offers: set[Grant] = {"state_resets", "true_state"}
        if (
            config.difficulty > 1
            and config.difficulty * config.levels * config.screens <= MOST_SCREENS
        ):
            offers.add("curriculum")
        return Blueprint(
            Spaces(shape, dtype, len(Action)),
            VERSION,
            config.horizon,
            tensor_program=True,
            rooms=rooms,
            cells=rooms * CELLS_PER_ROOM,
            has_success=True,
            has_expert=True,
            score_range=(0.0, 1.0),
            score_bounds=(0.0, 1.0),
            offers=frozenset(offers),
            repeatable=config.levels == 1,
        )

    def reset(self) -> Tensor:
        self.steps.zero_()
        self.episode.zero_()
        self.last_action.fill_(Action.DUCK)
        self.body.copy_(self._opening()[0])
        return self._tables.observe(self.body, self.steps)

    def step(self, action: Tensor) -> Step:
        tables = self._tables
        if self.config.sticky:
            repeats = self._sticky_dice.roll(self.episode, self.steps) < self._sticky
            action = torch.where(repeats, self.last_action, action)
        # A flat index would be quicker, but would take an unknown action for another body's.
        arrival = tables.arrival.index_select(0, self.body).gather(1, action.unsqueeze(1))
        phase = self.steps.add_(self._one) % self._period
        meeting = torch.add(phase, arrival.squeeze(1), alpha=PERIOD)
        body = tables.settled.index_select(0, meeting)

        won = tables.won.index_select(0, body)
        terminated = tables.died.index_select(0, meeting).logical_or_(won)
        done = (self.steps >= self._horizon).logical_or_(terminated)
        final_observation = tables.observe(body, phase)
        room, cell = tables.room.index_select(0, body), tables.cell.index_select(0, body)
        granted = "true_state" in self.setup.grants
        facts = Facts(
            won, room, cell, hints={"true_state": true_state(room, cell)} if granted else {}
        )

        self.episode.add_(done)
        self.steps.masked_fill_(done, 0)
        if self.config.sticky:
            self.last_action.copy_(action).masked_fill_(done, Action.DUCK)
        start, opening = self._opening()
        torch.where(done, start, body, out=self.body)
        observation = _replace_rows(final_observation, done, opening)
        truncated = done ^ terminated
        return Step(observation, final_observation, won.float(), terminated, truncated, facts)

    def expert(self) -> Tensor:
        situation = torch.add(self.steps % self._period, self.body, alpha=PERIOD)
        return self._tables.plan.index_select(0, situation).long()

    def snapshot(self, copies: Tensor) -> Tensor:
        return torch.stack([self.body, self.steps, self.last_action], 1).index_select(0, copies)

    def restore(self, where: Tensor, snapshots: Tensor, *, anew: bool) -> tuple[Tensor, Facts]:
        put(where, snapshots, [self.body, self.steps, self.last_action])
        phase = self.steps % self._period
        if anew:  # The enemies keep their places.
            torch.where(where, phase, self.steps, out=self.steps)
        self.episode.add_(where)
        room, cell = (
            table.index_select(0, self.body) for table in (self._tables.room, self._tables.cell)
        )
        return self._tables.observe(self.body, phase), Facts(room=room, cell=cell)

    def curriculum(self) -> Tensor:
        body = self._tables.start.long().view(-1, self._levels).roll(-1, 0)
        return torch.stack([body, torch.zeros_like(body), torch.full_like(body, Action.DUCK)], 2)

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        index, body = self._tables.locate(int(self.body[copy]))
        level, graph, _ = self.courses[index]
        x, y, vx, *_ = (int(field[body]) for field in graph.bodies)
        phase = int(self.steps[copy]) % PERIOD
        return renderer.screen(level, x, y, vx, bool(graph.grounded[body]), phase)

    def atlas(self) -> Atlas | None:
        if self.config.levels + self.config.unseen_levels > 1:
            return None
        return renderer.atlas(self.courses[0].level)

    def _opening(self) -> tuple[Tensor, Tensor]:
        """The first body and observation of each copy's episode; one row if all share a level."""
        if self._levels == 1:
            return self._starts, self._openings
        level = self._level_dice.roll(self.episode) % self._levels
        return self._starts.index_select(0, level), self._openings.index_select(0, level)


def _replace_rows(rows: Tensor, replace: Tensor, others: Tensor) -> Tensor:
    """`torch.where` over rows, on 8 bytes at a time: on a CPU it handles each element singly."""
    new, old = others.flatten(1).view(torch.int64), rows.flatten(1).view(torch.int64)
    return torch.where(replace.unsqueeze(1), new, old).view(rows.dtype).view(rows.shape)
