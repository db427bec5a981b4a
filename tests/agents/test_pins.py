"""Each built-in agent still is what its version stands for. `python -m tools.pins` renews these."""

import pytest

from farroom.planning.releases import release
from farroom_agents import CATALOGUE
from tests.agents import pins
from tests.trials import OUTSIDE


@pytest.mark.parametrize("name", CATALOGUE["agents"])
def test_an_agent_repeats_its_pinned_run_and_keeps_its_defaults(name):
    if name in OUTSIDE:
        pytest.importorskip("stable_baselines3")
    pin = pins.read()[name]
    assert pins.differences(pin, pins.measure(name)) == []
    assert pin["version"] == release().versions[name]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("ppo", {"learning_rate": 2.9e-3}),
        ("ppo-rnd", {"bonus_weight": 0.0}),
        ("ppo-icm", {"gae_lambda": 0.9}),
        ("dqn-count", {"bonus_weight": 0.05}),
        ("dqn-rnd", {"n_step": 2}),
        ("gail", {"discriminator_share": 0.1}),
        ("dagger", {"replay_ratio": 3.0}),
    ],
)
def test_a_small_change_of_behaviour_breaks_the_pin(name, change):
    assert pins.differences(pins.read()[name], {"run": pins.short_run(name, **change)})


def test_the_release_files_describe_the_code_as_it_is():
    assert release().modules == pins.trial_modules(), "Run `python -m tools.pins`."
