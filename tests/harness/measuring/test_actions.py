import pytest
import torch

from farroom.api import Agent, Setup, Spaces
from farroom.measuring import actions, evaluation, stalls
from farroom.measuring.actions import ActionCheck, IllegalActionError
from farroom.measuring.meter import Meter
from farroom.measuring.stalls import StalledError
from tests.trials import CPU, Clock, Signs, train

DISCRETE = [
    (lambda n: torch.full((n,), 2), "include 2; the task's actions are 0 to 1"),
    (lambda n: torch.full((n,), -1), "include -1; the task's actions are 0 to 1"),
    (lambda n: torch.zeros(n, 1, dtype=torch.int64), r"have the shape \[4, 1\]; expected \[4\]"),
    (lambda n: torch.full((n,), 0.5), "have the type torch.float32; expected torch.int64"),
]
CONTINUOUS = [
    (lambda n: torch.full((n, 1), torch.nan), "include nan"),
    (lambda n: torch.full((n, 1), -torch.inf), "include -inf"),
    (lambda n: torch.zeros(n), r"have the shape \[4\]; expected \[4, 1\]"),
    (lambda n: torch.zeros(n, 1, dtype=torch.int64), "have the type torch.int64"),
]


@pytest.fixture(params=["at once", "deferred"])
def either_device(request, monkeypatch):
    """Runs a test as on a CPU, and again on the path that a GPU takes."""
    for module in (actions, evaluation):
        monkeypatch.setattr(module, "defers", lambda device: request.param == "deferred")


def agent_that_errs(where, wrong):
    class Errs(Agent):
        def act(self, now, count):
            return wrong(count) if now == where else self.context.spaces.random_actions(count)

        def iterate(self, env):
            env.step(self.act("step", 4))
            env.collect(lambda seen, first: (self.act("collect", 4), None), 2, pure=True)
            env.step(self.act("later", 4))
            return {}

        def policy(self):
            return lambda seen, first: self.act("evaluation", len(seen))

        def trajectory(self):
            return self.act("trajectory", 4)

    return Errs


@pytest.mark.usefixtures("either_device")
@pytest.mark.parametrize("where", ["step", "collect", "evaluation", "trajectory"])
@pytest.mark.parametrize(("wrong", "words"), DISCRETE + CONTINUOUS)
def test_an_illegal_action_fails_the_trial_and_is_named(where, wrong, words):
    task = {"continuous": (wrong, words) in CONTINUOUS}
    during = "training" if where in ("step", "collect") else where
    with pytest.raises(IllegalActionError, match=f"{during} {words}"):
        train(agent_that_errs(where, wrong), 16, Signs, task, {"copies": 4}, episodes=4)


@pytest.mark.usefixtures("either_device")
def test_legal_actions_of_another_width_pass_unchanged():
    whole = ActionCheck(Spaces((1,), torch.float32, 3), 2, CPU, "training")
    real = ActionCheck(Spaces((1,), torch.float32, 1, continuous=True), 2, CPU, "training")
    for check, given, dtype in (
        (whole, torch.tensor([2, 0], dtype=torch.int32), torch.int64),
        (whole, torch.tensor(1).expand(2), torch.int64),
        (real, torch.tensor([[7.5], [-1]], dtype=torch.float64, requires_grad=True), torch.float32),
    ):
        assert (check(given).tolist(), check(given).dtype) == (given.tolist(), dtype)
        check.raise_deferred()


def test_an_illegal_action_never_reaches_a_gpus_environment(monkeypatch):
    monkeypatch.setattr(actions, "defers", lambda device: True)
    check = ActionCheck(Spaces((1,), torch.float32, 3), 4, CPU, "training")
    assert check(torch.tensor([1, 9]), slice(2, 4)).tolist() == [1, 2]
    with pytest.raises(IllegalActionError, match="include 9"):
        check.raise_deferred()


@pytest.mark.parametrize("continuous", [False, True])
def test_checking_actions_never_waits_for_the_device(continuous):
    meta, config = torch.device("meta"), Signs.Config(continuous=continuous)
    spaces = Signs.blueprint(config).spaces
    meter = Meter(Signs(config, Setup(2, 0, meta)), Signs.blueprint(config))
    meter.step(spaces.random_actions(2, meta))
    meter.collect(lambda seen, first: (spaces.random_actions(2, meta), None), 3, pure=True)
    assert meter.steps == 8


@pytest.mark.usefixtures("either_device")
def test_steps_past_an_evaluations_last_episode_do_not_count():
    env = Clock(None, Setup(3, 0, CPU))
    played = evaluation.play(env, Clock.blueprint(None), lambda seen, first: first.long(), 6)
    assert sorted(played.episodes()["length"]) == [2, 2, 3, 3, 4, 4]


class Pauses(Agent):
    """Takes one step in every `period` iterations."""

    iterations, period = 0, 10**9

    def iterate(self, env):
        if self.iterations % self.period == 0:
            env.step(torch.zeros(self.context.copies, dtype=torch.int64))
        self.iterations += 1
        return {}

    def policy(self):
        return lambda seen, first: first.long()


def test_an_agent_that_stops_stepping_fails_and_one_that_pauses_does_not():
    with pytest.raises(StalledError, match="stopped stepping at step 2"):
        train(Pauses, 8, Signs, settings={"copies": 2})
    pausing = type("Pausing", (Pauses,), {"period": 9000})
    assert train(pausing, 8, Signs, settings={"copies": 2}).figures.steps == 8


def test_an_agent_that_defines_finished_may_learn_offline_for_longer_but_not_for_ever(monkeypatch):
    class Offline(Pauses):
        @property
        def finished(self):
            return self.iterations == 20_000

    assert train(Offline, 8, Signs, settings={"copies": 2}).figures.steps == 2
    monkeypatch.setattr(stalls, "MOST_OFFLINE_ITERATIONS", 15_000)
    with pytest.raises(StalledError):
        train(Offline, 8, Signs, settings={"copies": 2})
