from dataclasses import replace

import numpy as np
import pytest
import torch

from farroom.api import Agent, AgentConfig
from farroom.conformance import ConformanceError, check_agent, check_environment
from tests.harness.toys import Corridor


class Sound(Agent):
    Config = AgentConfig
    saved = ("lean", "rate")

    def __init__(self, config, context):
        super().__init__(config, context)
        self.lean, self.rate = torch.tensor(0.0), 0.5

    def iterate(self, env):
        env.collect(lambda seen, first: (self.policy()(seen, first), None), 4)
        self.lean += self.rate * self.noise()
        self.rate /= 2
        return {}

    def noise(self):
        return torch.rand(())

    def policy(self):
        return lambda seen, first: (torch.rand(len(seen)) < self.lean).long()


class Forgetful(Sound):
    saved = ("lean",)


class Unseeded(Sound):
    def noise(self):
        return np.random.default_rng().random()


class TrainsInEvaluation(Sound):
    def policy(self):
        self.rate *= 0.9
        return super().policy()


class Absentminded(Sound):
    def policy_state(self):
        return {"rate": self.rate}

    def load_policy_state(self, state):
        self.rate = state["rate"]


class KeepsArrays(Sound):
    saved = ("lean", "rate", "table")
    table = np.zeros(2)


class FlatReward(Sound):
    def intrinsic_reward(self, batch):
        return batch.reward.flatten()


class OutOfRange(Sound):
    def policy(self):
        return lambda seen, first: torch.full((len(seen),), 2)


def check(agent):
    check_agent(agent, {"copies": 4}, env=Corridor, steps=96)


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        (Forgetful, r"a resumed trial ended differently.*agent\.lean"),
        (Unseeded, "the same seed gave another result"),
        (TrainsInEvaluation, r"changed the agent.*rate"),
        (OutOfRange, "include 2; the task's actions are 0 to 1"),
        (Absentminded, "loaded from policy_state behaves differently"),
        (KeepsArrays, "turn NumPy arrays into tensors"),
        (FlatReward, r"intrinsic_reward should be torch.float32 \[32, 4\], not"),
    ],
)
def test_a_faulty_agent_is_caught(agent, words):
    with pytest.raises(ConformanceError, match=words):
        check(agent)


def test_sound_ones_pass_and_the_callers_generator_is_left_alone():
    stream = torch.get_rng_state()
    check(Sound)
    check_environment(Corridor)
    assert torch.equal(torch.get_rng_state(), stream)


def stepping(change):
    class Faulty(Corridor):
        def step(self, action):
            return change(self, super().step(action))

    return Faulty


def reusing(env, step):
    env.buffer = getattr(env, "buffer", step.reward).copy_(step.reward)
    return step._replace(reward=env.buffer)


def sharing(env, step):
    seen = step.observation + env.place.sum()
    return step._replace(observation=seen, final_observation=seen)


class Unsaved(Corridor):
    saved = ("place",)


class Overlong(Corridor):
    @classmethod
    def blueprint(cls, config):
        return replace(super().blueprint(config), horizon=5)


class Meddling(Corridor):
    def expert(self):
        self.place = self.place * 0
        return super().expert()


def syncing(env, step):
    return step if step.terminated.any() else step._replace(facts=step.facts)


def counting(env, step):
    env.calls = getattr(env, "calls", 0) + 1
    return step


def accumulating(env, step):
    env.total = getattr(env, "total", torch.zeros_like(step.reward)).add_(1)
    return step


class SavesANumber(stepping(counting)):
    saved, calls = (*Corridor.saved, "calls"), 0


@pytest.mark.parametrize(
    ("environment", "words"),
    [
        (stepping(lambda _, s: s._replace(reward=s.reward.double())), "reward should be"),
        (stepping(lambda _, s: s._replace(truncated=s.terminated)), "terminated and truncated"),
        (stepping(lambda _, s: s._replace(observation=s.observation + 1)), "may differ only"),
        (stepping(lambda _, s: s._replace(reward=torch.rand(len(s.reward)))), "the same seed"),
        (stepping(lambda e, s: s._replace(facts=s.facts._replace(room=e.age))), "facts.room"),
        (stepping(reusing), "a later step changed a tensor"),
        (stepping(sharing), "its own number"),
        (Unsaved, "a restored environment went on differently"),
        (Overlong, "horizon"),
        (Meddling, "asking the expert"),
        (stepping(syncing), "meta device"),
        (stepping(lambda _, s: s._replace(reward=s.reward + torch.zeros(len(s.reward)))), "meta"),
        (stepping(counting), "only the values of the tensors in `saved`.*calls"),
        (stepping(accumulating), "only the values of the tensors in `saved`.*total"),
        (SavesANumber, "only the values of the tensors in `saved`.*calls"),
    ],
)
def test_a_faulty_environment_is_caught(environment, words):
    with pytest.raises(ConformanceError, match=words):
        check_environment(environment)


def test_only_a_tensor_program_is_held_to_that_promise():
    class OnTheHost(stepping(lambda env, step: counting(env, syncing(env, step)))):
        @classmethod
        def blueprint(cls, config):
            return replace(super().blueprint(config), tensor_program=False)

    check_environment(OnTheHost)
