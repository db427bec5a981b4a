"""The dungeon, the goal maze and the tasks of the imitation suite."""

import hashlib

import pytest
import torch

from farroom.api import Setup
from farroom.conformance import check_environment
from farroom.measuring.demonstrations import random_play
from farroom.measuring.evaluation import play
from farroom_suites.envs.lessons.beacon import floor_under_pixels
from tests.trials import CPU, environment_named

TASKS = {
    "beacon": ("beacon", {}, "9eee01d4"),
    "changing dungeon": ("dungeon", {"changing": True, "partitions": False}, "a8dfdb84"),
    "courtyard": ("courtyard", {"gesture_bits": 2}, "39f3e6a1"),
    "cue": ("cue", {}, "367c600a"),
    "dungeon": ("dungeon", {"rooms": 2}, "d4e8ca03"),
    "goal-maze": ("goal-maze", {}, "130d44a1"),
    "lane": ("lane", {}, "b8a6f462"),
    "obstacle": ("obstacle", {}, "e44134eb"),
    "replies": ("sentences", {"prompts": True}, "6c155fc4"),
    "sentences": ("sentences", {}, "0291aa07"),
}
each_task = pytest.mark.parametrize(("name", "settings", "pinned"), TASKS.values(), ids=TASKS)


def build(name, settings=None, copies=64, device=CPU, **setup):
    kind = environment_named(name)
    config = kind.Config(**settings or {})
    return kind(config, Setup(copies, 3, device, **setup)), kind.blueprint(config)


def played(name, settings, policy=None, copies=256):
    env, blueprint = build(name, settings, copies, evaluation=True)
    return play(env, blueprint, policy or (lambda seen, first: env.expert()), copies)


@each_task
def test_it_keeps_the_contract_and_can_be_drawn(name, settings, pinned):
    check_environment(name, settings, steps=90)
    env, _ = build(name, settings)
    env.reset()
    before = env.render()
    for _ in range(2):
        env.step(env.expert())
    assert before.shape[2] == 3
    assert (before != env.render()).any()


@each_task
def test_the_expert_normalises_to_1_and_random_play_to_0(name, settings, pinned):
    _, blueprint = build(name, settings)
    low, high = blueprint.score_range
    for policy, expected in ((None, 1), (random_play(blueprint.spaces, 0), 0)):
        score = played(name, settings, policy, 1000).episodes()["score"].mean()
        assert (score - low) / (high - low) == pytest.approx(expected, abs=0.07)


@each_task
def test_a_step_never_waits_for_the_device(name, settings, pinned):
    env, blueprint = build(name, settings, 2, torch.device("meta"))
    env.reset()
    assert env.step(env.expert()).observation.shape == (2, *blueprint.spaces.shape)


@each_task
def test_the_dynamics_are_those_of_their_version(name, settings, pinned):
    env, blueprint = build(name, settings, 4)
    env.reset()
    steps = [env.step(env.expert()) for _ in range(40)]
    sums = torch.stack(
        [
            step.observation.double().flatten(1).cumsum(1).mean() + step.reward.sum()
            for step in steps
        ]
    )
    digest = hashlib.sha256(f"{sums.mean():.3g} {sums.std():.3g}".encode()).hexdigest()[:8]
    assert (blueprint.version, digest) == (1, pinned)


def test_a_dungeons_door_opens_only_for_its_key():
    env, _ = build("dungeon", {"changing": True, "rooms": 3}, 256)
    seen, generator, crossed = env.reset(), torch.Generator().manual_seed(0), 0
    for _ in range(100):
        wanders = torch.rand(256, generator=generator) < 0.7
        room = env.state.room.clone()
        step = env.step(torch.randint(4, (256,), generator=generator).where(wanders, env.expert()))
        crosses = step.facts.room > room
        assert seen[crosses, -13].all()
        assert not step.final_observation[crosses, -13].any()
        seen, crossed = step.observation, crossed + crosses.sum()
    assert crossed > 100


@pytest.mark.parametrize(("changing", "layouts"), [(False, 1), (True, 16)])
def test_a_changing_dungeon_is_new_in_every_copy_and_episode(changing, layouts):
    env, _ = build("dungeon", {"changing": changing, "rooms": 1}, 4)
    openings = [env.reset()]
    for _ in range(120):
        if (step := env.step(torch.full((4,), 3))).truncated.all():
            openings.append(step.observation)
    assert len(torch.cat(openings).unique(dim=0)) == layouts


def test_the_goal_maze_pays_exactly_when_the_two_halves_of_the_observation_agree():
    env, blueprint = build("goal-maze")
    env.reset()
    for t in range(1, 40):
        step = env.step(env.expert())
        reached, wanted = step.final_observation.split(blueprint.spaces.goal, 1)
        assert torch.equal((reached == wanted).all(1), step.reward > 0)
        assert t >= 12 or not step.reward.any()


def test_a_side_camera_sees_what_the_car_would_from_there():
    env, _ = build("lane", grants=frozenset({"side_views"}))
    seen = env.reset()
    left, right = env.step(env.expert()).facts.hints["side_views"].unbind(1)
    torch.testing.assert_close(left[:, :8], seen[:, 1:9])
    torch.testing.assert_close(right[:, 1:9], seen[:, :8])


def test_nothing_after_the_first_step_gives_the_cue_away():
    env, _ = build("cue", copies=4000)
    cue = env.reset()[:, 1]
    for _ in range(9):
        assert not env.expert().any()
        lamp = env.step(cue.long()).observation[:, 1]
        assert (lamp == cue).float().mean().item() == pytest.approx(0.5, abs=0.03)
    assert torch.equal(env.expert(), cue.long())


def test_the_obstacles_expert_uses_both_sides_and_going_straight_hits_it():
    env, _ = build("obstacle")
    assessed = env.assess(played("obstacle", {}).outcomes)
    assert assessed["hit_share"] == 0
    assert 0.4 < assessed["rarer_side"] <= 0.5
    straight = played("obstacle", {}, lambda seen, first: torch.ones_like(seen))
    assert env.assess(straight.outcomes) == {"hit_share": 1, "rarer_side": 0}


def test_the_wall_moves_in_training_and_for_evaluation_but_not_for_demonstrations():
    moved = {}
    for use in ("training", "evaluation", "demonstration"):
        env, _ = build(
            "courtyard", {"wall_moves_at": 100}, 2, **{use: True} if use != "training" else {}
        )
        env.reset()
        moved[use] = []
        for _ in range(3):
            moved[use].append(int(env.state.wall_moved[0]))
            for _ in range(32):
                env.step(env.expert())
    assert moved == {"training": [0, 0, 1], "evaluation": [1, 1, 1], "demonstration": [0, 0, 0]}
    assert (env._walls[0] != env._walls[1]).sum() == 2


def test_the_other_view_differs_in_geometry():
    own, turned, tilted = (floor_under_pixels(*angles) for angles in ((0, 0), (90, 0), (0, 40)))
    torch.testing.assert_close(turned, own.rot90(-1), atol=1e-6, rtol=0)
    widths = tilted[:, -1, 1] - tilted[:, 0, 1]
    assert widths[0] > 1.5 * widths[-1]
