import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from farroom.api import Facts, Setup
from farroom.measuring.demonstrations import record
from farroom.measuring.double_buffering import DoubleBuffered
from farroom.measuring.episodes import EpisodeStatistics
from farroom.measuring.evaluation import copies_for, play
from farroom.measuring.meter import BudgetSpent, Meter
from farroom_suites.envs.maze.environment import Maze, MazeConfig
from tests.trials import CPU, Clock

BLUEPRINT = Clock.blueprint(None)


def metered(copies=2, **options):
    return Meter(Clock(None, Setup(copies, 0, CPU)), BLUEPRINT, **options)


def still(observation, first):
    return torch.zeros(len(first), dtype=torch.int64), {"seen first": first}


def test_rewards_of_100_and_300_report_400_whatever_the_agent_does_to_its_batch():
    meter = metered()
    meter.collect(still, 3).reward.clamp_(-1, 1)
    episodes = meter.read().episodes()
    assert episodes["score"].tolist() == [400, 400]
    assert episodes["length"].tolist() == [2, 3]
    assert episodes["step"].tolist() == [4, 6]
    assert episodes["success"].tolist() == [False, True]


def test_no_stored_transition_spans_two_episodes():
    batch = metered(3).collect(still, 11)
    assert batch.done.sum() == 5 + 3 + 2
    assert (batch.final_observation - batch.observation == torch.tensor([0.0, 1.0])).all()
    assert torch.equal(batch.extras["seen first"], batch.observation[..., 1] == 0)


@pytest.mark.parametrize("chunk_bytes", [50, 1 << 20])
def test_first_and_an_actors_state_carry_over_between_chunks_and_rollouts(monkeypatch, chunk_bytes):
    monkeypatch.setattr("farroom.measuring.rollout.CHUNK_BYTES", chunk_bytes)

    def count_steps(observation, first, state):
        state = state * ~first
        return still(observation, first)[0], {"count": state}, state + 1

    meter, state = metered(3), torch.zeros(3)
    for _ in range(3):
        batch = meter.collect(count_steps, 5, pure=True, state=state)
        assert torch.equal(batch.extras["count"], batch.observation[..., 1])
        assert torch.equal(batch.first, batch.observation[..., 1] == 0)


def test_the_agent_is_not_shown_the_facts():
    assert metered().step(torch.zeros(2).long()).facts == Facts()


def test_a_hidden_reward_is_still_scored():
    meter = metered(show_reward=False)
    assert not meter.step(torch.zeros(2).long()).reward.any()
    assert not meter.collect(still, 2).reward.any()
    assert meter.read().episodes()["score"].tolist() == [400, 400]


def test_the_budget_is_never_exceeded():
    meter = metered(3, budget=20)
    assert len(meter.collect(still, 4).action) == 4
    assert len(meter.collect(still, 4).action) == 2
    with pytest.raises(BudgetSpent):
        meter.step(torch.zeros(3).long())
    with pytest.raises(BudgetSpent):
        meter.collect(still, 1)
    assert meter.steps == meter.read().steps == 18


def test_rooms_first_reward_and_metrics_are_counted_to_the_step():
    meter = metered()
    meter.collect(still, 6)
    counts = meter.read()
    assert [counts.rooms.entered_by(step) for step in (1, 2, 4, 5, 6, 12)] == [0, 1, 2, 2, 3, 3]
    assert counts.first_reward_step == 2
    assert counts.metrics() == {"early": 5 / 12}


def test_the_expert_needs_its_grant_and_each_label_is_counted():
    config = MazeConfig()
    env = Maze(config, Setup(5, 0, CPU))
    with pytest.raises(PermissionError, match="expert_queries"):
        Meter(env, Maze.blueprint(config)).expert()
    env = Maze(config, Setup(5, 0, CPU, grants=frozenset({"expert_queries"})))
    meter = Meter(env, Maze.blueprint(config))
    meter.expert()
    meter.expert()
    assert meter.expert_queries == 10


def test_evaluation_plays_a_fixed_number_of_episodes_in_each_copy():
    played = play(Clock(None, Setup(3, 0, CPU)), BLUEPRINT, lambda *seen: still(*seen)[0], 6)
    assert sorted(played.episodes()["length"]) == [2, 2, 3, 3, 4, 4]
    assert played.rooms.visits.sum() == 18


@pytest.mark.parametrize(
    ("episodes", "copies"), [(1, 1), (30, 30), (1024, 1024), (1031, 516), (2062, 688), (5000, 1000)]
)
def test_a_prime_number_of_episodes_is_shared_as_widely_as_any_other(episodes, copies):
    assert copies_for(episodes, BLUEPRINT) == copies


def test_unequal_shares_are_fixed_beforehand_and_add_up():
    def policy(*seen):
        return still(*seen)[0]

    played = play(Clock(None, Setup(3, 0, CPU)), BLUEPRINT, policy, 7)
    assert sorted(played.episodes()["length"]) == [2, 2, 2, 3, 3, 4, 4]
    shown = record(Clock(None, Setup(3, 0, CPU)), BLUEPRINT, 7, policy).transitions
    assert (shown.done.sum(), len(shown.done)) == (7, 20)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.lists(st.integers(1, 9), min_size=1, max_size=5))
def test_episodes_equal_a_plain_count_however_the_steps_are_cut(seed, cuts):
    rng = np.random.default_rng(seed)
    reward = rng.integers(-5, 6, (sum(cuts), 3)).astype(np.float32)
    done = rng.random(reward.shape) < 0.3
    expected, running = [], np.zeros(3)
    for rewards, ends in zip(reward, done, strict=True):
        running += rewards
        expected += running[ends].tolist()
        running[ends] = 0
    counts = EpisodeStatistics(BLUEPRINT, 3, CPU)
    for part, ends in zip(*(torch.tensor(x).split(cuts) for x in (reward, done)), strict=True):
        counts.add({"reward": part, "terminated": ends, "truncated": ends & False, "room": ends})
    assert counts.episodes()["score"].tolist() == expected


@pytest.mark.parametrize("pure", [False, True])
def test_two_halves_give_what_the_whole_batch_gives(pure):
    setup = Setup(5, 0, CPU)
    whole, halves = metered(5), Meter(DoubleBuffered(Clock, None, setup), BLUEPRINT)
    for _ in range(2):
        batches = [meter.collect(still, 7, pure=pure) for meter in (whole, halves)]
        torch.testing.assert_close(*batches, rtol=0, atol=0)
    assert whole.read().metrics() == halves.read().metrics()
    assert torch.equal(whole.counts.rooms.first_step, halves.counts.rooms.first_step)
