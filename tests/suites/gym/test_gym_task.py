import hashlib

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

from farroom.api import Setup
from farroom.measuring.demonstrations import random_play
from farroom.measuring.evaluation import play
from farroom_suites.envs.gym_task import GymConfig, GymTask

LARGEST = np.finfo(np.float32).max


class Counter(gymnasium.Env):
    """Counts to `length` in an array that it reuses, and only then says whether it succeeded."""

    observation_space = spaces.Box(0, 100, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, length=3):
        self.length, self.count = length, np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.count[:] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        over = self.count[0] == self.length
        return self.count, 100 * self.count[0], over, False, {"is_success": action} if over else {}


@pytest.fixture
def fixed(register):
    """A task that always shows one observation, and the list of the actions that reach it."""

    def fixed(
        observation_space=Counter.observation_space, shown=(0,), actions=Counter.action_space
    ):
        received = []

        class Fixed(gymnasium.Env):
            def __init__(self):
                self.observation_space, self.action_space = observation_space, actions

            def reset(self, *, seed=None, options=None):
                return shown, {}

            def step(self, action):
                received.append(action)
                return shown, 0, True, False, {}

        return make(register(Fixed)), received

    return fixed


def make(name, copies=1, seed=0, first_copy=0, **settings):
    setup = Setup(copies, seed, torch.device("cpu"), first_copy=first_copy)
    return GymTask(GymConfig(id=name, **settings), setup)


def blueprint(name, **settings):
    return GymTask.blueprint(GymConfig(id=name, **settings))


def test_an_episode_restarts_in_its_last_step_which_keeps_the_final_observation(register):
    env = make(register(Counter), copies=2)
    env.reset()
    steps = [env.step(torch.tensor([0, 1])) for _ in range(4)]
    assert [step.final_observation[0].item() for step in steps] == [1, 2, 3, 1]
    assert [step.observation[0].item() for step in steps] == [1, 2, 0, 1]
    assert [step.reward[0].item() for step in steps] == [100, 200, 300, 100]
    assert [step.terminated[0].item() for step in steps] == [False, False, True, False]
    assert [step.facts.success.tolist() for step in steps[1:3]] == [[False, False], [False, True]]


@pytest.mark.parametrize(("length", "ending"), [(2, (True, False)), (3, (False, True))])
def test_the_time_limit_truncates_only_what_did_not_terminate(register, length, ending):
    env = make(register(Counter), options={"length": length}, max_steps=2)
    env.reset()
    *_, last = (env.step(torch.tensor([0])) for _ in range(2))
    assert (last.terminated.item(), last.truncated.item()) == ending


def test_the_horizon_is_the_setting_then_the_ids_limit_then_a_default():
    assert blueprint("CartPole-v1", max_steps=900).horizon == 900
    assert blueprint("CartPole-v1").horizon == 500
    assert blueprint("CliffWalking-v1").horizon == 27_000


@pytest.mark.parametrize(
    ("name", "options", "horizon", "version"),
    [
        ("PongNoFrameskip-v4", {}, 108_000, 2),
        ("Pong-v4", {}, 54_000, 2),  # It skips 2 to 4 frames.
        ("ALE/Pong-v5", {}, 27_000, 1),
        ("ALE/Pong-v5", {"frameskip": 1}, 108_000, 2),
        ("ALE/Pong-v5", {"max_num_frames_per_episode": 10}, 3, 1),
    ],
)
def test_an_atari_id_runs_to_its_own_limit_of_frames(name, options, horizon, version):
    found = blueprint(name, options=options)
    assert (found.horizon, found.version, found.score_bounds) == (horizon, version, (-21, 21))


def test_a_time_limit_inside_the_entry_point_is_the_horizon(register):
    name = register(lambda: gymnasium.wrappers.TimeLimit(Counter(), 50_000))
    assert (blueprint(name).horizon, blueprint(name).version) == (50_000, 2)


@pytest.mark.parametrize(
    "name",
    [
        *("Acrobot-v1", "Blackjack-v1", "CartPole-v1", "CliffWalking-v1", "FrozenLake-v1"),
        *("MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"),
    ],
)
def test_random_play_scores_within_the_bounds(name):
    config = GymConfig(id=name, max_steps=20)
    found = GymTask.blueprint(config)
    played = play(make(name, 4, max_steps=20), found, random_play(found.spaces, 0), 16)
    low, high = found.score_bounds
    assert low <= played.episodes()["score"].min() <= played.episodes()["score"].max() <= high


def test_options_that_change_the_rewards_leave_the_score_unbounded():
    assert blueprint("CartPole-v1", options={"sutton_barto_reward": True}).score_bounds == (
        None,
        None,
    )
    assert blueprint("FrozenLake-v1", options={"is_slippery": False}).score_bounds == (0, 1)


def test_success_and_score_range_are_absent_unless_known():
    env = make("CartPole-v1")
    env.reset()
    assert env.step(torch.tensor([0])).facts.success is None
    assert not blueprint("CartPole-v1").has_success
    assert blueprint("CartPole-v1").score_range == (0, 500)
    assert blueprint("CartPole-v1", max_steps=50).score_range is None
    assert blueprint("CartPole-v1", options={"sutton_barto_reward": True}).score_range is None
    assert blueprint("Pendulum-v1").score_range is None


def test_starts_follow_the_seed_and_the_copy():
    env = make("CartPole-v1", copies=2)
    both = env.reset()
    assert torch.equal(env.reset(), both)
    assert torch.equal(make("CartPole-v1", first_copy=1).reset()[0], both[1])
    assert not torch.equal(both[0], both[1])
    assert not torch.equal(make("CartPole-v1", seed=1).reset()[0], both[1])


def test_neither_later_episodes_nor_a_resumed_run_repeat_the_first_start():
    env, resumed = make("CartPole-v1", max_steps=1), make("CartPole-v1", max_steps=1)
    first = env.reset()
    assert not torch.equal(env.step(torch.tensor([0])).observation, first)
    resumed.load_state_dict(env.state_dict())
    assert not torch.equal(resumed.reset(), first)
    assert not blueprint("CartPole-v1").restorable


def test_trajectories_change_only_with_the_version():
    env = make("FrozenLake-v1", copies=2)
    env.reset()
    places = [env.step(torch.tensor([1, 2])).final_observation.argmax(1) for _ in range(100)]
    found = hashlib.sha256(torch.cat(places).numpy().tobytes()).hexdigest()[:16]
    assert (blueprint("FrozenLake-v1").version, found) == (1, "a79738b8ce3f9f87")


IMAGE = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)
PLANES = IMAGE.transpose(2, 0, 1)


@pytest.mark.parametrize(
    ("space", "shown", "expected"),
    [
        (spaces.Box(0, 255, (4, 5, 3), np.uint8), IMAGE, PLANES),
        (spaces.Box(0, 255, (3, 4, 5), np.uint8), PLANES, PLANES),
        (spaces.Box(0, 255, (4, 5), np.uint8), PLANES[0], PLANES[:1]),
        (spaces.Box(0, 9, (2, 1), np.float64), np.array([[1.0], [2.0]]), np.float32([1, 2])),
        (spaces.Box(0, 255, (4, 5, 3), np.uint8), IMAGE.astype(np.float64), PLANES),
        (spaces.Box(0, 255, (3, 4, 5), np.uint8), PLANES.tolist(), PLANES),
        (spaces.Box(0, 255, (4, 5, 1), np.uint8), PLANES[0], PLANES[:1]),
        (spaces.Box(0, 9, (1,)), 7, np.float32([7])),
        (spaces.Box(0, 9, ()), np.array([7.0]), np.float32([7])),
        (spaces.Discrete(3, start=-1), np.array([1.0]), np.float32([0, 0, 1])),
        (spaces.MultiDiscrete([2, 2]), [1.0, 0.0], np.float32([0, 1, 1, 0])),
        (spaces.Discrete(3, start=1), 2, np.float32([0, 1, 0])),
        (
            spaces.Dict(a=spaces.Discrete(2), b=spaces.Tuple([spaces.Box(0, 9, (1,))])),
            {"a": 0, "b": ([7],)},
            np.float32([1, 0, 7]),
        ),
    ],
)
def test_images_become_planes_of_bytes_and_the_rest_float_vectors(fixed, space, shown, expected):
    env, _ = fixed(space, shown)
    observation, promised = env.reset()[0], GymTask.blueprint(env.config).spaces
    np.testing.assert_array_equal(observation.numpy(), expected, strict=True)
    assert (promised.shape, promised.dtype) == (observation.shape, observation.dtype)


@pytest.mark.parametrize(
    ("space", "shown", "message"),
    [
        (spaces.Box(0, 255, (4, 5, 3), np.uint8), PLANES, r"shape \(3, 4, 5\)"),
        (spaces.Box(0, 9, (2,)), [1, 2, 3], r"shape \(3,\)"),
        (spaces.Discrete(3, start=1), 0, "observation 0 is not in its space"),
        (spaces.Discrete(3), 1.5, "observation 1.5 is not in its space"),
    ],
)
def test_an_observation_that_cannot_be_cast_to_its_space_is_refused(fixed, space, shown, message):
    with pytest.raises(ValueError, match=message):
        fixed(space, shown)[0].reset()


@pytest.mark.parametrize("wrap", [np.array, lambda x: np.array([x]), lambda x: [x], torch.tensor])
def test_rewards_and_flags_may_be_arrays_of_one_element(register, wrap):
    class Wrapped(Counter):
        def step(self, action):
            seen, reward, over, *_ = super().step(action)
            return seen, wrap(reward), wrap(over), wrap(False), {"is_success": wrap(False)}

    env = make(register(Wrapped), options={"length": 2})
    env.reset()
    steps = [env.step(torch.tensor([0])) for _ in range(2)]
    assert [step.reward.tolist() for step in steps] == [[100], [200]]
    assert [step.terminated.tolist() for step in steps] == [[False], [True]]
    assert not any(step.truncated or step.facts.success for step in steps)


def test_a_reward_of_several_numbers_is_refused(register):
    class Several(Counter):
        def step(self, action):
            return self.count, np.ones(2), False, False, {}

    env = make(register(Several))
    env.reset()
    with pytest.raises(ValueError, match=r"reward is .*expected a single number"):
        env.step(torch.tensor([0]))


@pytest.mark.parametrize("takes_it", [False, True])
def test_only_drawing_asks_for_a_render_mode_and_the_constructor_need_not_take_it(
    register, takes_it
):
    class Plain(Counter):
        metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
        picture = IMAGE

        def render(self):
            return self.picture if self.render_mode == "rgb_array" else None

    class Prepared(Plain):
        def __init__(self, render_mode=None):
            super().__init__()
            self.picture = IMAGE if render_mode else None

    config, cpu = GymConfig(id=register(Prepared if takes_it else Plain)), torch.device("cpu")
    assert GymTask(config, Setup(1, 0, cpu))._own.envs[0].render_mode is None
    env = GymTask(config, Setup(1, 0, cpu, rendering=True))
    env.reset()
    assert np.array_equal(env.render(), IMAGE)


def test_a_part_with_no_fixed_size_is_left_out_with_a_warning(fixed):
    space = spaces.Dict(place=spaces.Discrete(2), words=spaces.Sequence(spaces.Discrete(9)))
    with pytest.warns(UserWarning, match="left out.*words"):
        env, _ = fixed(space, {"place": 1, "words": (3, 4)})
    assert env.reset().tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("space", "count", "action", "expected"),
    [
        (spaces.Discrete(3, start=-1), 3, 0, -1),
        (spaces.MultiDiscrete([2, 3], start=[0, 10]), 6, 5, [1, 12]),
        (spaces.MultiBinary(3), 8, 6, [1, 1, 0]),
        (spaces.Box(0, 10, (2, 2)), 4, [-1.0, 0.0, 0.5, 7.0], [[0, 5], [7.5, 10]]),
        (spaces.Box(-np.inf, np.inf, (2,)), 2, [0.5, -3.0], [0.5, -3]),
        (spaces.Box(0, np.inf, (2,)), 2, [3.0, -3.0], [3, 0]),
        (spaces.Box(np.float32([0, -np.inf]), np.float32([10, 5])), 2, [0.0, 4.0], [5, 4]),
        (spaces.Box(-LARGEST, LARGEST, (1,)), 1, [3.0], [3]),
        (spaces.Box(0, 10, (1,), np.int64), 1, [0.55], [8]),
    ],
)
def test_actions_reach_the_environment_in_its_own_space(fixed, space, count, action, expected):
    env, received = fixed(actions=space)
    env.reset()
    env.step(torch.tensor([action]))
    assert GymTask.blueprint(env.config).spaces.actions == count
    assert np.array_equal(received[-1], expected)
    assert space.contains(received[-1])
    recorded = received[-1]
    env.step(torch.from_numpy(GymTask.gymnasium_format(env.config).action(recorded))[None])
    assert np.array_equal(received[-1], recorded)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"actions": spaces.MultiBinary(20)}, "1,048,576 combinations"),
        ({"actions": spaces.Text(3)}, "is not Discrete"),
        ({"observation_space": spaces.Sequence(spaces.Discrete(2))}, "no fixed size"),
    ],
)
def test_unusable_spaces_are_refused(fixed, given, message):
    with pytest.raises(ValueError, match=message):
        fixed(**given)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("CartPol-v1", {}, "nearest is 'CartPole-v1'"),
        ("CartPole", {}, "nearest is 'CartPole-v1'"),
        ("no_such_module:CartPole-v1", {}, "cannot import"),
        (".relative:CartPole-v1", {}, "cannot import"),
        ("CartPole-v1", {"gravty": 1}, "gravty"),
        ("CartPole-v1", {"max_episode_steps": 5}, "write max_steps"),
    ],
)
def test_wrong_ids_and_options_are_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        blueprint(name, options=options)


def test_a_module_before_the_id_is_imported():
    assert blueprint("farroom_suites.gym:farroom/Maze-v0").has_success


def test_atari_ids_give_colour_pixels_and_a_picture():
    env = make("ALE/Pong-v5", max_steps=5)
    assert np.array_equal(env.reset()[0].permute(1, 2, 0), env.render())
    assert GymTask.blueprint(env.config).frames_per_step == 4


def test_the_digest_follows_the_registered_arguments_and_not_their_addresses(monkeypatch):
    def digest(length, max_steps):
        arguments = {"length": length, "helper": object()}
        spec = gymnasium.envs.registration.EnvSpec(
            "Pinned-v0", lambda length, helper: Counter(length), kwargs=arguments
        )
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return blueprint(spec.id, max_steps=max_steps).digests

    assert digest(3, max_steps=1) == digest(3, max_steps=2) != digest(4, max_steps=3)
