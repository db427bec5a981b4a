"""What must hold for each built-in agent."""

import pytest
import torch

from farroom.experts.saved_policy import loaded_policy
from farroom_suites.envs.atari.environment import Atari
from farroom_suites.envs.maze.environment import Maze
from farroom_suites.envs.platformer.environment import Platformer
from tests.trials import (
    AGENTS,
    ANYWHERE,
    CPU,
    HOMES,
    SMALL_MAZE,
    brief,
    complete,
    home,
    on_meta,
    reloaded,
    start,
    tensors,
)

TASKS = {
    "maze": (Maze, SMALL_MAZE | {"tv": "static", "sticky": 0.25}),
    "platformer": (Platformer, {"difficulty": 1, "observation": "pixels", "sticky": 0.25}),
    "atari": (Atari, {"observation": "ram", "max_frames": 1000}),
}


RESUMED = [
    *((name, *TASKS[task], {}) for task in ("maze", "platformer") for name in ANYWHERE),
    *((name, *home(name), {}) for name in HOMES),
    *((name, *TASKS["maze"], {"recurrent": True, "window": 3}) for name in ("bc", "dagger")),
    ("ppo-icm", *TASKS["maze"], {"input_cost": 0.01}),
    *(
        pytest.param(name, *TASKS["atari"], {"copies": 2}, marks=pytest.mark.slow)
        for name in ANYWHERE
    ),
]


@pytest.mark.parametrize(
    ("name", "env", "task", "settings"), RESUMED, ids=lambda x: getattr(x, "__name__", None)
)
def test_2n_steps_equal_n_a_restart_and_n_more(name, env, task, settings):
    steps = 1536 if name == "backward" else 768

    def begin():
        return start(
            name, steps, env, task, brief(name) | settings, episodes=2, marks=3, demonstrations=2
        )

    whole = begin()
    whole.advance()
    while whole.advance() and 0 < whole.steps < 0.6 * steps:
        pass
    assert whole.steps < steps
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
    trained, other = (start(name, 512, *home(name), brief(name), seed=seed) for seed in (0, 1))
    state = reloaded(complete(trained).policy_state)
    other.agent.load_policy_state(state)
    agent = trained.agent
    alone = loaded_policy(type(agent), agent.config, agent.context.spaces, 512, CPU, state)
    observation, actions = trained._meter.observation.repeat_interleave(25, 0), []
    first = torch.ones(len(observation), dtype=torch.bool)
    for policy in (agent.policy(), other.agent.policy(), alone):
        torch.manual_seed(0)
        actions.append(policy(observation, first).tolist())
    assert actions[0] == actions[1] == actions[2]


ON_THE_HOST = ("backward", "go-explore", "go-explore-backward")
"""An archive and a retraced demonstration are kept on the host. Their PPO is tested elsewhere."""
ON_META = [
    *(
        (name, env, task | {"observation": observation, "sticky": 0.1})
        for name in ANYWHERE
        if name not in ON_THE_HOST
        for env, task in ((Maze, {"tv": "static", "remote": True}), (Platformer, {"difficulty": 1}))
        for observation in ("vector", "pixels")
    ),
    *((name, *home(name)) for name in HOMES if name not in ON_THE_HOST),
]


@pytest.mark.parametrize(
    ("name", "env", "task"), ON_META, ids=lambda x: getattr(x, "__name__", None)
)
def test_an_iteration_never_waits_for_the_device(name, env, task):
    """On the meta device a host sync, or a tensor left on the CPU, raises."""
    least = {"rollout": 2, "warm_up": 0, "updates": 1, "first_updates": 1, "epochs": 1, "walk": 1}
    least |= {"warm_up_share": 0.0} | ({} if name == "dqn-her" else {"monte_carlo": 0.1})
    agent, meter = on_meta(name, env, task, least)
    diagnostics = agent.iterate(meter)
    if name == "seqgan":
        diagnostics = agent.iterate(meter)
    assert meter.steps == {"bc": 0, "bc-side-views": 0, "random": 8, "ppo-reverse": 6}.get(name, 4)
    assert all(value.is_meta for value in diagnostics.values() if isinstance(value, torch.Tensor))
