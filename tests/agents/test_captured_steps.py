"""A capture of the acting and update steps does what the steps do."""

import shutil

import pytest
import torch
from torch.testing import assert_close

from farroom.api import Stateful, StepRunner, compiling
from farroom.planning.plan import Selection, make_plan
from farroom.planning.suite_file import read_suite
from farroom_agents.parts.optimiser import Optimiser
from tests.trials import brief, home, tensors, train


class Interpreted:
    """Stands in for a compiled library, and runs the traced graph as it is."""

    calls = 0

    def __init__(self, graph, inputs):
        self.graph = Interpreted.latest = graph

    def run(self, inputs):
        Interpreted.calls += 1
        with torch.no_grad():
            return self.graph(*inputs)


@pytest.fixture
def traced(monkeypatch):
    monkeypatch.setattr(compiling, "_load", Interpreted)
    Interpreted.calls = 0


@pytest.mark.usefixtures("traced")
@pytest.mark.parametrize("name", ["ppo-rnd", "dqn-count", "ppo-recurrent", "ppo-curriculum", "bc"])
def test_traced_steps_train_as_eager_ones_do(name):
    settings = brief(name) | ({"updates": 10} if name == "bc" else {"rollout": 4})
    eager, captured = (
        train(name, 200, *home(name), settings, episodes=2, backend=backend)
        for backend in ("eager", "compiled")
    )
    assert Interpreted.calls > 5
    assert captured.visits == eager.visits
    assert_close(*(tensors(run.policy_state) for run in (captured, eager)), atol=1e-4, rtol=1e-3)


@pytest.mark.usefixtures("traced")
@pytest.mark.parametrize(("size", "outputs"), [(100, 1), (compiling.LEAST_HOISTED_LOOP, 2)])
def test_the_scalar_of_a_long_loop_is_an_output_that_the_caller_never_sees(size, outputs):
    inputs = torch.ones(size), torch.tensor(3.0)
    step = StepRunner(lambda values, power: values * (2**power + 1), "compiled")
    assert step(*inputs).tolist() == [9] * size
    assert len(Interpreted.latest(*inputs)) == outputs


class Counter(Stateful):
    saved = ("now", "before")

    def __init__(self):
        self.now, self.before = torch.zeros(2), torch.zeros(2)

    def step(self, amount):
        self.now, self.before = self.now + amount, self.now
        return {"sum": self.now + self.before}


@pytest.mark.usefixtures("traced")
def test_a_captured_step_may_rebind_what_it_saves():
    counter = Counter()
    step = StepRunner(counter.step, "compiled", [counter])
    sums = [step(torch.ones(2)), step.eagerly(torch.ones(2)), step(torch.ones(2))]
    assert [found["sum"][0] for found in sums] == [1, 3, 5]
    assert (counter.now.tolist(), counter.before.tolist()) == ([3, 3], [2, 2])


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a compiler")
def test_a_compiled_update_matches_the_eager_one_and_is_built_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def fitted(backend):
        torch.manual_seed(0)
        model, batches = torch.nn.Linear(3, 1), torch.randn(5, 4, 3)
        optimiser = Optimiser(model, 0.1, max_norm=0.5)
        update = StepRunner(lambda x: optimiser.minimise(model(x).square().mean()), backend)
        return [update(batch) for batch in batches], model.state_dict()

    compiled = fitted("compiled")
    assert_close(compiled, fitted("eager"))
    monkeypatch.delattr(torch._inductor, "aoti_compile_and_package")
    assert_close(fitted("compiled"), compiled, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("task", "compiler", "backend"),
    [
        ({"steps": 10**7}, "sh", "compiled"),
        ({"steps": 10**6}, "sh", "eager"),
        ({"steps": 10**6, "env": "atari", "observation": "ram"}, "sh", "compiled"),
        ({"steps": 10**5, "env": "atari", "observation": "ram"}, "sh", "eager"),
        ({"steps": 10**7, "env": "atari"}, "sh", "eager"),
        ({"steps": 10**7}, "no-such-compiler", "eager"),
        ({"steps": 10**7, "compile": False}, "sh", "eager"),
        ({"steps": 10**7, "env": "tests.trials:Signs"}, "sh", "eager"),
        ({"steps": 100, "compile": True}, "sh", "compiled"),
    ],
)
def test_only_a_long_trial_of_built_in_code_is_compiled_unasked(
    monkeypatch, task, compiler, backend
):
    monkeypatch.setenv("CXX", compiler)
    suite = read_suite({"tasks": {"t": {"env": "maze"} | task}, "agents": {"ppo": {}}})
    (pair,) = make_plan(suite, Selection(), "cpu", 1).pairs
    assert pair.backend == backend
