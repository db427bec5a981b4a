"""`farroom.load_policy` and `farroom evaluate`."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

import farroom
from tests.harness.studies import Study

STORED = Path(__file__).parents[1] / "running" / "stored" / "format-1-policies"
SUITE = """
name = "mixed"
seeds = 2
steps = 256
tasks.maze = { env = "maze", columns = 3, room_size = 3, agents = ["bc"], evaluation_marks = 1 }
tasks.cue = { env = "cue", demonstrations = 64, agents = ["remembers"], evaluation_marks = 1 }
tasks.swing = { env = "gym:Pendulum-v1", agents = ["ppo"], evaluation_marks = 1, max_steps = 8 }
agents.bc = { updates = 300 }
agents.remembers = { use = "bc", recurrent = true, updates = 300, width = 32, window = 10 }
learners.bc.tasks.cue = { learning_rate = 0.005, batch_size = 480 }
agents.ppo = { epochs = 1 }
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("study"), SUITE)
    study.run()
    return study


def episode(policy, env, seed=0):
    observation, _ = env.reset(seed=seed)
    policy.reset()
    score, done = 0.0, False
    while not done:
        action = policy(observation)
        assert env.action_space.contains(action)
        observation, reward, terminated, truncated, info = env.step(action)
        score, done = score + reward, terminated or truncated
    return score, info


def test_a_policy_plays_in_a_plain_gymnasium_loop(study):
    env = gymnasium.make("farroom_suites.gym:farroom/Maze-v0", columns=3, room_size=3)
    assert episode(farroom.load_policy(study.out, task="maze", seed=1), env)[0] == 1


def test_a_policy_remembers_within_an_episode_and_forgets_at_reset(study):
    from farroom_suites.envs.gym_wrapper import GymWrapper
    from tests.trials import environment_named

    env, policy = GymWrapper(environment_named("cue")), farroom.load_policy(study.out, task="cue")
    assert farroom.load(study.out, tasks="cue").trials["success"].min() == 1
    assert all(episode(policy, env, seed)[1]["is_success"] for seed in range(12))


def test_actions_are_in_the_environments_own_units(study):
    policy = farroom.load_policy(study.out, task="swing")
    torch.manual_seed(0)
    torques = np.array([policy([1.0, 0.0, 0.0]) for _ in range(200)])
    assert (torques.shape, torques.min(), torques.max()) == ((200, 1), -2, 2)
    with pytest.raises(farroom.InputError, match="not an observation"):
        policy([1.0, 0.0])


@pytest.mark.parametrize("agent", ["ppo-rnd", "dqn"])
def test_policies_of_0_3_0_score_as_they_did(study, agent):
    torch.manual_seed(0)
    policy, env = farroom.load_policy(STORED, agent=agent), gymnasium.make("CartPole-v1")
    assert np.mean([episode(policy, env, seed)[0] for seed in range(16)]) > 40  # Chance is 22.
    assert study.command("evaluate", STORED, "--agents", agent, "--out", agent).status == 0
    again, stored = (farroom.load(f, agents=agent).trials for f in (study.folder / agent, STORED))
    assert again["score"].item() == stored["score"].item()


def evaluate(study, *options, status=0):
    finished = study.command("evaluate", "out", *options)
    assert finished.status == status, finished.output
    assert "Traceback" not in finished.output
    return finished.output


def test_evaluating_again_repeats_each_trials_score(study):
    evaluate(study)
    again, first = (farroom.load(f).trials for f in (study.out / "evaluations/again", study.out))
    assert again["score"].tolist() == first["score"].tolist()


def test_policies_are_scored_on_another_layout_and_never_pooled_with_their_run(study):
    options = ["--tasks", "maze", "--set", "layout_seed=5", "--episodes", 7, "--out", "moved"]
    evaluate(study, *options)
    moved = farroom.load(study.folder / "moved")
    assert moved.trials[["score", "episodes"]].to_numpy().tolist() == [[0, 7], [0, 7]]
    assert len(moved.episodes) == 14
    both = farroom.load(study.out, study.folder / "moved", agents="bc").tasks()
    assert both["score"].tolist() == [1, 0]
    assert "Give another --out" in evaluate(study, "--tasks", "maze", "--out", "moved", status=2)


def test_policies_are_scored_on_a_task_of_another_suite(study):
    evaluate(study, "--tasks", "maze", "--suite", "regression", "--on", "maze", "--out", "theirs")
    assert farroom.load(study.folder / "theirs").trials["score"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--on", "cue"], "maze/bc was trained on"),
        (["--on", "mase"], "Did you mean 'maze'"),
        (["--set", "stiky=0.5"], "Did you mean 'sticky'"),
        (["--episodes", 0], "evaluation_episodes"),
        (["--suite", "quick"], "needs --on"),
        (["--out", "out"], "is a run folder"),
    ],
)
def test_bad_input_is_named(study, options, message):
    assert message in evaluate(study, "--tasks", "maze", *options, status=2)
