"""What must hold for each built-in agent."""

import io

import pytest
import torch

from farroom.api import Context, Setup, Transitions
from farroom.measuring.meter import Meter
from farroom_suites.envs.atari.environment import Atari
from farroom_suites.envs.maze.environment import Maze
from farroom_suites.envs.platformer.environment import Platformer
from tests.trials import AGENTS, SMALL_MAZE, agent_named, brief, complete, start, tensors

TASKS = {
    "maze": (Maze, SMALL_MAZE | {"tv": "static", "sticky": 0.25}),
    "platformer": (Platformer, {"difficulty": 1, "observation": "pixels", "sticky": 0.25}),
    "atari": (Atari, {"observation": "ram", "max_frames": 1000}),
}


def reloaded(state):
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


@pytest.mark.parametrize(
    "task", ["maze", "platformer", pytest.param("atari", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("name", AGENTS)
def test_2n_steps_equal_n_a_restart_and_n_more(name, task):
    def begin():
        settings = brief(name) | ({"copies": 2, "rollout": 64} if task == "atari" else {})
        if name in ("bc", "random"):
            settings.pop("rollout", None)
        return start(name, 768, *TASKS[task], settings, episodes=2, marks=3, demonstrations=2)

    whole = begin()
    whole.advance()
    whole.advance()
    state = reloaded(whole.state_dict())
    expected = complete(whole)
    resumed = begin()
    resumed.load_state_dict(state)
    outcome = complete(resumed)
    assert torch.equal(tensors(resumed.agent.state_dict()), tensors(whole.agent.state_dict()))
    assert outcome.visits == expected.visits
    for column, values in expected.episodes.items():
        assert outcome.episodes[column].tolist() == values.tolist()
    untimed = [
        [point.model_copy(update={"training_s": 0}) for point in each.curve]
        for each in (outcome, expected)
    ]
    assert untimed[0] == untimed[1]


@pytest.mark.parametrize("name", [name for name in AGENTS if name != "random"])
def test_a_stored_policy_acts_as_the_trained_one(name):
    trained, other = (start(name, 256, *TASKS["maze"], brief(name), seed=seed) for seed in (0, 1))
    other.agent.load_policy_state(reloaded(complete(trained).policy_state))
    observation, actions = torch.rand(200, 64), []
    for trial in (trained, other):
        torch.manual_seed(0)
        actions.append(trial.agent.policy()(observation, None))
    assert torch.equal(*actions)


@pytest.mark.parametrize("env", [Maze, Platformer])
@pytest.mark.parametrize("observation", ["vector", "pixels"])
@pytest.mark.parametrize("name", AGENTS)
def test_an_iteration_never_waits_for_the_device(name, observation, env):
    """On the meta device a host sync, or a tensor left on the CPU, raises."""
    meta, kind = torch.device("meta"), agent_named(name)
    task = env.Config(
        observation=observation,
        **{"sticky": 0.1}
        | ({"tv": "static", "remote": True} if env is Maze else {"difficulty": 1}),
    )
    blueprint = env.blueprint(task)
    least = {"copies": 2, "rollout": 2, "warm_up": 0, "updates": 1, "first_updates": 1}
    least |= {"epochs": 1, "monte_carlo": 0.1}
    config = kind.Config.resolve(
        {k: least[k] for k in least if k in kind.Config.model_fields}, blueprint
    )
    meter = Meter(env(task, Setup(2, 0, meta, grants=kind.needs)), blueprint, 8)
    seen = meter.observation[:, None]
    flags = torch.zeros(2, 1, dtype=torch.bool, device=meta)
    shown = Transitions(seen, flags.long(), flags.float(), seen, flags, flags)
    agent = kind(config, Context(blueprint.spaces, 2, 8, 0, meta, shown))
    diagnostics = agent.iterate(meter)
    assert meter.steps == {"bc": 0, "random": 8}.get(name, 4)
    assert all(value.is_meta for value in diagnostics.values() if isinstance(value, torch.Tensor))
