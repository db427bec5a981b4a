"""Motion worked out by hand. A tile is 2 units, and the ground's top is at y = 4."""

import numpy as np
import pytest

from farroom_suites.envs.platformer.generator import draft
from farroom_suites.envs.platformer.graph import tabulate
from farroom_suites.envs.platformer.levels import PERIOD, ROWS, Enemy, Level, Warp
from farroom_suites.envs.platformer.observations import no_enemy_in_view
from farroom_suites.envs.platformer.physics import Action, Bodies, Physics
from farroom_suites.envs.platformer.planner import plan, steps_to_flag

DUCK, LEFT, RIGHT, JUMP, JUMP_LEFT, JUMP_RIGHT = Action


def meadow(floors=(), bricks=(), **parts):
    """One flat screen over columns 16 to 31, with the flag at column 30."""
    floor, brick, nothing = np.full(80, ROWS), np.zeros(80, int), np.zeros(80, int)
    floor[16:32] = floor[49:63] = 2
    for column, height in dict(floors).items():
        floor[column] = height
    for column, row in dict(bricks).items():
        brick[column] = row
    return Level(1, floor, nothing, brick, nothing, nothing, **parts)


def body(x, y=4, vx=0, vy=0):
    return Bodies(*np.array([[x], [y], [vx], [vy], [0]]))


def path(level, start, actions):
    physics, places = Physics(level), []
    for action in actions:
        start = physics.move(start, np.array([action]))
        places.append((start.x.item(), start.y.item()))
    return places


def heights(*arguments):
    return [y for _, y in path(*arguments)]


def test_running_speeds_up_to_a_tile_a_step_and_ducking_brakes():
    places = path(meadow(), body(34), [RIGHT] * 3 + [DUCK] * 2 + [LEFT] * 2)
    assert [x for x, _ in places] == [35, 37, 39, 40, 40, 39, 37]


@pytest.mark.parametrize(
    ("held", "expected"),
    [
        (1, [7, 7, 6, 4, 4, 4, 4]),
        (2, [7, 9, 9, 8, 6, 4, 4]),
        (3, [7, 9, 10, 10, 9, 7, 4]),
    ],
)
def test_a_jump_rises_for_as_long_as_it_is_held(held, expected):
    assert heights(meadow(), body(34), [JUMP] * held + [DUCK] * (7 - held)) == expected


def test_the_next_jump_needs_the_button_let_go():
    assert heights(meadow(), body(34), [JUMP] * 9 + [DUCK, JUMP])[6:] == [4, 4, 4, 4, 7]


def test_momentum_lasts_in_the_air_and_can_be_steered():
    places = path(meadow(), body(34, vx=2), [JUMP_RIGHT, JUMP, JUMP_LEFT, LEFT, LEFT])
    assert [x for x, _ in places] == [36, 38, 39, 39, 38]


def test_a_wall_stops_a_runner_flush_against_it():
    assert path(meadow({20: 4}), body(35, vx=2), [RIGHT] * 3) == [(37, 4), (38, 4), (38, 4)]


@pytest.mark.parametrize(("height", "end"), [(3, (41, 10)), (4, (38, 10))])
def test_a_full_jump_mounts_three_tiles_but_not_four(height, end):
    level = meadow({20: 2 + height, 21: 2 + height})
    assert path(level, body(38), [JUMP_RIGHT] * 4)[-1] == end


def test_a_brick_overhead_ends_the_rise():
    assert heights(meadow(bricks={17: 4}), body(34), [JUMP] * 3) == [6, 5, 4]


def test_walking_into_a_pit_falls_ever_faster_and_kills_at_the_bottom():
    level = meadow({20: 0, 21: 0, 22: 0})
    assert path(level, body(39), [RIGHT] + [DUCK] * 3) == [(40, 4), (41, 3), (42, 1), (43, 0)]
    fell = np.array([True])
    assert [Physics(level).meet(body(43, y), fell, 0)[1].item() for y in (1, 0)] == [False, True]


def test_enemies_patrol_three_tiles_and_come_back():
    beetle, wasp = Enemy(40, 4), Enemy(40, 5, flies=True, head_start=5)
    assert [beetle.position(phase)[0] for phase in (0, 1, 6, 7, 11, 12)] == [40, 41, 46, 45, 41, 40]
    assert [wasp.position(phase) for phase in range(3)] == [(40, 10), (40, 11), (40, 10)]


@pytest.mark.parametrize(
    ("flies", "x", "y", "fell", "dies", "y_and_vy"),
    [
        (False, 40, 4, False, False, (4, 0)),
        (False, 41, 4, False, True, (4, 0)),
        (False, 43, 5, False, True, (5, 0)),
        (False, 44, 4, False, False, (4, 0)),
        (False, 42, 6, True, False, (6, 0)),
        (False, 43, 5, True, False, (6, 3)),
        (True, 40, 7, True, True, (7, 0)),
        (True, 40, 8, True, False, (8, 0)),
    ],
)
def test_touching_an_enemy_kills_unless_landing_on_a_beetle(flies, x, y, fell, dies, y_and_vy):
    physics = Physics(meadow(enemies=(Enemy(40, 4, flies),)))
    after, died = physics.meet(body(x, y), np.array([fell]), phase=2)
    assert (died.item(), (after.y.item(), after.vy.item())) == (dies, y_and_vy)


@pytest.mark.parametrize(
    ("x", "action", "end"), [(41, DUCK, (100, 10)), (39, DUCK, (39, 8)), (41, RIGHT, (42, 8))]
)
def test_only_ducking_squarely_on_the_open_pipe_enters_it(x, action, end):
    level = meadow({20: 4, 21: 4}, warps=(Warp(20, 100, 10),))
    assert path(level, body(x, 8), [action]) == [end]


def test_the_flag_counts_at_any_height_but_not_from_the_secret_room():
    physics = Physics(meadow())
    places = [body(59), body(60), body(60, 20), body(100)]
    assert [physics.at_flag(place).item() for place in places] == [False, True, True, False]


def planned(level):
    graph = tabulate(level)
    return graph, plan(graph, no_enemy_in_view(level, graph))


def test_the_planner_crosses_flat_ground_at_full_speed():
    graph, actions = planned(meadow())
    # From x = 34 to 60: one unit, then two a step.
    assert steps_to_flag(graph, actions, limit=14) == 14
    assert steps_to_flag(graph, actions, limit=13) is None


@pytest.mark.parametrize("floors", [{22: 6}, dict.fromkeys(range(19, 29), 0)])
def test_an_impassable_level_fails_the_proof(floors):
    assert steps_to_flag(*planned(meadow(floors)), limit=500) is None


def test_the_tables_agree_with_the_rules_for_every_body_action_and_phase():
    level = draft("tables", difficulty=6, screens=4)
    assert {enemy.flies for enemy in level.enemies} == {False, True}
    graph, physics = tabulate(level), Physics(level)
    for action in Action:
        moved = physics.move(graph.bodies, np.full(len(graph.won), action))
        arrival = graph.arrival[:, action]
        for phase in range(PERIOD):
            after, died = physics.meet(moved, moved.y < graph.bodies.y, phase)
            assert np.array_equal(graph.bodies.take(graph.settled[arrival, phase]), after)
            assert np.array_equal(graph.died[arrival, phase], died)
