"""The platformer as a batched tensor program: each step is a few lookups in prepared tables."""

from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from farroom.api import Atlas, Blueprint, Config, Facts, Grant, Setup, Spaces
from farroom_suites.envs.counter_rng import CounterRNG
from farroom_suites.envs.platformer import renderer
from farroom_suites.envs.platformer.courses import PROOF_STEPS_PER_SCREEN, course
from farroom_suites.envs.platformer.generator import DIFFICULTIES
from farroom_suites.envs.platformer.levels import PERIOD
from farroom_suites.envs.platformer.observations import (
    PIXEL_SHAPE,
    VECTOR_SHAPE,
    pixel_tables,
    vector_tables,
)
from farroom_suites.envs.platformer.physics import Action
from farroom_suites.envs.platformer.tables import CELLS_PER_ROOM, Tables
from farroom_suites.envs.tensor_environment import (
    Sticky,
    TensorEnvironment,
    Time,
    Transition,
    replace_rows,
)

VERSION = 2
STEPS_PER_SCREEN = 48
MOST_SCREENS = 1024
"""The limit on screens summed over a task's levels, whose tables are all held in memory."""


class PlatformerConfig(Config):
    level_seed: int = Field(
        0, ge=0, description="Seed of the first level. A trial's seed does not change the levels."
    )
    difficulty: int = Field(
        3, ge=1, le=max(DIFFICULTIES), description="Difficulty, which decides the obstacles."
    )
    length: int | None = Field(
        None, ge=2, le=16, description="Screens in a level; by default set by the difficulty."
    )
    levels: int = Field(
        1, ge=1, le=128, description="Number of training levels. Each episode draws one."
    )
    unseen_levels: int = Field(
        0, ge=0, le=128, description="Number of held-out levels to evaluate on; 0 uses training's."
    )
    sticky: float = Field(0.0, ge=0, lt=1, description="Probability of repeating the last action.")
    observation: Literal["vector", "pixels"] = "vector"
    max_steps: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description=f"Episode time limit; by default {STEPS_PER_SCREEN} steps for each screen.",
    )

    @property
    def screens(self) -> int:
        return self.length or DIFFICULTIES[self.difficulty].screens

    @property
    def horizon(self) -> int:
        return self.max_steps or STEPS_PER_SCREEN * self.screens


class State(NamedTuple):
    body: Tensor
    """The index in `Tables` of the player's level, position and velocity."""


class Platformer(TensorEnvironment[State]):
    """Run and jump to the flag, which gives the only reward. Pits and enemies end the episode."""

    Config = PlatformerConfig
    config: PlatformerConfig
    period = PERIOD

    def __init__(self, config: PlatformerConfig, setup: Setup) -> None:
        horizon = self.blueprint(config).horizon
        super().__init__(config, setup, horizon, Sticky(config.sticky, Action.DUCK))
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
        tabulate = pixel_tables if config.observation == "pixels" else vector_tables
        first_room = config.levels * (config.screens + 1) if unseen else 0
        self._tables = tables = Tables(
            self.courses, tabulate, first_room, setup.device, self._levels
        )
        self._starts = tables.start[: self._levels]
        self._first_views = tables.observe(tables.start, torch.zeros_like(tables.start))
        if self._levels == 1:  # Then one row serves every copy.
            self._first_views = self._first_views[:1]
        self._only_start = State(self._starts[:1].repeat(setup.copies))
        self._level_rng = CounterRNG(setup, "level")
        # By step number: a look-up is faster than a remainder, and int32 matches the tables.
        self._phases = torch.arange(horizon + 1, device=setup.device).int() % PERIOD

    @classmethod
    def layouts(cls, config: PlatformerConfig) -> dict[str, range]:
        first = config.level_seed
        return {"level_seed": range(first, first + max(config.levels, config.unseen_levels))}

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

    def initial_state(self, time: Time) -> State:
        if self._levels == 1:
            return self._only_start
        return State(
            self._starts.index_select(0, self._level_rng.roll(time.episode) % self._levels)
        )

    def transition(self, state: State, action: Tensor, time: Time) -> Transition[State]:
        tables = self._tables
        # A flat index would be quicker, but would take an unknown action for another body's.
        arrival = tables.arrival.index_select(0, state.body).gather(1, action.unsqueeze(1))
        phase = self._phases.index_select(0, time.step)
        meeting = torch.add(phase, arrival.squeeze(1), alpha=PERIOD)
        body = tables.settled.index_select(0, meeting)
        won = tables.won.index_select(0, body)
        terminated = tables.died.index_select(0, meeting).logical_or_(won)
        facts = Facts(won, tables.room.index_select(0, body), tables.cell.index_select(0, body))
        return State(body), won.float(), terminated, facts

    def observe(self, state: State, time: Time) -> Tensor:
        return self._tables.observe(state.body, self._phases.index_select(0, time.step))

    def observe_reset(self, state: State, time: Time, final: Tensor, done: Tensor) -> Tensor:
        first = self._first_views
        if self._levels > 1:
            first = first.index_select(0, self._tables.level.index_select(0, state.body))
        return replace_rows(final, done, first)

    def locate(self, state: State) -> Facts:
        room, cell = self._tables.room, self._tables.cell
        return Facts(room=room.index_select(0, state.body), cell=cell.index_select(0, state.body))

    def expert(self) -> Tensor:
        situation = torch.add(self.elapsed % PERIOD, self.state.body, alpha=PERIOD)
        return self._tables.plan.index_select(0, situation).long()

    def curriculum(self) -> Tensor:
        return self.start_snapshots(State(self._tables.start.view(-1, self._levels).roll(-1, 0)))

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        index, body = self._tables.locate(int(self.state.body[copy]))
        level, graph, _ = self.courses[index]
        x, y, vx, *_ = (int(field[body]) for field in graph.bodies)
        phase = int(self.elapsed[copy]) % PERIOD
        return renderer.screen(level, x, y, vx, bool(graph.grounded[body]), phase)

    def atlas(self) -> Atlas | None:
        if self.config.levels + self.config.unseen_levels > 1:
            return None
        return renderer.atlas(self.courses[0].level)
