import ale_py
import gymnasium
import pytest
from ale_py.vector_env import AtariVectorEnv
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

from farroom_suites.envs.atari.environment import Atari
from farroom_suites.envs.maze.environment import Maze
from farroom_suites.envs.platformer.environment import Platformer
from tests.benchmarks.sides import stepping

pytestmark = pytest.mark.bench

COPIES, LENGTH = 16, 64


@pytest.mark.parametrize(
    ("kind", "task"),
    [(Maze, {}), (Maze, {"tv": "static", "sticky": 0.25}), (Platformer, {"sticky": 0.25})],
    ids=["maze", "noisy-maze", "platformer"],
)
def test_1024_copies(race, cores, kind, task):
    race(stepping(kind, task, 1024, 64))


def ale_vector_env(cores):
    return AtariVectorEnv(
        "montezuma_revenge",
        COPIES,
        num_threads=cores,
        repeat_action_probability=0.25,
        noop_max=0,
        use_fire_reset=False,
        max_num_frames_per_episode=18_000,
    )


def preprocessed():
    gymnasium.register_envs(ale_py)
    env = gymnasium.make("ALE/MontezumaRevenge-v5", frameskip=1, max_num_frames_per_episode=18_000)
    return FrameStackObservation(AtariPreprocessing(env, noop_max=0), 4)


def gymnasium_preprocessing(cores):
    vector = gymnasium.vector
    return (vector.SyncVectorEnv if cores == 1 else vector.AsyncVectorEnv)([preprocessed] * COPIES)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("peer", [ale_vector_env, gymnasium_preprocessing])
def test_montezuma_pixels(race, cores, peer, count):
    cores(count)
    env = peer(count)
    env.reset(seed=0)

    def play():
        for _ in range(LENGTH):
            env.step(env.action_space.sample())
        return COPIES * LENGTH

    race(stepping(Atari, {}, COPIES, LENGTH, cores=count), play, rounds=9)
    env.close()
