"""A maze with a reward at a far goal and a TV on the way (after Burda et al., 2018)."""

import math
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from farroom.api import Atlas, Blueprint, Config, Environment, Facts, Grant, Setup, Spaces, Step
from farroom_suites.envs.dice import SIDES, Dice, scramble
from farroom_suites.envs.maze import renderer, views
from farroom_suites.envs.maze.layout import MOVES, REMOTE, Layout, make_layout
from farroom_suites.envs.states import put, true_state

TIME_ALLOWED = 3
"""The default time limit, in shortest paths."""


class MazeConfig(Config):
    layout_seed: int = Field(0, ge=0, description="Chooses the floor plan, colours and TV's place.")
    rows: int = Field(3, ge=3, le=8, description="Rooms from top to bottom.")
    columns: int = Field(4, ge=3, le=8, description="Rooms from left to right.")
    room_size: int = Field(5, ge=3, le=9, description="Tiles along a room's side.")
    tv: Literal["off", "channels", "static"] = Field("off", description="What the TV shows.")
    remote: bool = Field(False, description="The picture changes by the remote, not by itself.")
    channels: int = Field(4, ge=2, le=1000, description="Pictures in the loop of channels.")
    observation: Literal["vector", "pixels"] = "vector"
    sticky: float = Field(0.0, ge=0, lt=1, description="Chance that the last action is repeated.")
    max_steps: int | None = Field(None, ge=1, le=100_000, description="The time limit.")

    @property
    def layout(self) -> Layout:
        return make_layout(self.layout_seed, self.rows, self.columns, self.room_size)


class Maze(Environment):
    """Moving and seeing are table look-ups. The TV is seen from anywhere in its room."""

    Config = MazeConfig
    config: MazeConfig
    saved = ("_tile", "_elapsed", "_episode", "_presses", "_last_action")

    @classmethod
    def blueprint(cls, config: MazeConfig) -> Blueprint:
        layout = config.layout
        shortest = int(layout.distance[layout.start])
        horizon = config.max_steps or TIME_ALLOWED * shortest
        if horizon < shortest:
            raise ValueError(f"max_steps is {horizon}, but the goal is {shortest} steps away")
        if config.observation == "pixels":
            spaces = Spaces(views.PIXEL_SHAPE, torch.uint8, len(MOVES))
        else:
            spaces = Spaces(views.VECTOR_SHAPE, torch.float32, len(MOVES))
        return Blueprint(
            spaces,
            version=1,
            horizon=horizon,
            tensor_program=True,
            rooms=config.rows * config.columns,
            cells=layout.room.size,
            metrics=("tv_share",),
            has_success=True,
            has_expert=True,
            score_range=(0.0, 1.0),
            score_bounds=(0.0, 1.0),
            offers=frozenset({"goal_state", "shaping", "state_resets", "true_state"}),
            repeatable=config.tv != "static",
        )

    def __init__(self, config: MazeConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self._layout = layout = config.layout
        self._horizon = self.blueprint(config).horizon
        self._pixels = config.observation == "pixels"

        def table(values: NDArray[np.generic]) -> Tensor:
            return torch.tensor(values, device=setup.device)

        self._moves = table(layout.moves.ravel())
        self._best_action = table(layout.best_actions())
        self._room = table(layout.room.ravel())
        self._potential = -table(layout.distance).float()
        self._sees_tv = self._room == layout.tv_room
        self._views = table((views.pixel_views if self._pixels else views.vector_views)(layout))
        dots = math.prod(views.PIXEL_SCREEN) if self._pixels else views.VECTOR_SCREEN
        self._dots = (1 + torch.arange(dots, device=setup.device)) * SIDES
        self._static, self._slip = Dice(setup, "static"), Dice(setup, "sticky")

        self._tile, self._elapsed, self._episode, self._presses, self._last_action = (
            torch.zeros(setup.copies, dtype=torch.int64, device=setup.device) for _ in self.saved
        )

    def reset(self) -> Tensor:
        self._episode.zero_()
        self._tile.fill_(self._layout.start)
        self._elapsed.zero_()
        self._presses.zero_()
        self._last_action.fill_(REMOTE)
        return self._views.index_select(0, self._tile)

    def step(self, action: Tensor) -> Step:
        config, layout = self.config, self._layout
        self._elapsed += 1
        if config.sticky:
            slips = self._slip.roll(self._episode, self._elapsed) < int(config.sticky * SIDES)
            action = torch.where(slips, self._last_action, action)
        tile = self._moves.index_select(0, torch.add(self._tile, action, alpha=layout.room.size))
        room = self._room.index_select(0, tile)
        hints: dict[Grant, Tensor] = {}
        if "shaping" in self.setup.grants:
            hints["shaping"] = self._potential.take(torch.stack([self._tile, tile], 1))
        if "true_state" in self.setup.grants:
            hints["true_state"] = true_state(room, tile)
        terminated = tile == layout.goal
        truncated = (self._elapsed >= self._horizon) > terminated
        done = terminated | truncated

        sees_tv = self._sees_tv.index_select(0, tile)
        final = self._views.index_select(0, tile)
        self._tile.copy_(tile).masked_fill_(done, layout.start)
        observation = self._views.index_select(0, self._tile)
        if config.tv != "off":
            if config.remote:
                self._presses += sees_tv & (action == REMOTE)
            screen = self._screen() * sees_tv[:, None]
            self._show(screen, final)
            self._show(screen * ~done[:, None], observation)
            self._presses.masked_fill_(done, 0)
        if config.sticky:
            self._last_action.copy_(action).masked_fill_(done, REMOTE)
        self._elapsed.masked_fill_(done, 0)
        self._episode += done

        facts = Facts(terminated, room, tile, {"tv_share": sees_tv}, hints)
        return Step(observation, final, terminated.float(), terminated, truncated, facts)

    def _screen(self) -> Tensor:
        """[B, dots] of black (-1) and white (1)."""
        changes = self._presses if self.config.remote else self._elapsed
        if self.config.tv == "static":
            picture = self._static.roll(self._episode, changes)
        else:
            picture = changes % self.config.channels
        return (scramble(picture[:, None] + self._dots) & 2) - 1

    def _show(self, screen: Tensor, view: Tensor) -> None:
        if self._pixels:
            view[:, :, : views.PIXEL_SCREEN[0]] = _grey(screen).view(-1, 1, *views.PIXEL_SCREEN)
        else:
            view[:, : views.VECTOR_SCREEN] = screen

    def expert(self) -> Tensor:
        return self._best_action.index_select(0, self._tile)

    def snapshot(self, copies: Tensor) -> Tensor:
        return torch.stack(self._state(), 1).index_select(0, copies)

    def _state(self) -> list[Tensor]:
        return [self._tile, self._elapsed, self._presses, self._last_action]

    def restore(self, where: Tensor, snapshots: Tensor, *, anew: bool) -> tuple[Tensor, Facts]:
        put(where, snapshots, self._state())
        if anew:
            self._elapsed.masked_fill_(where, 0)
        self._episode += where
        observation = self._views.index_select(0, self._tile)
        if self.config.tv != "off":
            self._show(self._screen() * self._sees_tv.take(self._tile)[:, None], observation)
        return observation, Facts(room=self._room.take(self._tile), cell=self._tile.clone())

    def goal_state(self) -> Tensor:
        return torch.tensor([self._layout.goal, 0, 0, REMOTE], device=self.setup.device)

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        screen = None if self.config.tv == "off" else _grey(self._screen()[copy]).cpu().numpy()
        return renderer.draw(self._layout, int(self._tile[copy]), screen)

    def atlas(self) -> Atlas:
        return renderer.atlas(self._layout)


def _grey(screen: Tensor) -> Tensor:
    return (screen > 0).byte() * 255
