"""What the player sees, as three tables whose rows are joined into an observation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from farroom_suites.envs.platformer.graph import Graph
from farroom_suites.envs.platformer.levels import PATROL, PERIOD, TILE, Integers, Level, Mask
from farroom_suites.envs.platformer.physics import HEIGHT, JUMP_SPEED, RUN_SPEED

BEHIND, AHEAD = 2, 11
"""Columns in a vector, on either side of the player's own."""
ENEMY_SLOTS = 3
VECTOR_SHAPE = (6 * (BEHIND + 1 + AHEAD) + 6 * ENEMY_SLOTS + 6,)

WIDTH = 32
PLAYER_LEFT = 8
"""The player's column in a frame, whose pixels are units."""
PIXEL_SHAPE = (3, HEIGHT, WIDTH)

_JUMP_HEIGHT = JUMP_SPEED * (JUMP_SPEED + 1) // 2


class ObservationTables(NamedTuple):
    """A body sees terrain[place], enemies[place * PERIOD + phase] and player[pose]."""

    terrain: NDArray[Any]
    enemies: NDArray[Any]
    player: NDArray[Any]
    place: Integers
    pose: Integers


def vector_tables(level: Level, graph: Graph) -> ObservationTables:
    bodies = graph.bodies
    (x, y), place = _distinct(bodies.x, bodies.y)
    grounded = graph.grounded.astype(np.int64)
    (vx, vy, *flags), pose = _distinct(
        bodies.vx, bodies.vy, grounded, bodies.held, bodies.x % TILE, bodies.y % TILE
    )
    player = np.stack([vx / RUN_SPEED, vy / JUMP_SPEED, *flags], axis=1, dtype=np.float32)
    return ObservationTables(
        _terrain_vectors(level, x, y), _enemy_vectors(level, x, y), player, place, pose
    )


def pixel_tables(level: Level, graph: Graph) -> ObservationTables:
    bodies = graph.bodies
    (x,), place = _distinct(bodies.x)
    poses, pose = _distinct(bodies.y, bodies.vx, bodies.vy, bodies.held)
    terrain = _frames(_terrain_strip(level), x)
    enemies = np.stack([_frames(_enemy_strip(level, phase), x) for phase in range(PERIOD)], 1)
    return ObservationTables(
        terrain, enemies.reshape(-1, 1, HEIGHT, WIDTH), _players(*poses), place, pose
    )


def no_enemy_in_view(level: Level, graph: Graph) -> Mask:
    """[PERIOD, bodies]. A frame shows every enemy that a vector does."""
    x = np.arange(graph.bodies.x.max() + 1)
    seen = np.zeros((PERIOD, len(x)), np.bool_)
    for enemy in level.enemies:
        seen |= _in_view(np.array([enemy.position(p)[0] for p in range(PERIOD)])[:, None] - x)
    return ~seen.take(graph.bodies.x, axis=1)


def _in_view(across: Integers) -> Mask:
    return (across >= -BEHIND * TILE) & (across <= AHEAD * TILE)


def _distinct(*fields: Integers) -> tuple[list[Integers], Integers]:
    """The distinct combinations of these fields, and which of them each body has."""
    key = np.zeros_like(fields[0])
    for field in fields:
        key = key * (np.ptp(field) + 1) + field - field.min()
    _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
    return [field[first] for field in fields], inverse


def _terrain_vectors(level: Level, x: Integers, y: Integers) -> NDArray[np.float32]:
    columns = (x // TILE)[:, None] + np.arange(-BEHIND, AHEAD + 1)
    floor, brick = level.floor[columns], level.brick[columns]
    landmarks = np.zeros(len(level.floor))
    landmarks[level.flag] = 1
    for warp in level.warps:
        landmarks[warp.column : warp.column + 2] = -1
    features = [
        np.where(floor > 0, np.clip((floor * TILE - y[:, None]) / _JUMP_HEIGHT, -2, 2), 0),
        floor == 0,
        np.where(brick > 0, 1 + ((brick + 1) * TILE - y[:, None]) / HEIGHT, 0),
        landmarks[columns],
        np.where(level.hills > 0, (level.hills - 13) / 7, 0)[columns],
        level.trees[columns] / 6,
    ]
    return np.concatenate(features, axis=1, dtype=np.float32)


def _enemy_vectors(level: Level, x: Integers, y: Integers) -> NDArray[np.float32]:
    """Enemies in view fill the slots from left to right; patrols never cross."""
    slots = np.zeros((len(x), PERIOD, ENEMY_SLOTS, 6), np.float32)
    filled = np.zeros((len(x), PERIOD), np.int64)
    for enemy in sorted(level.enemies):
        path = np.array([enemy.position(phase) for phase in range(PERIOD)])
        across = path[:, 0] - x[:, None]
        in_view = _in_view(across) & (filled < ENEMY_SLOTS)
        place, phase = np.nonzero(in_view)
        progress = (phase + enemy.head_start) % PERIOD
        features = np.broadcast_arrays(
            not enemy.flies,
            enemy.flies,
            1 - across[place, phase] / (AHEAD * TILE / 2),
            (path[phase, 1] - y[place]) / _JUMP_HEIGHT,
            np.where(progress < PATROL, 1, -1),
            1 - progress % PATROL / PATROL,
        )
        slots[place, phase, filled[place, phase]] = np.stack(features, axis=1)
        filled += in_view
    return slots.reshape(len(x) * PERIOD, -1)


def _frames(strip: NDArray[np.uint8], x: Integers) -> NDArray[np.uint8]:
    """Cut a strip [units, HEIGHT] into upright frames [len(x), 1, HEIGHT, WIDTH]."""
    frames: NDArray[np.uint8] = sliding_window_view(strip, WIDTH, axis=0)[x - PLAYER_LEFT]
    return np.ascontiguousarray(frames[:, None, ::-1])


def _terrain_strip(level: Level) -> NDArray[np.uint8]:
    """Scenery is dim and what is solid is bright."""
    rows = np.arange(HEIGHT)
    floor = level.floor[:, None] * TILE
    strip = np.zeros((len(floor), HEIGHT), np.uint8)
    strip[rows < level.hills[:, None]] = 32
    strip[(rows >= floor) & (rows < floor + level.trees[:, None])] = 72
    strip[level.flag] = 128
    strip[level.solid().repeat(TILE, axis=1)] = 255
    for warp in level.warps:
        top = level.floor[warp.column] * TILE
        strip[warp.column : warp.column + 2, top - TILE : top] = 192
    return strip.repeat(TILE, axis=0)


def _enemy_strip(level: Level, phase: int) -> NDArray[np.uint8]:
    """Each enemy's whole patrol is faint, and where it was a step ago is brighter."""
    strip = np.zeros((len(level.floor) * TILE, HEIGHT), np.uint8)
    for enemy in level.enemies:
        for shade, phases in ((40, range(PERIOD)), (128, [phase - 1]), (255, [phase])):
            for x, y in map(enemy.position, phases):
                strip[x : x + TILE, y : y + TILE] = shade
    return strip


def _players(y: Integers, vx: Integers, vy: Integers, held: Integers) -> NDArray[np.uint8]:
    """The player is bright, and trails a dim copy of itself displaced by minus its velocity.

    The copy lies above a player who has landed and still holds the jump button.
    """
    rows, columns = np.arange(HEIGHT)[::-1, None], np.arange(WIDTH)
    frames = np.zeros((len(y), 1, HEIGHT, WIDTH), np.uint8)
    trail = (128, PLAYER_LEFT - vx, y - vy + held * 2 * TILE)
    for shade, left, bottom in (trail, (255, np.full_like(y, PLAYER_LEFT), y)):
        across, up = columns - left.reshape(-1, 1, 1, 1), rows - bottom.reshape(-1, 1, 1, 1)
        frames[(across >= 0) & (across < TILE) & (up >= 0) & (up < TILE)] = shade
    return frames
