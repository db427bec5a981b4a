"""What the maze, the platformer and the small tasks share."""

import pytest
from torch.fx.experimental.proxy_tensor import make_fx

from farroom.api import Setup
from farroom.conformance.comparing import require_same
from farroom_suites.envs import tensor_environment
from tests.trials import CPU, environment_named

TASKS = [
    ("maze", {"tv": "static", "remote": True, "sticky": 0.25}),
    ("platformer", {"difficulty": 1, "levels": 2, "sticky": 0.25}),
    ("courtyard", {"wall_moves_at": 100}),
    *((name, {}) for name in ("beacon", "cue", "dungeon", "goal-maze", "lane", "obstacle")),
    ("sentences", {}),
]


@pytest.mark.parametrize(("name", "settings"), TASKS)
def test_one_traced_step_replays_whole_episodes(name, settings, monkeypatch):
    kind = environment_named(name)
    config = kind.Config(**settings)
    setup = Setup(4, 0, CPU, grants=kind.blueprint(config).offers)
    eager, traced = kind(config, setup), kind(config, setup)
    eager.reset()
    traced.reset()
    action = eager.expert()
    eager.step(action)
    with monkeypatch.context() as patch:
        patch.setattr(tensor_environment, "can_sync", lambda tensor: False)
        graph = make_fx(lambda action: traced.step(action)[:-1])(action)
    for _ in range(2 * eager.horizon):
        action = eager.expert()
        require_same(graph(action), eager.step(action)[:-1], "the graph differs")
    assert eager.episode.min() > 0
