"""Go-Explore, backward training and the two curricula."""

import numpy as np
import pytest
import torch

import farroom
from farroom.api import Setup
from farroom.results import store
from farroom_agents.starts.archive import ENTRY, ROOT, Archive, StepTree, Visit, selection_weights
from farroom_agents.starts.attempts import Attempts
from farroom_agents.starts.backward import self_imitation_loss
from farroom_agents.starts.retracing import Trail
from farroom_agents.starts.reverse import grade
from farroom_suites.envs.maze.environment import Maze, MazeConfig
from farroom_suites.envs.platformer.environment import Platformer
from tests.harness.results.synthetic import farroom as command
from tests.trials import (
    CPU,
    SMALL_MAZE,
    brief,
    complete,
    environment_named,
    on_meta,
    reloaded,
    start,
    tensors,
    train,
    transitions,
)

SHORT_LEVEL = {"difficulty": 2, "length": 2, "sticky": 0.25}


def weights(**columns):
    entries = np.zeros(len(columns["cell"]), ENTRY)
    for name, column in columns.items():
        entries[name] = column
    return selection_weights(entries)


def test_selection_favours_rare_cells_rare_rooms_and_the_latest_level():
    found = weights(level=[1, 1, 1, 0], room=[0, 0, 1, 0], cell=[5, 6, 7, 5], seen=[0, 3, 8, 0])
    assert found == pytest.approx([1 / 2, 1 / (4 * 2), 1 / (9 * 3), 0.1])


def test_selection_favours_items_found_and_shuns_those_wasted_but_not_those_spent_on_progress():
    # A key in the high bit, and a shut door in the low one.
    start, key, door_opened = 0b01, 0b11, 0b10
    found = weights(carried=[start, key, door_opened, door_opened], cell=[0, 1, 1, 2])
    assert found == pytest.approx([0.1, 1, 0.01, 1])


def offer_all(offers):
    """The node that the archive holds for one cell, after each (score, steps, survived)."""
    archive, held = Archive(), []
    for node, (score, steps, survived) in enumerate(offers):
        snapshot = torch.randn(100)
        archive.offer(Visit([0, 0, 0, 7, 3], score, steps, node), snapshot, survived)
        held += archive.entries["node"].tolist()
        assert torch.equal(archive.snapshots([0])[0], snapshot) == (held[-1] == node)
    return held


def test_the_archive_keeps_the_higher_score_and_then_the_shorter_trajectory():
    offers = [(0, 9), (0, 9), (0, 10), (0, 8), (1, 50), (0, 1)]
    assert offer_all([(*offer, 5) for offer in offers]) == [0, 0, 0, 3, 4, 4]


def test_a_state_that_its_run_survived_longer_beats_a_higher_score_and_a_shorter_trajectory():
    assert offer_all([(5, 1, 2), (0, 9, 1), (0, 20, 3), (5, 1, 2)]) == [0, 0, 2, 2]


def test_a_state_with_more_lives_beats_one_that_was_survived_longer_or_scored_more():
    archive = Archive()
    for node, (lives, score) in enumerate([(3, 5), (4, 0), (3, 9)]):
        archive.offer(Visit([0, 0, 0, 7, lives], score, 1, node), torch.zeros(1), score)
    assert archive.entries["node"].tolist() == [1]


@pytest.mark.parametrize("respawn", [0.0, 1.0])
def test_a_run_goes_on_after_a_lost_life_only_if_it_respawns(respawn):
    task, settings = {"observation": "ram", "sticky": 0.0}, {"respawn": respawn, "copies": 4}
    trial = start("go-explore", 10**6, environment_named("atari"), task, settings)
    fewest = 5
    for _ in range(4):
        trial.advance()
        fewest = min(fewest, int(trial.agent._lives.min()))
    assert (fewest < 5) == bool(respawn)


def test_cells_that_proved_safe_on_a_deadly_level_can_be_survived():
    trial = start("go-explore", 8192, Platformer, {"difficulty": 4}, seed=0)
    complete(trial)
    archive = trial.agent.archive
    rows = np.flatnonzero(archive.entries["survived"] >= 2).tolist()
    env = Platformer(Platformer.Config(difficulty=4), Setup(len(rows), 0, CPU))
    env.restore(torch.ones(len(rows), dtype=torch.bool), archive.snapshots(rows), anew=True)
    assert 100 < len(rows) < len(archive.entries)
    for _ in range(2):
        step = env.step(env.expert())
        assert (step.terminated & ~step.facts.success).float().mean() < 0.02


def test_the_step_tree_leads_back_through_its_branches():
    tree = StepTree()
    for parents, actions in (([ROOT, ROOT], [1, 2]), ([1, 0], [3, 4]), ([2, 2], [5, 6])):
        tree.add(torch.tensor(parents), torch.tensor(actions), -torch.tensor(actions))
    assert [field.tolist() for field in tree.path(5)] == [[2, 3, 6], [-2, -3, -6]]


def test_an_episode_is_credited_to_the_start_that_it_began_from():
    attempts, found = Attempts(1, CPU), []
    for given, rewards, ends in (
        (7, [1, 1, 1], [1, 0, 0]),
        (8, [1, 0, 2], [1, 1, 0]),
        (9, [3], [1]),
    ):
        reward, done = torch.tensor(rewards).float()[:, None], torch.tensor(ends).bool()[:, None]
        batch = transitions(reward, reward=reward, terminated=done)
        starts, earned = attempts.finished(batch, torch.tensor([given]))
        found += zip(starts[done].tolist(), earned[done].tolist(), strict=True)
    assert found == [(-1, 1), (7, 3), (8, 0), (8, 5)]


def test_good_starts_are_neither_too_easy_nor_too_hard():
    good, easy = grade(torch.tensor([0, 1, 5, 9, 0]), torch.tensor([9, 20, 10, 10, 0]), 0.1, 0.9)
    assert (good.long().tolist(), easy.long().tolist()) == ([0, 0, 1, 0, 0], [0, 0, 0, 1, 0])


def test_a_rung_is_passed_by_its_own_episodes_only():
    agent = (trial := start("ppo-curriculum", 64, Platformer, SHORT_LEVEL, {"exam": 4})).agent
    agent.choose_starts(trial._view)
    rungs = []
    for rung, earned in ((0, [1, 1, 0, 0]), (1, [1] * 4), (0, [1] * 3), (0, [0]), (1, [1] * 4)):
        agent.record_returns(torch.full((len(earned),), rung), torch.tensor(earned))
        rungs.append(agent.report()["rung"])
    assert rungs == [1, 1, 1, 2, 2]


def test_starts_move_back_when_enough_episodes_match_what_the_demonstration_had_left():
    agent = start("backward", 64, settings={"exam": 2, "stride": 2, "pass_mark": 1.0}).agent
    agent.follow(Trail(*torch.zeros(3, 5, 4), torch.tensor([0.0, 4, 0, 0, 1])))
    moved = []
    for begun, earned in (([3, 4], [1, 0]), ([3, 4], [1, 1]), ([1, 2], [1, 1]), ([1, 2], [5, 1])):
        agent.record_returns(torch.tensor(begun), torch.tensor(earned))
        moved.append(int(agent.earliest))
    assert moved == [3, 1, 1, 0]
    assert agent.report() == {"trail_steps": 5, "trail_share": 1}


def test_backward_training_never_waits_for_the_device_once_it_has_a_trail():
    settings = {"rollout": 2, "epochs": 1, "self_imitation_weight": 1.0}
    agent, meter = on_meta("backward", Maze, {}, settings)
    trail = meter.snapshot(torch.zeros(5, dtype=torch.int64, device="meta"))
    seen = meter.observation[:1].expand(5, -1)
    agent.follow(Trail(trail, seen, trail[:, 0].long(), trail[:, 0].float()))
    assert agent.iterate(meter)["earliest_start"].is_meta


@pytest.mark.parametrize("seed", range(3))
def test_a_retraced_trail_is_the_demonstrations_own_despite_sticky_actions(seed):
    trial = start("backward", 20_000, Platformer, SHORT_LEVEL, brief("backward"), seed=seed)
    trial.advance()
    shown, seen = trial.agent.context.demonstrations, []
    for snapshot in trial.agent._trail:
        trial._meter.restore(torch.ones(8, dtype=torch.bool), snapshot.expand(8, -1))
        seen.append(trial._meter.observation[0])
    assert torch.equal(torch.stack(seen), shown.observation[:, 0])
    assert torch.equal(trial.agent._observations, shown.observation[:, 0])


def test_self_imitation_raises_only_actions_that_earned_more_than_expected():
    log_prob, value = (torch.tensor([-1.0, -2.0], requires_grad=True) for _ in range(2))
    self_imitation_loss(log_prob, torch.tensor([3.0, -5.0]), value).backward()
    assert (log_prob.grad.tolist(), value.grad) == ([-2, 0], None)


def test_a_demonstration_that_cannot_be_repeated_is_named():
    with pytest.raises(RuntimeError, match="of the demonstration cannot be repeated"):
        train("backward", 100_000, Maze, SMALL_MAZE | {"tv": "static"}, {"copies": 1})


def test_a_demonstration_that_earns_nothing_is_refused(monkeypatch):
    monkeypatch.setattr(Maze, "expert", lambda env: torch.full((env.setup.copies,), 4))
    with pytest.raises(RuntimeError, match="earns nothing"):
        train("backward", 100_000, Maze, SMALL_MAZE, {"copies": 1})


@pytest.mark.parametrize("seed", range(3))
def test_a_trajectory_is_played_on_the_level_where_it_was_found(seed):
    task = {"difficulty": 1, "levels": 4}
    assert train("go-explore", 6000, Platformer, task, seed=seed).figures.trajectory_score == 1


def test_both_phases_learn_a_level_and_resume_in_the_second():
    def begin():
        settings = {"copies": 16, "rollout": 32}
        return start("go-explore-backward", 40_000, Platformer, SHORT_LEVEL, settings, episodes=64)

    whole, resumed = begin(), begin()
    while whole.steps < 36_000:
        whole.advance()
    state = reloaded(whole.state_dict())
    figures = complete(whole).figures
    resumed.load_state_dict(state)
    assert figures.metrics["agent_trail_share"] == 1
    assert figures.success > 0.5
    assert complete(resumed).figures.state_resets == figures.state_resets
    assert torch.equal(tensors(resumed.agent.state_dict()), tensors(whole.agent.state_dict()))


def test_reverse_starts_spread_out_from_the_goal():
    trial, distance = (
        start("ppo-reverse", 40_000, task=SMALL_MAZE),
        MazeConfig(**SMALL_MAZE).layout.distance,
    )
    furthest = []
    while trial.advance():
        furthest.append(distance[trial._meter._placing._starts[:, 0]].max())
    assert furthest[0] < 10 < max(furthest)


def test_go_explores_trajectory_replays_and_serves_as_a_demonstration(tmp_path, capsys):
    (suite := tmp_path / "suite.toml").write_text(
        "seeds = 1\nsteps = 16_000\n[agents.go-explore]\n[agents.bc]\nupdates = 300\n"
        '[tasks.maze]\nenv = "maze"\ncolumns = 3\nroom_size = 3\n'
    )
    options = {"report": False, "device": "cpu"}
    (found,) = farroom.run(
        suite, out=tmp_path / "a", agents=["go-explore"], **options
    ).trials.itertuples()
    assert (found.score, found.trajectory_score, found.track) == (0, 1, "state_resets+true_state")
    (file,) = (tmp_path / "a").rglob(store.TRAJECTORY)
    capsys.readouterr()
    assert command("replay", suite, "maze", file, "--json") == 0
    assert '"score": 1.0' in capsys.readouterr().out
    shown = {"tasks.maze.demonstrations_from": str(file)}
    (clone,) = farroom.run(
        suite, out=tmp_path / "b", agents=["bc"], set=shown, **options
    ).trials.itertuples()
    assert (clone.expert_score, clone.demonstration_steps) == (1, found.trajectory_steps)
