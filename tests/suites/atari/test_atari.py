import hashlib
import io
import itertools
import os
from pathlib import Path

import ale_py
import cv2
import numpy as np
import pytest
import torch

from farroom.api import Setup, TrueState
from farroom.planning.suite_file import read_suite
from farroom.planning.tasks import resolve_task
from farroom_suites.envs.atari import expert, games, montezuma
from farroom_suites.envs.atari.environment import Atari, AtariConfig

FRAME_COUNTER = 0  # Montezuma's Revenge counts frames in this byte.


def make(copies=1, seed=0, first_copy=0, device="cpu", **settings):
    setup = Setup(copies, seed, torch.device(device), first_copy=first_copy)
    return Atari(AtariConfig(**settings), setup)


def blueprint(**settings):
    return Atari.blueprint(AtariConfig(**settings))


def random_actions(steps, copies=1, actions=18):
    return torch.from_numpy(np.random.PCG64(0).random_raw((steps, copies)).astype(int) % actions)


def play(env, actions):
    """Everything that the steps gave, as one row of bytes per copy."""
    fields = []
    for action in actions:
        step = env.step(action.to(env.setup.device))
        given = [field for field in (*step[:5], *step.facts[:3]) if field is not None]
        fields += [field.cpu().reshape(len(action), -1).view(torch.uint8) for field in given]
    return torch.cat(fields, dim=1)


def from_reset(env, actions):
    env.reset()
    return play(env, actions)


@pytest.mark.skipif("FARROOM_TEST_DATA" not in os.environ, reason="FARROOM_TEST_DATA is not set")
def test_a_recorded_playthrough_gives_each_reward_71500_points_and_24_rooms():
    file = Path(os.environ["FARROOM_TEST_DATA"], "montezuma-playthrough.csv")
    actions, rewards = torch.from_numpy(np.loadtxt(file, int, delimiter=",", skiprows=1)).T
    env = make(observation="ram", frame_skip=1, sticky=0.0, max_frames=60_000)
    env.reset()
    earned, rooms, cells, rams = [], [], [], []
    for action in actions[:, None]:
        step = env.step(action)
        earned.append(step.reward.item())
        rooms.append(step.facts.room.item())
        cells.append(step.facts.cell.item())
        rams.append(step.final_observation[0].numpy())
    assert earned == rewards.tolist()
    assert (sum(earned[:3000]), len(set(rooms[:3000]))) == (3_600, 7)
    assert (sum(earned), set(rooms)) == (71_500, set(range(24)))
    assert [cell // (montezuma.CELLS // 24) for cell in cells] == rooms

    # In three levels, finding a key sets one bit of what is carried, and using one clears a bit.
    ram = np.stack(rams)
    state = montezuma.true_state(ram)
    bits = np.diff(np.bitwise_count(state[:, TrueState.CARRIED]).astype(int))
    keys = np.diff(np.bitwise_count(ram[:, montezuma.INVENTORY] & montezuma.KEYS).astype(int))
    assert np.count_nonzero(keys) == 25
    assert bits[keys != 0].tolist() == keys[keys != 0].tolist()

    # The top bit is set in each level's last room, until the last second of the level.
    timed = (state[:, TrueState.CARRIED] >> montezuma.DOORS + montezuma.ROOMS).astype(bool)
    (stops,) = np.nonzero(timed[:-1] & ~timed[1:])
    (ends,) = np.nonzero(np.diff(state[:, TrueState.LEVEL]))
    assert len(stops) == len(ends) >= 2
    assert (abs(ends - stops) < 60).all()
    assert set(state[timed, TrueState.ROOM]) == {15}


def test_the_true_state_tells_apart_which_keys_were_found_and_whether_one_was_wasted():
    start = make(observation="ram").reset()[0].numpy()

    def carried(key_rooms, doors_opened):
        ram = start.copy()
        for room in key_rooms:
            ram[montezuma.OBJECTS + room // 2] ^= 1 if room % 2 else 16
        ram[montezuma.OBJECTS] ^= (0b0100, 0b1100)[doors_opened - 1]
        ram[montezuma.INVENTORY] = (0, 0b10, 0b110)[len(key_rooms) - doors_opened]
        return int(montezuma.true_state(ram[None])[0, TrueState.CARRIED])

    one_key = [carried([1, 7], 1), carried([1, 14], 1), carried([1, 7, 14], 2)]
    assert len(set(one_key)) == 3
    assert [each.bit_count() for each in (*one_key, carried([1, 7, 14], 1))] == [7, 7, 7, 8]


def test_a_treasure_room_whose_clock_has_stopped_carries_less_than_one_whose_clock_runs():
    ram = make(copies=2, observation="ram").reset().numpy()
    ram[0, montezuma.TREASURE_CLOCK] = 0
    running, stopped = montezuma.true_state(ram)[:, TrueState.CARRIED].tolist()
    assert (running & stopped, (running ^ stopped).bit_count()) == (stopped, 1)


@pytest.mark.parametrize(
    ("observation", "version", "digest"),
    [("ram", 1, "496cc2344f5c1917"), ("pixels", 1, "865ce062a22db3ad")],
)
def test_trajectories_change_only_with_the_version(observation, version, digest):
    env = make(copies=2, observation=observation, max_frames=500)
    played = from_reset(env, random_actions(200, 2)).numpy().tobytes()
    found = hashlib.sha256(played).hexdigest()[:16]
    assert (Atari.blueprint(env.config).version, found) == (version, digest)


def test_the_experts_actions_change_only_with_the_version():
    ram = np.random.PCG64(0).random_raw((20_000, 128)).astype(np.uint8)
    ram[:, montezuma.ROOM] = montezuma.FIRST_ROOM
    ram[::2, 56] = 0  # The button is free, so that jumps occur.
    found = hashlib.sha256(bytes(map(expert.act, ram.tolist()))).hexdigest()[:16]
    assert (blueprint().version, found) == (1, "d38573c1a0cdc8ce")


@pytest.mark.parametrize(
    ("game", "frame_skip"),
    [("montezuma_revenge", 4), ("solaris", 4), ("enduro", 1), ("air_raid", 3)],
)
def test_pixels_equal_the_standard_preprocessing_of_a_bare_emulator(game, frame_skip):
    ale = games.load_emulator(ale_py.roms.get_rom_path(game))
    ale.reset_game()
    moves = ale.getMinimalActionSet()
    env = make(game=game, frame_skip=frame_skip, sticky=0.0)
    frames = [cv2.resize(ale.getScreenGrayscale(), (84, 84), interpolation=cv2.INTER_AREA)] * 4
    assert np.array_equal(env.reset()[0], frames)
    for action in random_actions(150, actions=len(moves)):
        screens, reward = [], 0
        for _ in range(frame_skip):
            reward += ale.act(moves[action])
            screens.append(ale.getScreenGrayscale())
        brighter = np.max(screens[-2:], axis=0)
        frames = [*frames[1:], cv2.resize(brighter, (84, 84), interpolation=cv2.INTER_AREA)]
        step = env.step(action)
        assert np.array_equal(step.observation[0], frames)
        assert step.reward == reward
    assert np.array_equal(env.render(), ale.getScreenRGB())


def test_a_step_is_four_frames_and_the_limit_cuts_the_last_one_short():
    env = make(observation="ram", max_frames=10)
    start = env.reset()
    steps = [env.step(torch.tensor([0])) for _ in range(Atari.blueprint(env.config).horizon)]
    counters = [
        step.final_observation[0, FRAME_COUNTER] - start[0, FRAME_COUNTER] for step in steps
    ]
    assert counters == [4, 8, 10]
    assert [bool(step.truncated) for step in steps] == [False, False, True]
    assert not any(step.terminated for step in steps)
    assert torch.equal(steps[-1].observation, start)


def test_only_the_last_life_ends_an_episode_and_only_that_copy_restarts():
    env = make(copies=2, sticky=0.0)
    start = env.reset()
    screen = env.render()
    walk_off_and_idle = torch.tensor([expert.LEFT, expert.NOOP])
    steps = []
    while not (steps and steps[-1].terminated[0]):
        steps.append(env.step(walk_off_and_idle))
    last = steps[-1]
    assert len(steps) > 80  # One fall takes under 25 steps.
    assert not any(step.facts.success.any() for step in steps)
    assert (last.terminated.tolist(), last.truncated.tolist()) == ([True, False], [False, False])
    assert torch.equal(last.final_observation[:, :3], steps[-2].observation[:, 1:])
    assert torch.equal(last.observation[0], start[0])
    assert torch.equal(last.observation[1], last.final_observation[1])
    assert np.array_equal(env.render(), screen)
    for first_time in steps[:10]:
        assert torch.equal(env.step(walk_off_and_idle).observation[0], first_time.observation[0])


def test_a_game_that_ends_at_the_limit_is_terminated_and_not_truncated():
    def play_out(max_frames):
        env = make(observation="ram", frame_skip=1, sticky=0.0, max_frames=max_frames)
        env.reset()
        for frames in itertools.count(1):
            step = env.step(torch.tensor([expert.LEFT]))
            if step.terminated or step.truncated:
                return frames, bool(step.terminated), bool(step.truncated)

    frames, *_ = play_out(5_000)
    assert play_out(frames) == (frames, True, False)


@pytest.mark.parametrize("sticky", [0.0, 0.25])
def test_each_frame_keeps_the_previous_action_with_the_sticky_chance(sticky):
    env = make(observation="ram", frame_skip=1, sticky=sticky)
    env.reset()
    held, kept = expert.NOOP, []
    for _ in range(3_000):
        # Byte 102 is the joystick, with bit 4 clear for up, which moves nothing at the start.
        asked = expert.UP if held == expert.NOOP else expert.NOOP
        joystick = env.step(torch.tensor([asked])).observation[0, 102]
        held = expert.NOOP if joystick & 0x10 else expert.UP
        kept.append(held != asked)
    assert np.mean(kept) == pytest.approx(sticky, rel=0.1)
    assert not sticky or kept[:1024] != kept[1024:2048]


def test_randomness_follows_the_seed_the_copy_and_the_episode():
    actions = random_actions(40).repeat(2, 2)
    settings = {"observation": "ram", "max_frames": 160}
    both = from_reset(make(copies=2, **settings), actions)
    assert torch.equal(from_reset(make(first_copy=1, **settings), actions[:, :1])[0], both[1])
    assert not torch.equal(both[0], both[1])
    assert not torch.equal(from_reset(make(seed=1, **settings), actions[:, :1])[0], both[0])
    assert not torch.equal(*both[0].chunk(2))


def starts_of_a_bare_emulator(game, episodes):
    """The RAM after each of ALE's own resets, with these actions played between them."""
    ale = games.load_emulator(ale_py.roms.get_rom_path(game))
    moves, starts = ale.getMinimalActionSet(), []
    for actions in episodes:
        ale.reset_game()
        starts.append(ale.getRAM().tobytes())
        for action in actions:
            ale.act(moves[action % len(moves)])
    return starts


@pytest.mark.parametrize(
    ("game", "version"),
    [("private_eye", 2), ("solaris", 2), ("montezuma_revenge", 1), ("pitfall", 1), ("venture", 1)],
)
def test_episodes_start_as_ales_reset_starts_them(game, version):
    episodes = random_actions(6, 37)
    env = make(game=game, observation="ram", frame_skip=1, sticky=0.0, max_frames=37)
    found = Atari.blueprint(env.config)
    for _ in range(2):  # A second `reset` begins the same sequence.
        seen, starts = env.reset(), []
        for actions in episodes:
            starts.append(seen.numpy().tobytes())
            for action in actions:
                seen = env.step(action[None] % found.spaces.actions).observation
        assert starts == starts_of_a_bare_emulator(game, episodes.tolist())
    assert (found.version, found.repeatable) == (version, len(set(starts)) == 1)


@pytest.mark.slow
def test_every_game_whose_start_is_restored_has_only_one_start():
    rng = np.random.default_rng(0)
    episodes = [rng.integers(18, size=length).tolist() for length in rng.integers(150, size=24)]
    for game in set(ale_py.roms.get_all_rom_ids()) - games.VARYING_STARTS:
        path = ale_py.roms.get_rom_path(game)
        if path is not None and ale_py.ALEInterface.isSupportedROM(str(path)) is not None:
            restored = games.load_emulator(path).getRAM().tobytes()
            assert set(starts_of_a_bare_emulator(game, episodes)) == {restored}, game


def test_shuffled_ram_changes_every_observation_and_nothing_else():
    settings = {"copies": 2, "observation": "ram", "max_frames": 1000}
    plain, shuffled = make(**settings), make(**settings, ram_shuffle_seed=0)
    order = list(Atari.blueprint(shuffled.config).observation_order)
    assert sorted(order) == list(range(128)) != order
    assert torch.equal(shuffled.reset(), plain.reset()[:, order])
    for _ in range(260):  # Past the end of the first episode.
        action = plain.expert()
        assert torch.equal(shuffled.expert(), action)
        true, seen = plain.step(action), shuffled.step(action)
        assert torch.equal(seen.observation, true.observation[:, order])
        assert torch.equal(seen.final_observation, true.final_observation[:, order])
        assert all(map(torch.equal, seen.facts[:3], true.facts[:3]))
    where, snapshots = torch.tensor([True, False]), plain.snapshot(torch.tensor([1, 0]))
    (true, true_facts), (seen, facts) = (
        env.restore(where, snapshots, anew=True) for env in (plain, shuffled)
    )
    assert torch.equal(seen, true[:, order])
    assert torch.equal(facts.cell, true_facts.cell)


def test_each_shuffle_seed_has_its_own_fixed_order_and_pixels_have_none():
    first, second = (blueprint(observation="ram", ram_shuffle_seed=seed) for seed in (0, 1))
    assert first.observation_order[:4] == (11, 92, 113, 3) != second.observation_order[:4]
    with pytest.raises(ValueError, match='needs observation = "ram"'):
        blueprint(ram_shuffle_seed=0)


def test_the_shuffle_enters_the_protocol_only_when_it_is_set():
    def protocol(**settings):
        task = {"env": "atari", "observation": "ram", **settings}
        return resolve_task(read_suite({"steps": 8, "tasks": {"t": task}}), "t").protocol

    assert "env.ram_shuffle_seed" not in protocol()
    assert protocol(ram_shuffle_seed=0) == protocol() | {"env.ram_shuffle_seed": 0}


def test_start_noops_delay_each_episode_by_up_to_that_many_frames():
    undelayed = make(observation="ram").reset()[0, FRAME_COUNTER]
    env = make(observation="ram", start_noops=3, max_frames=1)
    env.reset()
    starts = [env.step(torch.tensor([0])).observation[0, FRAME_COUNTER] for _ in range(40)]
    assert {int(start - undelayed) for start in starts} == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("game", "observation"),
    [
        ("montezuma_revenge", "pixels"),
        ("montezuma_revenge", "ram"),
        ("breakout", "pixels"),
        ("solaris", "pixels"),
    ],
)
def test_a_saved_state_continues_exactly_in_another_environment(game, observation):
    settings = {"game": game, "observation": observation, "sticky": 0.5, "max_frames": 1_100}
    env, other = make(**settings), make(**settings)
    env.reset()
    actions = random_actions(300, actions=Atari.blueprint(env.config).spaces.actions)
    for stretch in actions.chunk(20):
        file = io.BytesIO()
        torch.save(env.state_dict(), file)
        other.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
        assert np.array_equal(other.render(), env.render())
        if game == games.MONTEZUMA:
            assert other.expert() == env.expert()
        assert torch.equal(play(other, stretch), play(env, stretch))
        play(other, actions[:3])


@pytest.mark.parametrize("observation", ["pixels", "ram"])
def test_a_steps_tensors_belong_to_the_caller(observation):
    actions = random_actions(6)
    env = make(observation=observation, max_frames=16)
    env.reset()
    kept = [env.step(action) for action in actions]
    env.reset().zero_()
    for action, earlier in zip(actions, kept, strict=True):
        step = env.step(action)
        assert all(map(torch.equal, step[:5], earlier[:5]))
        step.observation.zero_()
        step.final_observation.zero_()


@pytest.mark.parametrize(("game", "byte"), [("pitfall", 1), ("private_eye", 92), ("venture", 90)])
def test_other_games_have_rooms_but_no_cells_or_success(game, byte):
    env = make(game=game, observation="ram")
    env.reset()
    step = env.step(torch.tensor([0]))
    assert step.facts.room == step.final_observation[0, byte]
    assert step.facts.cell is step.facts.success is env.atlas() is None
    assert not blueprint(game=game).has_expert


def test_a_game_with_no_known_room_byte_reports_no_rooms():
    env = make(game="solaris", observation="ram")
    env.reset()
    assert env.step(torch.tensor([0])).facts.room is blueprint(game="solaris").rooms is None


def test_the_blueprint_pins_the_rom_and_gives_only_published_ranges():
    rom = ale_py.roms.get_rom_path("montezuma_revenge").read_bytes()
    assert blueprint().digests == {"rom": hashlib.sha256(rom).hexdigest()}
    assert blueprint().score_range == (0, 4753.3)
    assert blueprint().score_bounds == (0, None)
    assert blueprint(game="breakout").score_range is None
    assert blueprint(game="breakout").spaces.actions == 4
    assert blueprint(game="breakout", all_actions=True).spaces.actions == 18


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("montezuma", "nearest is 'montezuma_revenge'"),
        ("PrivateEye", "nearest is 'private_eye'"),
        ("combat", "cannot run 'combat'"),
    ],
)
def test_a_wrong_game_is_refused(game, message):
    with pytest.raises(ValueError, match=message):
        blueprint(game=game)


def test_wrong_actions_and_overlapping_steps_are_refused():
    env = make(observation="ram")
    env.reset()
    for wrong in ([-1], [18], [0, 0]):
        with pytest.raises(ValueError, match="1 actions from 0 to 17"):
            env.step(torch.tensor(wrong))
    wait = env.step_later(torch.tensor([0]))
    with pytest.raises(RuntimeError, match="under way"):
        env.state_dict()
    wait()
    with pytest.raises(RuntimeError, match="already"):
        wait()


def test_the_atlas_puts_each_cell_in_its_room_of_the_pyramid():
    atlas = make().atlas()
    assert len(np.unique(atlas.boxes, axis=0)) == blueprint().cells
    assert (atlas.boxes[:, :2] + atlas.boxes[:, 2:] <= atlas.picture.shape[1::-1]).all()

    def place(room, x=77, y=235):
        ram = np.zeros((1, 128), np.uint8)
        ram[0, [montezuma.ROOM, montezuma.X, montezuma.Y]] = room, x, y
        return atlas.boxes[montezuma.cell(ram)[0], :2]

    assert list(atlas.boxes[atlas.landmarks["start"], :2]) == list(place(1))
    lefts, tops = np.transpose([place(room) for room in (1, 5, 11, 19)])
    assert len(set(lefts)) == 1
    assert (np.diff(tops) > 0).all()
    assert (place(1, x=133, y=148) > place(1)).all()


@pytest.mark.gpu
@pytest.mark.parametrize("observation", ["pixels", "ram"])
def test_a_gpu_gives_the_same_steps_as_the_cpu(observation):
    actions, settings = random_actions(60, 2), {"observation": observation, "max_frames": 100}
    on_card = make(2, device="cuda", **settings)
    assert on_card.reset().is_cuda
    assert on_card.expert().is_cuda
    assert torch.equal(play(on_card, actions), from_reset(make(2, **settings), actions))


def test_pongs_point_rate_counts_each_point():
    env = make(game="pong", observation="ram")
    env.reset()
    steps = [env.step(action) for action in random_actions(400, actions=6)]
    points = sum(step.facts.metrics["point_rate"].item() for step in steps)
    assert points == steps[-1].final_observation[0, 13:15].sum() > 3  # The two sides' scores.
