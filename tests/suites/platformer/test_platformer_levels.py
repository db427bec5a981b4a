from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farroom_suites.envs.platformer import courses
from farroom_suites.envs.platformer.courses import PROOF_STEPS_PER_SCREEN, course
from farroom_suites.envs.platformer.generator import DIFFICULTIES, draft
from farroom_suites.envs.platformer.levels import PERIOD
from farroom_suites.envs.platformer.observations import pixel_tables, vector_tables
from farroom_suites.envs.platformer.physics import Action
from farroom_suites.envs.platformer.planner import steps_to_flag


def chance_of_random_play(graph, steps):
    """The exact chance that uniformly random actions reach the flag within so many steps."""
    chance = np.zeros(len(graph.won))
    for step in range(steps, 0, -1):
        body = graph.settled[:, step % PERIOD]
        onward = np.where(graph.won[body], 1, chance[body]) * ~graph.died[:, step % PERIOD]
        chance = onward[graph.arrival].mean(axis=1)
    return chance[graph.start]


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**40), st.sampled_from(list(DIFFICULTIES)), st.integers(2, 5))
def test_the_plan_finishes_any_level_in_time_and_no_held_action_does(seed, difficulty, screens):
    _, graph, plan = course(seed, difficulty, screens)
    assert steps_to_flag(graph, plan, PROOF_STEPS_PER_SCREEN * screens) is not None
    for action in Action:
        assert steps_to_flag(graph, np.full_like(plan, action), 48 * screens) is None


def test_unsolvable_and_trivial_drafts_are_replaced(monkeypatch):
    walled, flat, sound = (draft(name, 1, 2) for name in "abc")
    walled.floor[20] = 9
    flat.floor[16:48] = 2
    drafts = [walled, replace(flat, enemies=()), sound]
    offered = iter(drafts)
    monkeypatch.setattr(courses, "draft", lambda *_: next(offered))
    assert course.__wrapped__(0, 1, 2).level is sound


def test_the_plan_reaches_the_flag_from_every_state_that_is_not_doomed():
    _, graph, plan = course(0, 6, 3)
    following = (np.arange(PERIOD) + 1) % PERIOD

    def winning(arrival):
        """[bodies, PERIOD]: the states from which some choice in [bodies, n, PERIOD] wins."""
        body, alive = graph.settled[arrival, following], ~graph.died[arrival, following]
        wins = np.zeros(plan.shape, bool)
        while True:
            before = wins.sum()
            for phase in reversed(range(PERIOD)):
                good = graph.won | wins[:, following[phase]]
                wins[:, phase] = (good[body[..., phase]] & alive[..., phase]).any(axis=1)
            if wins.sum() == before:
                return wins

    possible = winning(graph.arrival[:, :, None])
    assert 0.5 < possible.mean() < 1
    assert np.array_equal(winning(np.take_along_axis(graph.arrival, plan, 1)[:, None]), possible)


@pytest.mark.parametrize("tabulate", [vector_tables, pixel_tables])
@pytest.mark.parametrize(("seed", "difficulty"), [(0, 3), (1006, 4), (7, 8)])
def test_states_that_look_alike_have_the_same_action(tabulate, seed, difficulty):
    level, graph, plan = course(seed, difficulty, 3)
    seen = tabulate(level, graph)

    def numbered(rows):
        numbers = {}
        return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])

    terrain, player = numbered(seen.terrain)[seen.place], numbered(seen.player)[seen.pose]
    enemies = numbered(seen.enemies).reshape(-1, PERIOD)[seen.place]
    looks = (terrain << 40 | player << 20)[:, None] | enemies
    assert len(np.unique(looks)) < 0.9 * plan.size
    assert len(np.unique(looks * len(Action) + plan)) == len(np.unique(looks))


@pytest.mark.parametrize(("difficulty", "low", "high"), [(1, 1e-3, 5e-2), (3, 1e-8, 2e-6)])
def test_random_play_finds_the_flag_as_rarely_as_the_difficulty_intends(difficulty, low, high):
    screens = DIFFICULTIES[difficulty].screens
    assert low < chance_of_random_play(course(0, difficulty, screens).graph, 48 * screens) < high
