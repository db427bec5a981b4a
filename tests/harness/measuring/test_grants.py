"""What the meter gives for each grant, what it refuses, and what it still counts."""

import pytest
import torch

from farroom.api import Agent, Setup
from farroom.measuring.episodes import NEVER
from farroom.measuring.meter import Meter
from farroom_suites.envs.atari.environment import Atari
from farroom_suites.envs.maze.environment import Maze, MazeConfig
from farroom_suites.envs.maze.layout import REMOTE
from farroom_suites.envs.platformer.environment import Platformer
from tests.trials import CPU, SMALL_MAZE, Clock, train

CONFIG = MazeConfig(**SMALL_MAZE)
LAYOUT = CONFIG.layout
BOTH = torch.tensor([True, True])


def metered(*grants, env=Maze, config=CONFIG, cores=1):
    setup = Setup(2, 0, CPU, cores=cores, grants=frozenset(grants))
    return Meter(env(config, setup), env.blueprint(config))


def holding(action):
    return lambda seen, first: (torch.full((len(seen),), action), None)


def at(tile):
    return torch.tensor([[tile, 0, 0, REMOTE]] * 2)


@pytest.mark.parametrize(
    ("grant", "call"),
    [
        ("state_resets", lambda meter: meter.snapshot(torch.tensor([0]))),
        ("state_resets", lambda meter: meter.restore(BOTH, at(LAYOUT.goal))),
        ("state_resets", lambda meter: meter.start_at(at(LAYOUT.goal))),
        ("goal_state", lambda meter: meter.goal_state()),
        ("curriculum", lambda meter: meter.curriculum()),
    ],
)
def test_a_call_needs_its_grant(grant, call):
    with pytest.raises(PermissionError, match=grant):
        call(metered("shaping"))


def test_a_curriculum_does_not_allow_snapshots():
    with pytest.raises(PermissionError, match="state_resets"):
        metered("curriculum").snapshot(torch.tensor([0]))


def test_only_granted_hints_reach_the_agent():
    class Talkative(Clock):
        def step(self, action):
            step = super().step(action)
            hints = {"shaping": step.reward, "true_state": step.reward}
            return step._replace(facts=step.facts._replace(hints=hints))

    for grants in ((), ("shaping",)):
        meter = metered(*grants, env=Talkative, config=None)
        assert tuple(meter.collect(holding(0), 3).hints) == grants
        assert tuple(meter.step(torch.zeros(2).long()).facts.hints) == grants


def test_being_placed_in_a_room_or_cell_is_not_entering_it():
    meter = metered("state_resets")
    beside_the_goal = LAYOUT.goal - 1
    meter.restore(BOTH, at(beside_the_goal))
    meter.collect(holding(REMOTE), 3)
    counts = meter.read()
    assert (counts.rooms.entered_by(100), counts.cells.entered_by(100)) == (0, 0)
    meter.collect(holding(0), 1)
    counts = meter.read()
    assert (counts.rooms.entered_by(100), counts.cells.entered_by(100)) == (0, 1)
    assert meter.state_resets == 2


def test_only_episodes_from_the_true_start_are_recorded():
    meter = metered("state_resets")
    meter.restore(torch.tensor([True, False]), at(LAYOUT.goal - 1))
    horizon = Maze.blueprint(CONFIG).horizon
    assert meter.collect(holding(1), horizon + 1).reward.sum(0).tolist() == [1, 0]
    episodes = meter.read().episodes()
    assert episodes["score"].tolist() == [0, 0]
    assert meter.counts.first_reward_step == NEVER
    assert episodes["length"].tolist() == [horizon, horizon]


def test_later_episodes_begin_at_the_given_start_and_end_at_the_given_limit():
    meter = metered("state_resets")
    horizon, opening = Maze.blueprint(CONFIG).horizon, meter.observation
    meter.start_at(at(LAYOUT.goal - 1), torch.tensor([2, 3]))
    batch = meter.collect(holding(REMOTE), horizon + 6)
    assert torch.equal(batch.final_observation[horizon - 1], opening)
    assert not torch.equal(batch.observation[horizon], opening)
    assert batch.truncated[horizon:].T.long().tolist() == [[0, 1, 0, 1, 0, 1], [0, 0, 1, 0, 0, 1]]
    assert batch.first[horizon:].T.long().tolist() == [[1, 0, 1, 0, 1, 0], [1, 0, 0, 1, 0, 0]]


@pytest.mark.parametrize(
    ("env", "settings", "cores"),
    [
        (Maze, {"tv": "channels", "max_steps": 70}, 1),
        (Platformer, {"difficulty": 1}, 1),
        (Atari, {"observation": "ram", "sticky": 0.0, "max_frames": 280}, 2),
        (Atari, {"observation": "pixels", "sticky": 0.0, "max_frames": 280}, 1),
    ],
)
def test_a_restored_copy_goes_on_as_the_snapshots_own_did(env, settings, cores):
    meter = metered("state_resets", env=env, config=env.Config(**settings), cores=cores)
    torch.manual_seed(0)
    actions = torch.randint(4, (80, 2))
    for action in actions[:5]:
        meter.step(action)
    snapshot, seen = meter.snapshot(torch.tensor([1])), meter.observation[1]
    expected = [meter.step(action) for action in actions[5:]]
    other = meter.observation[1]
    meter.restore(torch.tensor([True, False]), snapshot.repeat(2, 1))
    assert torch.equal(meter.observation, torch.stack([seen, other]))
    for action, was in zip(actions[5:], expected, strict=True):
        now = meter.step(action.flip(0))
        assert all(torch.equal(a[0], b[1]) for a, b in zip(now[:5], was[:5], strict=True))


def test_a_restored_copy_has_other_luck():
    meter = metered("state_resets", config=MazeConfig(sticky=0.5))
    origin, seen = meter.snapshot(torch.arange(2)), set()
    for _ in range(12):
        meter.restore(BOTH, origin)
        seen.add(tuple(meter.step(torch.tensor([1, 1])).observation[0].tolist()))
    assert len(seen) == 2


def test_a_curriculums_easier_levels_have_no_rooms_and_its_last_rung_is_the_task():
    config = Platformer.Config(difficulty=3, levels=2)
    env = Platformer(config, Setup(2, 0, CPU, grants=frozenset({"curriculum"})))
    env.reset()
    ladder = env.curriculum()
    assert ladder.shape[:2] == (3, 2)
    rooms = [env.restore(BOTH, starts, anew=True)[1].room.tolist() for starts in ladder]
    assert rooms == [[-1, -1], [-1, -1], [0, config.screens + 1]]


def test_the_harness_scores_a_trajectory_itself_and_apart_from_the_policy():
    class Boaster(Agent):
        finished, reported = True, ("pride",)

        def iterate(self, env):
            return {}

        def policy(self):
            return lambda seen, first: torch.full((len(seen),), REMOTE)

        def trajectory(self):
            tile, way = LAYOUT.start, []
            while tile != LAYOUT.goal:
                way.append(LAYOUT.best_actions()[tile])
                tile = LAYOUT.moves[way[-1], tile]
            return torch.tensor(way * 2)

        def report(self):
            return {"pride": 7}

    figures = train(Boaster, 100, Maze, SMALL_MAZE).figures
    assert (figures.score, figures.trajectory_score) == (0, 1)
    assert figures.trajectory_steps == LAYOUT.distance[LAYOUT.start]
    assert figures.metrics["agent_pride"] == 7
