"""Hindsight, hierarchy and shaping."""

import pytest
import torch
from torch.testing import assert_close

from farroom.api import Spaces
from farroom_agents.goals.hac import worker_targets
from farroom_agents.goals.her import HER, HERConfig
from farroom_agents.goals.manager import Manager, subgoal_value
from farroom_agents.goals.vocabulary import Vocabulary
from farroom_agents.shaping import potential_difference, progress
from farroom_suites.envs.dungeon import Dungeon
from tests.trials import CPU, SMALL_MAZE, context_for, start, train, transitions

PLACES = Spaces((2,), torch.float32, 2, goal=1)


def hindsight(share):
    """Two episodes: 0 to 3, whose goal is 3; then 10 to 12, whose goal is 99 and which is fatal."""
    her = HER(HERConfig(hindsight=share), context_for(PLACES, copies=1))
    seen = torch.tensor([[0.0, 3], [1, 3], [2, 3], [10, 99], [11, 99]])[:, None]
    ends = torch.tensor([0, 0, 1, 0, 1]).bool()[:, None]
    batch = transitions(seen, seen + torch.tensor([1, 0]), terminated=ends)
    her.store(batch)
    (before, after), steps = her._read(her.replay.sample(2000), 1)
    assert torch.equal(before[:, 1], after[:, 1])
    rows = torch.cat([before, steps.reward[0], 0.5 * ~steps.terminated.T], 1)[steps.valid[0]]
    return {tuple(row) for row in rows.tolist()}


def test_a_relabelled_goal_is_one_reached_later_in_the_same_episode():
    """(place, goal, reward, discount)."""
    assert hindsight(1.0) == {
        *((0, 1, 1, 0), (0, 2, 0, 0.5), (0, 3, 0, 0.5), (1, 2, 1, 0), (1, 3, 0, 0.5), (2, 3, 1, 0)),
        *((10, 11, 1, 0), (10, 12, 0, 0.5), (11, 12, 1, 0)),
    }


def test_without_hindsight_steps_keep_their_goals_and_their_endings():
    assert hindsight(0.0) == {
        *((0, 3, 0, 0.5), (1, 3, 0, 0.5), (2, 3, 1, 0), (10, 99, 0, 0.5), (11, 99, 0, 0))
    }


def test_a_vocabulary_numbers_each_observation_once_until_it_is_full():
    vocabulary = Vocabulary(Spaces((1,), torch.float32, 2), 3, CPU)
    for rows in ([5.0, 0.0, 5.0], [-0.0, 7.0, 8.0, 7.0]):
        vocabulary.add(torch.tensor(rows)[:, None])
    assert vocabulary.observations[:3, 0].tolist() == [5, 0, 7]
    assert vocabulary.visits[:3].tolist() == [2, 2, 2]
    assert vocabulary.matches(torch.tensor([[7.0], [8.0]])).long().tolist() == [
        [0, 0, 1],
        [0, 0, 0],
    ]


def test_a_worker_learns_every_subgoal_from_one_step():
    reached, onward = torch.tensor([[False, True], [False, False]]), torch.full((2, 2), 0.5)
    targets = worker_targets(reached, onward, torch.tensor([0.8, 0.0]))
    assert_close(targets, torch.tensor([[0.4, 1], [0, 0]]))


def test_a_missed_subgoal_is_worth_its_penalty():
    values = subgoal_value(torch.tensor([[0.0, 1.0, 0.25]]), torch.tensor([2.0, 2.0, 4.0]), 1.0)
    assert values.tolist() == [[2, -1, 2.75]]


def test_a_manager_values_what_was_reached_whatever_it_named():
    manager, reached = (
        Manager(PLACES, 4, 3, 0.0),
        torch.tensor([[1, 0, 0], [1, 0, 0], [0, 1, 0]]).bool(),
    )
    for _ in range(30):
        manager.arrive(reached, torch.tensor([1.0, 3.0, 5.0]), torch.tensor([1.0, 1.0, 0.0]))
    manager.revalue(torch.tensor([10.0, 10.0, 10.0]))
    assert_close(manager.worth, torch.tensor([12.0, 5.0, 0.0]))


def test_the_hierarchy_learns_one_room_and_its_manager_comes_to_expect_its_misses():
    trial = start("hac", 24_000, Dungeon, {"rooms": 1}, {"subgoals": 64, "width": 64}, episodes=32)
    while trial.advance():
        pass
    agent = trial.agent
    origin, named, held = agent.misses.draw(200)
    assert agent.manager.losses(origin, named, held.float())[held].mean() < 2
    assert trial.finish().figures.success > 0.8


def test_shaping_by_hand():
    before, after = torch.tensor([[-3.0, -3.0, -3.0]]), torch.tensor([[-2.0, -4.0, -4.0]])
    ended = torch.tensor([[False, False, True]])
    assert potential_difference(before, after, ended, 0.5).tolist() == [[2, 1, 3]]
    assert progress(before, after).tolist() == [[1, 0, 0]]


@pytest.mark.parametrize("seed", range(3))
def test_a_potential_adds_the_same_to_every_way_but_a_naive_bonus_pays_for_loops(seed):
    torch.manual_seed(seed)
    way = torch.cat([torch.tensor([-5.0]), torch.randn(20)])
    ended = torch.arange(20) == 19
    shaping = potential_difference(way[:-1], way[1:], ended, 0.9)
    assert shaping @ 0.9 ** torch.arange(20) == pytest.approx(5, abs=1e-4)
    loop = torch.cat([way, way[:1]])
    assert progress(loop[:-1], loop[1:]).sum() > 5


def test_a_shaped_agent_is_scored_by_the_true_reward():
    outcome = train("ppo-potential", 80_000, task=SMALL_MAZE, episodes=32)
    assert set(outcome.episodes["score"]) == {0, 1}
    assert outcome.figures.score > 0.8
