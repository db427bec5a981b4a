import pytest
import torch

import farroom
from farroom.running.checkpoints import read_tensors, write_tensors
from farroom_suites.envs.atari.environment import Atari
from tests.trials import (
    AGENTS,
    SMALL_MAZE,
    agent_named,
    brief,
    complete,
    home,
    on_signs,
    start,
    tensors,
    train,
)

pytestmark = pytest.mark.gpu

GPU = torch.device("cuda", 0)
PAIRS = [name for name in AGENTS if "bonus_weight" in agent_named(name).Config.model_fields]
LEARNERS = ["ppo", "dqn", "bc", "dagger", "dart", "gail", "ppo-recurrent"]
LEARNERS += [name for name in PAIRS if agent_named(name).sees_reward]


@pytest.mark.parametrize("name", AGENTS)
def test_each_agent_spends_its_budget(name):
    figures = train(name, 1536, *home(name), brief(name), device=GPU).figures
    assert figures.steps == (0 if name.startswith("bc") else 1536)


@pytest.mark.parametrize("pixels", [False, True])
@pytest.mark.parametrize("name", LEARNERS)
def test_each_agent_learns_and_its_telemetry_is_filled_in(name, pixels):
    figures = on_signs(name, {"pixels": pixels}, device=GPU)
    assert figures.success >= 0.8
    assert figures.gpu_memory_mb > 0
    assert 0 <= figures.gpu_util <= 100
    assert name == "bc" or figures.gpu_energy_j > 0


@pytest.mark.parametrize("name", [*PAIRS, "ppo", "dqn", "gail", "airl", "ppo-potential"])
def test_graphs_match_eager(name, monkeypatch):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))

    def run(backend):
        task = SMALL_MAZE | {"tv": "static", "sticky": 0.25}
        return train(name, 1280, task=task, settings=brief(name), device=GPU, backend=backend)

    eager, replayed = run("eager"), run("cuda_graph")
    assert replays
    assert replayed.visits == eager.visits
    states = (tensors(outcome.policy_state) for outcome in (replayed, eager))
    torch.testing.assert_close(*states, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["dqn-count", "ppo-rnd", "ppo-icm", "dagger", "gail"])
def test_atari_pixels_train_and_resume_with_overlap(name, tmp_path):
    def begin():
        options = {"episodes": 2, "demonstrations": 2, "device": GPU, "cores": 2, "overlap": True}
        return start(name, 512, Atari, {"max_frames": 1000}, brief(name), **options)

    first, second = begin(), begin()
    first.advance()
    write_tensors(tmp_path / "checkpoint", first.state_dict())
    second.load_state_dict(read_tensors(tmp_path / "checkpoint"))
    first.close()
    assert second.steps == 128
    figures = complete(second).figures
    assert figures.steps == 512
    assert min(figures.environment_s, figures.acting_s, figures.learning_s) > 0


def test_a_sweep_runs_on_the_gpu(tmp_path):
    options = {"agents": ["ppo-rnd", "dqn-count"], "seeds": 1, "steps": 8192, "device": "cuda"}
    trials = farroom.run("quick", out=tmp_path, **options).trials
    assert trials.status.tolist() == ["done"] * 5
    assert (trials.gpu_memory_mb > 0).all()
