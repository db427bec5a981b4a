import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

from farroom.api import Setup, Spaces, Stateful
from farroom.errors import InputError
from farroom.experts import minari_sets
from farroom.experts.export import export
from farroom.experts.taught import taught
from farroom.measuring.trial import Trial
from farroom.planning.plan import Selection, make_plan
from farroom.planning.suite_file import read_suite
from farroom_suites.envs.atari.environment import Atari
from farroom_suites.envs.maze.environment import Maze
from tests import gym_toys
from tests.harness.studies import TOY_SUITE, Study
from tests.harness.toys import Corridor

CPU = torch.device("cpu")
WALK = {"env": "tests.harness.toys:Corridor", "has_expert": False}
TWO_EPISODES = "episode,action\n" + "a,1\n" * 4 + "b,1\nb,0\n"


def planned(**task):
    agents = {"viewer": {"use": "tests.harness.toys:Viewer"}}
    suite = read_suite({"steps": 8, "tasks": {"task": task}, "agents": agents})
    return make_plan(suite, Selection(), "cpu", 1).pairs[0]


def shown(pair, seed=0):
    trial = Trial(pair.spec(seed, CPU))
    trial.close()
    return trial.agent.context.demonstrations


@pytest.fixture
def actions(tmp_path):
    path = tmp_path / "actions.csv"
    path.write_text(TWO_EPISODES)
    return path


@pytest.fixture
def minari(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    return pytest.importorskip("minari")


def test_an_action_file_becomes_demonstrations_without_their_rewards(actions):
    pair = planned(**WALK, demonstrations_from=str(actions))
    batch = shown(pair)
    assert batch.observation[:, 0, 0].tolist() == [0, 1, 2, 3, 0, 1]
    assert batch.final_observation[:, 0, 0].tolist() == [1, 2, 3, 4, 1, 0]
    assert batch.terminated[:, 0].tolist() == [0, 0, 0, 1, 0, 0]
    assert batch.truncated[:, 0].tolist() == [0, 0, 0, 0, 0, 1]
    assert not batch.reward.any()
    recorded = pair.spec(0, CPU).recorded
    assert (recorded.episodes, recorded.score, recorded.success) == (2, 50, 0.5)


def test_other_demonstrations_are_another_protocol(actions):
    before = planned(**WALK, demonstrations_from=str(actions)).record.protocol_id
    actions.write_text(TWO_EPISODES.replace("b,0", "b,1"))
    assert planned(**WALK, demonstrations_from=str(actions)).record.protocol_id != before


def test_a_task_takes_the_first_episodes_and_no_more_than_there_are(actions):
    assert (
        len(shown(planned(**WALK, demonstrations_from=str(actions), demonstrations=1)).action) == 4
    )
    with pytest.raises(InputError, match=r"found 3, but .* has 2"):
        planned(**WALK, demonstrations_from=str(actions), demonstrations=3)


@pytest.mark.parametrize("observation", ["vector", "pixels"])
def test_minari_gives_back_exactly_what_a_trial_is_shown(minari, observation):
    task = {
        "env": "maze",
        "observation": observation,
        "tv": "static",
        "sticky": 0.25,
        "demonstrations": 3,
    }
    direct = planned(**task)
    written = export(direct.task, "maze/expert-v0", seed=5)
    imported = planned(**task, demonstrations_from="minari:maze/expert-v0")
    for ours, theirs in zip(shown(direct, seed=5)[:6], shown(imported)[:6], strict=True):
        assert ours.dtype == theirs.dtype
        assert torch.equal(ours, theirs)
    read = imported.task.teaching.episodes
    assert [(e.rewards.tolist(), e.success) for e in read] == [
        (e.rewards.tolist(), e.success) for e in written
    ]
    assert sum(each.rewards.sum() for each in minari.load_dataset("maze/expert-v0")) > 0
    with pytest.raises(InputError, match="already exists"):
        export(direct.task, "maze/expert-v0", seed=5)


def test_the_command_line_turns_an_action_file_into_a_data_set(minari, actions, tmp_path):
    options = ["--set", f"demonstrations_from={actions.name}", "--minari", "walk-v0"]
    finished = Study(tmp_path).command(
        "demonstrations", "suite.toml", "walk", *options, MINARI_DATASETS_PATH=tmp_path / "minari"
    )
    assert finished.output == "minari:walk-v0: episodes 2, steps 6\n"
    from_file = planned(**WALK, demonstrations_from=str(actions)).record
    assert planned(**WALK, demonstrations_from="minari:walk-v0").record == from_file
    with pytest.raises(InputError, match="Did you mean 'walk-v0'"):
        planned(**WALK, demonstrations_from="minari:wlak-v0")
    with pytest.raises(InputError, match="the data set's observations are"):
        planned(env="maze", demonstrations_from="minari:walk-v0")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_gymnasiums_images_and_action_ranges_are_converted(minari):
    pictures = np.arange(2 * 4 * 5 * 3, dtype=np.uint8).reshape(2, 4, 5, 3)
    episode = minari.data_collector.EpisodeBuffer(
        observations=pictures,
        actions=np.array([[0, 3]], np.float32),
        rewards=[1.0],
        terminations=[True],
        truncations=[False],
    )
    seen, chosen = Box(0, 255, (4, 5, 3), np.uint8), Box(0, 4, (2,))
    minari.create_dataset_from_buffers(
        "theirs-v0", [episode], observation_space=seen, action_space=chosen, jpeg_encoding=False
    )
    (read,) = minari_sets.read_episodes("theirs-v0", Spaces((3, 4, 5), torch.uint8, 2, True))
    assert read.actions.tolist() == [[-1, 0.5]]
    assert read.observations[1, :, 2, 3].tolist() == pictures[1, 2, 3].tolist()


def gymnasium_episode(env, seed, actions):
    """The observations and rewards of these actions in Gymnasium itself."""
    seen, rewards = [env.reset(seed=seed)[0]], []
    for action in actions:
        observation, reward, *_ = env.step(action)
        seen.append(observation)
        rewards.append(reward)
    return seen, rewards


def store(minari, env, seed, actions, infos=None):
    seen, rewards = gymnasium_episode(env, seed, actions)
    if isinstance(seen[0], dict):
        seen = {key: np.array([each[key] for each in seen]) for key in seen[0]}
    last = np.arange(len(actions)) == len(actions) - 1
    episode = minari.data_collector.EpisodeBuffer(
        seed=seed,
        observations=seen,
        actions=np.array(actions),
        rewards=rewards,
        terminations=last,
        truncations=last & False,
        infos=infos or {},
    )
    minari.create_dataset_from_buffers(
        "own-v0", [episode], observation_space=env.observation_space, action_space=env.action_space
    )
    return {"demonstrations_from": "minari:own-v0"}


def test_a_seed_column_starts_each_episode_where_gymnasium_did(actions):
    actions.write_text("episode,seed,action_0\na,3,0.5\na,,-1\nb,8,1\nb,8,0\n")
    pair = planned(env="gym:Pendulum-v1", demonstrations_from=str(actions))
    recordings = [(3, [[1.0], [-2.0]]), (8, [[2.0], [0.0]])]
    for episode, (seed, torques) in zip(pair.task.teaching.episodes, recordings, strict=True):
        seen, rewards = gymnasium_episode(gymnasium.make("Pendulum-v1"), seed, torques)
        np.testing.assert_allclose(episode.observations, seen, rtol=1e-6)
        np.testing.assert_allclose(episode.rewards, rewards, rtol=1e-6)


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ({"env": "gym:CartPole-v1"}, "start is random"),
        ({"env": "gym:tests.gym_toys:toys/Cue-v0"}, "start is random"),
        ({"env": "gym:tests.gym_toys:toys/Drawing-v0"}, "start is random"),
        ({"env": "gym:FrozenLake-v1"}, "play differently from seed to seed"),
        ({"env": "maze", "sticky": 0.5}, "play differently from seed to seed"),
    ],
)
def test_a_task_with_chance_in_it_needs_a_seed_column(actions, task, words):
    actions.write_text("action\n1\n0\n1\n")
    with pytest.raises(InputError, match=words):
        planned(**task, demonstrations_from=str(actions))
    actions.write_text("trial_seed,action\n0,1\n")
    first, again = (planned(**task, demonstrations_from=str(actions)).record for _ in range(2))
    assert first.protocol_id == again.protocol_id


def test_a_seed_column_is_refused_where_the_environment_ignores_its_seed(actions):
    actions.write_text("seed,action\n0,1\n")
    with pytest.raises(InputError, match="different starts for one seed"):
        planned(env="gym:tests.gym_toys:toys/Drawing-v0", demonstrations_from=str(actions))


def test_noise_that_changes_no_move_needs_no_seed(actions):
    assert (
        len(shown(planned(env="maze", tv="static", demonstrations_from=str(actions))).action) == 6
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("success_at", "success"), [("last_step", False), ("any_step", True)])
def test_a_data_set_in_the_tasks_own_spaces_takes_the_tasks_conversion(minari, success_at, success):
    infos = {"is_success": np.array([False, True, False])}
    source = store(minari, gym_toys.Nested(), 0, [np.array([1, 7]), np.array([0, 5])], infos)
    pair = planned(env="gym:tests.gym_toys:toys/Nested-v0", success_at=success_at, **source)
    (episode,) = pair.task.teaching.episodes
    assert episode.actions.tolist() == [5, 0]
    assert episode.observations.tolist() == [[1, 0, 0, 0], [0, 0, 1, 1], [1, 0, 0, 0]]
    assert episode.success is success


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_data_sets_action_that_does_not_exist_is_refused(minari):
    source = store(minari, gym_toys.Cue(), 0, [1, 2])
    with pytest.raises(InputError, match=r"episode 0: .* include 2; the task's actions are 0 to 1"):
        planned(env="gym:tests.gym_toys:toys/Cue-v0", **source)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_data_set_from_a_normalising_wrapper_brings_the_recorders_statistics(minari):
    recorder = gym_toys.normalised()
    source = store(minari, recorder, 4, [0, 1, 1, 0])
    pair = planned(env="gym:tests.gym_toys:toys/Normalised-v0", **source)
    found = pair.spec(0, CPU).recorded.statistics
    np.testing.assert_allclose(found["observation0.mean"][0], recorder.obs_rms.mean)
    export(pair.task, "again-v0", seed=0)
    again = planned(
        env="gym:tests.gym_toys:toys/Normalised-v0", demonstrations_from="minari:again-v0"
    )
    assert all(map(torch.equal, again.spec(0, CPU).recorded.statistics.values(), found.values()))


def test_a_data_set_of_ram_is_shown_in_the_order_of_the_task_that_reads_it(minari, actions):
    ram = {"env": "atari", "observation": "ram"}
    actions.write_text("seed,action\n0,3\n0,3\n")
    export(planned(**ram, ram_shuffle_seed=1, demonstrations_from=str(actions)).task, "ram-v0", 0)
    for order in ({}, {"ram_shuffle_seed": 2}):
        played, imported = (
            planned(**ram, **order, demonstrations_from=source).task.teaching.episodes[0]
            for source in (str(actions), "minari:ram-v0")
        )
        assert torch.equal(imported.observations, played.observations)


def test_a_teacher_sees_ram_in_the_order_that_it_was_trained_on():
    echo, setup = lambda seen, first: seen, Setup(1, 0, CPU)
    theirs, ours = (Atari.Config(observation="ram", ram_shuffle_seed=seed) for seed in (1, 2))
    order = Atari.blueprint(theirs).observation_order
    env = taught(Atari, lambda spaces, device: echo, order=order)(ours, setup)
    env.reset()
    assert torch.equal(env.expert(), Atari(theirs, setup).reset())


def test_a_saved_policy_demonstrates_and_answers_in_place_of_the_expert(tmp_path):
    # This teacher always goes left, and the corridor's own expert always goes right.
    teacher = Study(tmp_path / "teacher", TOY_SUITE + "lean = -1.0")
    teacher.run()
    pupils = Study(tmp_path / "pupil", TOY_SUITE.replace("toys:Drifter", "toys:Pupil"))
    (teacher.folder / "toys.py").unlink()

    def learned(*options):
        pupils.run("--seeds", 1, *options)
        (trial,) = pupils.trials().values()
        return trial.record.curve[-1].diagnostics, trial.record.protocol_id

    own, own_protocol = learned()
    taught, protocol = learned("--set", 'tasks.walk.expert_policy={run="../teacher/out", seed=1}')
    assert (own, taught) == ({"shown": 1, "asked": 1}, {"shown": 0, "asked": 0})
    assert protocol != own_protocol


def test_a_random_teacher_leaves_the_pupils_stream_alone_and_can_be_restored():
    def coin(seen, first):
        return torch.randint(2, (len(seen),))

    def answers(env, steps):
        return [(env.step(env.expert()), env.expert().tolist())[1] for _ in range(steps)]

    kind = taught(Corridor, lambda spaces, device: coin)
    env, twin = (kind(Corridor.Config(), Setup(16, 0, CPU)) for _ in range(2))
    stream = torch.get_rng_state()
    env.reset()
    twin.reset()
    answers(env, 3)
    twin.load_state_dict(env.state_dict())
    later = answers(env, 5)
    assert later == answers(twin, 5)
    assert later[0] != later[1]
    assert torch.equal(torch.get_rng_state(), stream)


def test_a_teacher_leaves_the_environment_its_goal_state_and_curriculum():
    class Graded(Corridor):
        def goal_state(self):
            return torch.tensor([4])

        def curriculum(self):
            return torch.tensor([[[3]], [[0]]])

    kind = taught(Graded, lambda spaces, device: None)
    env = kind(Corridor.Config(), Setup(1, 0, CPU))
    assert env.goal_state().tolist() == [4]
    assert env.curriculum().tolist() == [[[3]], [[0]]]


@pytest.mark.parametrize("asked_before", [False, True])
def test_a_teacher_answers_for_where_a_copy_was_placed(asked_before):
    env = taught(Maze, lambda spaces, device: lambda seen, first: seen)(
        Maze.Config(), Setup(2, 0, CPU)
    )
    start = env.reset()
    if asked_before:
        env.expert()
    placed, _ = env.restore(torch.tensor([True, False]), env.goal_state().expand(2, -1), anew=True)
    assert not torch.equal(placed[0], start[0])
    assert torch.equal(env.expert(), torch.stack([placed[0], start[1]]))


def test_asking_before_a_placement_leaves_a_teachers_memory_as_it_would_be():
    class Counter(Stateful):
        saved, calls = ("calls",), 0

        def __call__(self, seen, first):
            self.calls += 1
            return torch.tensor(self.calls)

    kind = taught(Maze, lambda spaces, device: Counter())
    env = kind(Maze.Config(), Setup(1, 0, CPU))
    env.reset()
    env.expert()
    env.restore(torch.tensor([True]), env.goal_state()[None], anew=True)
    env.step(torch.tensor([0]))
    assert env.expert() == 2
