import copy
import hashlib

import numpy as np
import pytest
import torch
from pydantic import ValidationError

from farroom.api import Setup
from farroom_suites.envs.platformer.environment import Platformer, PlatformerConfig
from farroom_suites.envs.platformer.physics import Action

BUSY = {"difficulty": 6, "length": 3, "levels": 3, "sticky": 0.25}
both_observations = pytest.mark.parametrize("observation", ["vector", "pixels"])


def build(copies=8, *, seed=0, device="cpu", evaluation=False, first_copy=0, **settings):
    setup = Setup(copies, seed, torch.device(device), evaluation, first_copy=first_copy)
    env = Platformer(PlatformerConfig(**{"difficulty": 1, **settings}), setup)
    env.reset()
    return env


def everyone(env, action):
    return torch.full((env.setup.copies,), action, device=env.setup.device)


def fields(step):
    return [*step[:-1], step.facts.success, step.facts.room, step.facts.cell]


def stumble(env, steps=100):
    """Follow the expert with slips that depend on the copy; each field is [T, B, ...]."""
    copies = env.setup.first_copy + torch.arange(env.setup.copies, device=env.setup.device)
    record = []
    for time in range(steps):
        slips = (time + copies) % 7 < 2
        action = torch.where(slips, (time * 5 + copies) % len(Action), env.expert())
        record.append([action, *fields(env.step(action))])
    return [torch.stack(field).cpu() for field in zip(*record, strict=True)]


def same(first, second):
    return all(torch.equal(one, other) for one, other in zip(first, second, strict=True))


def expert_success(env):
    """The share of copies whose present episode the expert wins."""
    playing = torch.ones(env.setup.copies, dtype=torch.bool)
    score = torch.zeros(env.setup.copies)
    while playing.any():
        step = env.step(env.expert())
        score += step.reward * playing
        playing &= ~(step.terminated | step.truncated)
    return score.mean().item()


@both_observations
def test_steps_fit_the_blueprint(observation):
    env = build(observation=observation, **BUSY)
    blueprint = Platformer.blueprint(env.config)
    action, first, final, reward, terminated, truncated, success, room, cell = stumble(env)
    for seen in (first, final):
        assert (seen.shape[2:], seen.dtype) == (blueprint.spaces.shape, blueprint.spaces.dtype)
    assert (action.dtype, reward.dtype) == (torch.int64, torch.float32)
    assert torch.equal(reward, success.float())
    assert success.any()
    assert (terminated & ~success).any()
    assert not (terminated & truncated).any()
    assert 0 <= room.min() < room.max() < blueprint.rooms
    assert 0 <= cell.min() < cell.max() < blueprint.cells
    assert set((room // 4).unique().tolist()) == {0, 1, 2}


@both_observations
def test_the_flag_pays_once_and_the_same_step_starts_again(observation):
    env = build(1, observation=observation)
    opening = env.reset()
    steps = [env.step(env.expert())]
    while not steps[-1].terminated:
        steps.append(env.step(env.expert()))
    *running, last = steps
    assert [step.reward.item() for step in steps] == [0] * len(running) + [1]
    assert all(torch.equal(step.observation, step.final_observation) for step in running)
    assert torch.equal(last.observation, opening)
    assert not torch.equal(last.final_observation, opening)
    assert (running[0].facts.room.item(), last.facts.room.item()) == (0, 1)


def test_the_time_limit_truncates_each_episode_without_terminating_it():
    env = build(1, max_steps=50)
    opening = env.reset()
    steps = [env.step(everyone(env, Action.LEFT)) for _ in range(100)]
    assert [time for time, step in enumerate(steps, 1) if step.truncated] == [50, 100]
    assert not any(step.terminated for step in steps)
    assert torch.equal(steps[49].observation, opening)
    assert not torch.equal(steps[49].final_observation, opening)


def test_reaching_the_flag_on_the_last_step_is_not_a_truncation():
    env = build(1, max_steps=48)
    for _ in range(48):
        before = copy.deepcopy(env.state_dict())
        if env.step(env.expert()).terminated:
            break
    env.load_state_dict(before)
    action = env.expert()
    env.elapsed.fill_(47)
    step = env.step(action)
    assert (step.reward.item(), step.terminated.item(), step.truncated.item()) == (1, True, False)


def test_the_secret_room_is_the_last_room_and_the_expert_finds_the_way_out():
    env = build(1, max_steps=200)
    level, graph, _ = env.courses[0]
    on_pipe = (graph.bodies.x == 2 * level.warps[0].column) & graph.grounded
    env.state.body.fill_(np.flatnonzero(on_pipe)[0])
    assert env.step(everyone(env, Action.DUCK)).facts.room.item() == 2
    assert expert_success(env) == 1


def test_the_vector_describes_the_surroundings_from_where_the_player_is():
    env = build(1)
    assert env.courses[0].level.floor[15:29].tolist() == [12, 2, 2, 2, 2, 2, 4, 4, 2, 2, 2, 0, 0, 0]
    floor, pit, _, landmark = env.reset()[0, :56].view(4, 14)
    assert (floor * 6).round().tolist() == [12, 0, 0, 0, 0, 0, 4, 4, 0, 0, 0, 0, 0, 0]
    assert pit.nonzero().flatten().tolist() == [11, 12, 13]
    assert landmark.tolist() == [0] * 6 + [-1, -1] + [0] * 6

    seen = env.step(everyone(env, Action.JUMP_RIGHT)).observation[0]
    assert seen[2] == -0.5, "the ground is half a jump below"
    assert seen[-6:].tolist() == [0.5, 1, 0, 0, 1, 1]


def test_pixels_show_the_player_with_a_trail_where_it_came_from():
    env = build(1, observation="pixels")
    terrain, _, player = env.step(everyone(env, Action.JUMP_RIGHT)).observation[0].flip(1)
    assert (terrain[:4, 8] == 255).all()
    assert (player == 255).nonzero().tolist() == [[7, 8], [7, 9], [8, 8], [8, 9]]
    assert (player == 128).nonzero().tolist() == [[4, 7], [4, 8], [5, 7], [5, 8]]


@both_observations
def test_an_observation_determines_the_experts_action_and_the_place(observation):
    env = build(32, difficulty=3, sticky=0.25, observation=observation)
    meanings = {}
    for _ in range(90):
        step = env.step(env.expert())
        going_on = ~(step.terminated | step.truncated)
        rows = (field[going_on] for field in (step.observation, env.expert(), step.facts.cell))
        for seen, action, cell in zip(*rows, strict=True):
            meanings.setdefault(seen.numpy().tobytes(), set()).add((int(action), int(cell)))
    assert len(meanings) > 200
    assert np.mean([len(meaning) == 1 for meaning in meanings.values()]) > 0.97


@pytest.mark.parametrize(("sticky", "least"), [(0.0, 1.0), (0.25, 0.95)])
def test_the_expert_reaches_the_flag(sticky, least):
    assert expert_success(build(256, difficulty=4, levels=3, sticky=sticky)) >= least


def test_the_expert_recovers_from_random_play():
    env = build(256, difficulty=3)
    generator = torch.Generator().manual_seed(0)
    for _ in range(40):
        env.step(torch.randint(len(Action), (256,), generator=generator))
    assert len(env.state.body.unique()) > 100
    assert expert_success(env) > 0.9


def test_sticky_actions_repeat_the_last_one_at_the_stated_rate():
    env = build(4000, sticky=0.25)
    jumped = env.step(everyone(env, Action.JUMP)).observation[:, -5] == 1
    rose_again = env.step(everyone(env, Action.DUCK)).observation[:, -5] > 0
    assert jumped.float().mean().item() == pytest.approx(0.75, abs=0.03)
    assert rose_again[jumped].float().mean().item() == pytest.approx(0.25, abs=0.03)
    assert not rose_again[~jumped].any()


def test_levels_follow_the_level_seed_and_not_the_trials_seed():
    assert same(stumble(build(seed=1)), stumble(build(seed=2)))
    assert not same(stumble(build(level_seed=1)), stumble(build(level_seed=2)))
    assert not same(stumble(build(seed=1, sticky=0.25)), stumble(build(seed=2, sticky=0.25)))


def test_evaluation_uses_unseen_levels_only_when_asked():
    def openings(**settings):
        return {row.numpy().tobytes() for row in build(64, **settings).reset()}

    training = openings(levels=3, unseen_levels=2)
    unseen = openings(levels=3, unseen_levels=2, evaluation=True)
    assert training == set.union(*(openings(level_seed=seed) for seed in range(3)))
    assert training == openings(levels=3, evaluation=True)
    assert len(unseen) == 2
    assert not unseen & openings(levels=6)


def test_unseen_levels_have_rooms_of_their_own():
    env = build(64, levels=3, unseen_levels=2, evaluation=True)
    assert env.step(env.expert()).facts.room.unique().tolist() == [9, 12]
    assert Platformer.blueprint(env.config).rooms == 15


def test_a_restored_environment_continues_exactly():
    env, other = build(**BUSY), build(**BUSY)
    stumble(env, 57)
    other.load_state_dict(copy.deepcopy(env.state_dict()))
    assert same(stumble(env), stumble(other))


def test_a_copy_does_not_depend_on_the_rest_of_the_batch():
    whole, part = stumble(build(8, **BUSY)), stumble(build(2, first_copy=5, **BUSY))
    assert same([field[:, 5:7] for field in whole], part)


@pytest.mark.parametrize("settings", [{}, BUSY])
def test_state_changes_in_place_and_results_belong_to_the_caller(settings):
    env, twin = build(**settings), build(**settings)
    addresses = [tensor.data_ptr() for tensor in (*env.state, *env.time, env.last_action)]
    env.reset().fill_(1)
    action = env.expert()
    for tensor in [*fields(env.step(action)), action]:
        tensor.fill_(1)
    twin.step(twin.expert())
    assert same(stumble(env), stumble(twin))
    assert addresses == [tensor.data_ptr() for tensor in (*env.state, *env.time, env.last_action)]


@both_observations
@pytest.mark.parametrize("settings", [{}, BUSY])
def test_stepping_and_asking_need_no_values_from_the_device(observation, settings):
    env = build(device="meta", observation=observation, **settings)
    assert all(tensor.is_meta for tensor in fields(env.step(env.expert())))


@pytest.mark.gpu
@both_observations
def test_a_gpu_agrees_with_the_cpu_step_for_step(observation):
    on_cpu, on_gpu = (build(device=d, observation=observation, **BUSY) for d in ("cpu", "cuda"))
    assert same(stumble(on_cpu), stumble(on_gpu))


def test_trajectories_change_only_with_the_version():
    digest = hashlib.sha256()
    envs = [build(difficulty=difficulty) for difficulty in range(1, 9)]
    for env in (*envs, build(observation="pixels", **BUSY)):
        for field in stumble(env):
            digest.update(field.numpy().tobytes())
    version = Platformer.blueprint(PlatformerConfig()).version
    assert (version, digest.hexdigest()[:16]) == (2, "e0e8092c98b048d2")


@pytest.mark.parametrize("action", [-1, 6])
def test_an_unknown_action_is_refused(action):
    env = build()
    with pytest.raises(RuntimeError, match="out of bounds"):
        env.step(everyone(env, action))


@pytest.mark.parametrize(
    "settings", [{"difficulty": 0}, {"difficulty": 9}, {"length": 1}, {"levels": 0}, {"sticky": 1}]
)
def test_settings_out_of_range_are_refused(settings):
    with pytest.raises(ValidationError, match=next(iter(settings))):
        PlatformerConfig(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"length": 4, "max_steps": 95}, "max_steps is 95.*96 steps"),
        ({"length": 8, "levels": 128, "unseen_levels": 1}, "1032 screens"),
    ],
)
def test_settings_that_cannot_work_together_are_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        Platformer.blueprint(PlatformerConfig(**settings))


def test_the_picture_shows_the_chosen_copy_in_its_own_level():
    env = build(16, levels=2)
    in_second = env.step(env.expert()).facts.room >= 3
    for index, level_seed in ((in_second.int().argmin(), 0), (in_second.int().argmax(), 1)):
        alone = build(1, level_seed=level_seed)
        still = alone.render()
        alone.step(alone.expert())
        assert np.array_equal(env.render(int(index)), alone.render())
        assert not np.array_equal(still, alone.render())
    assert (still.shape, still.dtype) == ((288, 384, 3), np.uint8)


def test_the_atlas_gives_every_cell_its_own_tile_and_the_start_shows_the_player():
    env = build(1)
    atlas = env.atlas()
    assert len(np.unique(atlas.boxes, axis=0)) == Platformer.blueprint(env.config).cells
    assert (atlas.boxes >= 0).all()
    assert (atlas.boxes[:, :2] + atlas.boxes[:, 2:] <= atlas.picture.shape[1::-1]).all()
    start = env.step(everyone(env, Action.DUCK)).facts.cell.item()
    assert atlas.landmarks["start"] == start
    left, top, width, height = atlas.boxes[start]
    tile = atlas.picture[top : top + height, left : left + width]
    assert (tile == (38, 132, 190)).all(axis=2).any()


@pytest.mark.parametrize("settings", [{"levels": 2}, {"unseen_levels": 1}])
def test_there_is_no_atlas_of_several_levels(settings):
    assert build(**settings).atlas() is None
