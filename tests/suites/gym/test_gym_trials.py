"""Whole trials on users' Gymnasium environments."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers

import farroom
from farroom.errors import InputError
from farroom.experts.saved_policy import find_policy
from farroom.measuring.trial import Trial
from farroom.planning.plan import Selection, make_plan
from farroom.planning.suite_file import read_suite
from farroom.playback.watch import watch
from farroom_suites.envs.gym_task import GymTask
from tests.gym_toys import AboveAverage, Cue, normalised
from tests.trials import CPU, complete, reloaded, start

NORMALISED = "gym:tests.gym_toys:toys/Normalised-v0"


def started(name, steps=800, task=None, **options):
    return start(
        AboveAverage, steps, GymTask, {"id": name, **(task or {})}, {"copies": 2}, **options
    )


def offline(**task):
    agents = {"offline": {"use": "tests.gym_toys:Offline"}}
    suite = read_suite({"steps": 8, "tasks": {"task": task}, "agents": agents})
    return Trial(make_plan(suite, Selection(), "cpu", 1).pairs[0].spec(0, CPU))


class Holder(gymnasium.Env):
    """Holds a wrapped environment without being a wrapper."""

    def __init__(self):
        self.inner = wrappers.NormalizeReward(normalised())
        self.observation_space, self.action_space = self.inner.observation_space, Cue.action_space

    def reset(self, *, seed=None, options=None):
        return self.inner.reset(seed=seed)

    def step(self, action):
        return self.inner.step(action)


def as_in_cleanrl():
    env = wrappers.TransformObservation(normalised(), lambda seen: seen.clip(-10, 10), None)
    return wrappers.TransformReward(wrappers.NormalizeReward(env), lambda r: np.clip(r, -10, 10))


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize(
    "creator",
    [
        normalised,
        as_in_cleanrl,
        Holder,
        lambda: wrappers.NormalizeObservation(wrappers.NormalizeReward(normalised())),
        lambda: wrappers.ClipReward(normalised(), -1, 1),
    ],
)
def test_evaluation_uses_trainings_statistics_and_scores_are_raw(register, creator, overlap):
    outcome = complete(started(register(creator), episodes=16, overlap=overlap))
    assert outcome.figures.score == 500
    assert outcome.episodes["score"][outcome.episodes["phase"] == "train"][-1] == 500


def test_the_agent_is_given_the_wrappers_reward(register):
    trial = started(register(lambda: wrappers.ClipReward(normalised(), -1, 1)))
    trial.advance()
    assert trial.agent.batch.reward.max() == 1


def test_a_resumed_trial_goes_on_with_its_statistics(register):
    name = register(as_in_cleanrl)
    trial, resumed = started(name), started(name)
    for _ in range(7):
        trial.advance()
    resumed.load_state_dict(reloaded(trial.state_dict()))
    for each in (trial, resumed):
        each.advance()
    # Fresh statistics would show the first cue as about 0, and pay 10 for the first match.
    ours, theirs = resumed.agent.batch, trial.agent.batch
    assert ours.observation.abs().min() > 0.7
    assert float(ours.reward.max()) == pytest.approx(float(theirs.reward.max()), rel=0.1)
    assert resumed.finish().figures.score == 500


def test_a_saved_policy_keeps_its_statistics_when_watched_and_as_an_expert(tmp_path):
    agents = {"agent": {"use": "tests.gym_toys:AboveAverage", "copies": 2}}
    suite = {"name": "cue", "steps": 800, "tasks": {"cue": {"env": NORMALISED}}, "agents": agents}
    farroom.run(suite, out=tmp_path / "run", seeds=1, workers=1, report=False)
    policy = find_policy(tmp_path / "run", None, None, None)
    assert [watch(policy, tmp_path / f"{n}.gif", n).rewards.sum() for n in range(4)] == [500] * 4
    teacher = {"expert_policy": {"run": str(tmp_path / "run")}}
    figures = complete(offline(env=NORMALISED, **teacher)).figures
    assert (figures.expert_score, figures.score) == (500, 500)
    with pytest.raises(InputError, match="this task's are not"):
        offline(env="gym:tests.gym_toys:toys/Cue-v0", **teacher)


def test_an_offline_agent_is_evaluated_with_the_statistics_of_its_demonstrations(tmp_path):
    path = tmp_path / "actions.csv"
    path.write_text("episode,seed,action\n" + "".join(f"{n},{n},0\n" * 3 for n in range(8)))
    trial = offline(env=NORMALISED, demonstrations_from=str(path))
    assert trial.agent.context.demonstrations.observation.unique().sign().tolist() == [-1, 1]
    assert complete(trial).figures.score == 500


def test_the_number_of_evaluations_changes_nothing_that_draws_from_global_generators():
    once, often = (
        complete(started("tests.gym_toys:toys/Drawing-v0", 400, marks=marks)) for marks in (1, 4)
    )
    assert np.array_equal(once.episodes["score"], often.episodes["score"])
    assert len(set(once.episodes["score"])) == len(once.episodes["score"])


def reporting(said, length=3):
    class Reporting(Cue):
        def step(self, action):
            self.age += 1
            info = {"is_success": said[self.age]} if self.age in said else {}
            return np.float32([10]), 0.0, self.age == length, False, info

    return Reporting


@pytest.mark.parametrize(
    ("creator", "task", "success"),
    [
        (reporting({1: False, 2: True, 3: False}), {}, 0),
        (reporting({2: True}), {}, 0),
        (reporting({1: False, 2: True, 3: False}), {"success_at": "any_step"}, 1),
        (reporting({2: True}), {"max_steps": 2}, 1),
        (reporting({1200: 1.0}, length=1200), {}, 1),
        (reporting({}), {}, None),
    ],
)
def test_the_last_step_decides_success_wherever_it_is_reported(register, creator, task, success):
    outcome = complete(started(register(creator), 8, task, episodes=1, marks=2))
    assert [point.success for point in outcome.curve] == [success] * 2
    assert outcome.figures.success == success
    assert ("success" in outcome.episodes) == (success is not None)


def test_a_policy_that_loses_a_success_that_is_only_reported_when_true_has_none(register):
    class OnlyWhenTrue(Cue):
        def step(self, action):
            return np.float32([10]), 0.0, True, False, {} if action else {"is_success": True}

    class Forgets(AboveAverage):
        def iterate(self, env):
            env.step(torch.zeros(1, dtype=torch.int64))
            return {}

    trial = start(Forgets, 4, GymTask, {"id": register(OnlyWhenTrue)}, {"copies": 1})
    assert complete(trial).figures.success == 0
