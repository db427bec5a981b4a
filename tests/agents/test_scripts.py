import numpy as np
import pytest
import torch
from gymnasium.vector import VectorEnv
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from farroom.experts.saved_policy import loaded_policy
from farroom_agents.scripts import from_script
from tests.trials import CPU, Clock, complete, start, train


def test_the_environments_are_a_standard_vector_env_that_is_metered():
    seen = []

    def main(envs):
        assert isinstance(envs, VectorEnv)
        envs.evaluate_with(lambda obs: np.zeros(len(obs), int))
        envs = RecordEpisodeStatistics(envs)
        assert envs.observation_space.contains(envs.reset(seed=1)[0])
        while True:
            seen.append(envs.step(envs.action_space.sample()))

    outcome = train(from_script(main, copies=2), 12, Clock, marks=2)
    assert (len(seen), outcome.figures.steps, len(outcome.curve)) == (6, 12, 2)
    observation, reward, terminated, _, infos = seen[1]
    assert (reward.tolist(), terminated.tolist()) == ([300, 300], [True, False])
    assert (observation[0].tolist(), infos["final_obs"][0].tolist()) == ([1, 0], [0, 2])
    assert infos["episode"]["r"].tolist() == [400, 0]
    assert seen[2][3].tolist() == [False, True]


def fitted(envs):
    layer = torch.nn.Linear(2, 2)
    envs.reset()
    envs.evaluate_with(lambda obs: layer(obs).argmax(1), layer)
    envs.step(np.zeros(envs.num_envs, int))
    layer.weight.data, layer.bias.data = torch.eye(2), torch.zeros(2)
    envs.log({"loss": torch.tensor(0.5)})


def test_a_script_may_return_early_and_its_policy_loads_without_training():
    kind = from_script(fitted)
    trial = start(kind, 1000, Clock)
    outcome = complete(trial)
    assert (outcome.figures.steps, outcome.diagnostics["loss"][0]) == (4, 0.5)
    context = trial.agent.context
    policy = loaded_policy(kind, trial.agent.config, context.spaces, 9, CPU, outcome.policy_state)
    assert policy(torch.tensor([[5.0, 1], [1, 5]]), None).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("main", "message"),
    [
        (lambda envs: envs.step([0] * 4), "evaluate_with before its first step"),
        (lambda envs: None, "never called"),
        (lambda envs: (fitted(envs), envs.reset()), "before the first step"),
    ],
)
def test_a_script_that_breaks_the_contract_is_told_how(main, message):
    with pytest.raises(RuntimeError, match=message):
        train(from_script(main), 1000, Clock)
