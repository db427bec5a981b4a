import pytest
import torch

from farroom_agents.imitation.gail import Discriminator
from tests.trials import SMALL_MAZE, Signs, agent_named, brief, on_signs, start


def test_daggers_data_grows_by_exactly_the_experts_queries():
    trial = start("dagger", 10_000, task=SMALL_MAZE, settings=brief("dagger") | {"queries": 300})
    shown = len(trial.agent.context.demonstrations.action)
    while trial.advance():
        assert trial.agent.learner.size == shown + trial.steps
    figures = trial.finish().figures
    assert trial.agent.learner.size - shown == figures.expert_queries == figures.steps == 296


def test_daggers_labels_are_the_experts_for_the_states_that_it_reached():
    trial = start("dagger", 256, Signs, settings=brief("dagger"))
    while trial.advance():
        pass
    data = trial.agent.learner
    assert torch.equal(data.labels, data.observations[:, 1].long())


@pytest.mark.parametrize("fatal", [True, False])
@pytest.mark.parametrize("logit", [-3.0, 3.0])
def test_a_constant_discriminator_fails_the_task(monkeypatch, fatal, logit):
    """With fatal turns, paying for survival would solve it; without, paying for ending would."""
    monkeypatch.setattr(Discriminator, "reward", lambda _, batch: batch.reward + logit)
    assert on_signs("gail", {"fatal": fatal}).success < 0.4


@pytest.mark.parametrize("name", ["bc", "dagger", "gail"])
def test_bad_demonstrations_score_badly(name):
    assert not agent_named(name).sees_reward
    figures = on_signs(name, {"wrong_expert": True})
    assert figures.expert_success == 0
    assert figures.success < 0.05
