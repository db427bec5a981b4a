from itertools import pairwise

import pytest
import torch
from torch.testing import assert_close

from farroom.api import Spaces
from farroom.experts.taught import taught
from farroom_agents.imitation.adversarial import AdversarialConfig, ImitationStream, absorbed
from farroom_agents.imitation.airl import RewardModel
from farroom_agents.imitation.gail import Discriminator
from farroom_agents.imitation.side_views import corrected
from farroom_agents.imitation.third_person import mean_gap, probe_accuracy
from farroom_agents.parts.rewards import TaskReward
from farroom_suites.envs.lessons.beacon import Beacon
from farroom_suites.envs.lessons.courtyard import Courtyard
from farroom_suites.envs.lessons.cue import Cue
from farroom_suites.envs.lessons.lane import Lane
from farroom_suites.envs.sentences.environment import Sentences
from tests.trials import (
    SMALL_MAZE,
    Signs,
    agent_named,
    brief,
    complete,
    context_for,
    on_signs,
    reloaded,
    start,
    tensors,
    train,
    transitions,
)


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


@pytest.mark.parametrize("name", ["bc", "dagger", "dart", "gail", "airl"])
def test_bad_demonstrations_score_badly(name):
    assert not agent_named(name).sees_reward
    figures = on_signs(name, {"wrong_expert": True})
    assert figures.expert_success == 0
    assert figures.success < 0.05


@pytest.mark.parametrize("name", ["bc", "gail"])
def test_an_agent_is_given_and_charged_only_the_demonstrations_that_it_takes(name):
    for wanted, given in ((2, 2), (9, 4)):
        figures = train(name, 128, Cue, None, brief(name) | {"demonstrations": wanted}).figures
        assert (figures.demonstrations, figures.demonstration_steps) == (given, 10 * given)


def test_side_views_are_labelled_to_steer_back_and_cost_no_labels():
    labels = corrected(
        torch.tensor([[0.25, 0.5], [0.75, 0.0]]), 0.5, Spaces((1,), torch.float32, 2, True)
    )
    assert labels.tolist() == [[[0.75, 0.5], [-0.25, 0.5]], [[1, 0], [0.25, 0]]]
    trial = start("bc-side-views", 1, Lane, settings={"updates": 1})
    data = trial.agent.learner
    leftwards = data.observations[:, :4].sum(1) - data.observations[:, 5:9].sum(1)
    assert (
        leftwards[100:] * (data.labels[100:] - data.labels[:100].repeat_interleave(2, 0))[:, 0] > 0
    ).all()
    assert (data.size, complete(trial).figures.demonstration_steps) == (300, 100)


def test_darts_noise_is_a_multiple_of_the_learners_error():
    torch.manual_seed(0)
    label = torch.zeros(4000, 1)
    steering = start("dart", 64, Lane, settings={"noise": 2.0}).agent
    assert steering.choose(label + 0.1, label).std().item() == pytest.approx(0.2, rel=0.05)
    choosing, label = start("dart", 64, Cue, settings={"noise": 2.0}).agent, label[:, 0].long()
    own = (torch.arange(4000) % 4 == 0).long()
    assert choosing.choose(own, label).float().mean().item() == pytest.approx(0.25, abs=0.03)


def test_dart_stores_the_experts_labels_and_not_its_shaken_actions():
    trial = start("dart", 256, Signs, settings=brief("dart") | {"noise": 100.0, "first_updates": 1})
    assert complete(trial).episodes["success"][:20].mean() < 0.9
    assert torch.equal(trial.agent.learner.labels, trial.agent.learner.observations[:, 1].long())


def test_a_recurrent_learner_reads_each_label_with_the_memory_that_acting_had():
    settings = {"recurrent": True, "window": 10, "copies": 3, "rollout": 7, "width": 8}
    trial = start("dagger", 63, Cue, settings=settings | {"first_updates": 1})
    complete(trial)
    data = trial.agent.learner
    rows = torch.arange(40, data.size).view(-1, 3)
    seen = data.observations[rows]
    acted, _ = data.network(seen, seen[..., 2] > 0, torch.zeros(3, 8))
    found, outputs = data._outputs(rows[10:].flatten())
    assert_close(outputs, acted.flatten(0, 1)[found - 40])


def test_recurrent_ppo_learns_from_the_outputs_that_it_acted_on():
    trial = start(
        "ppo-recurrent", 1000, Cue, settings={"copies": 4, "rollout": 7, "batch_size": 14}
    )
    for _ in range(2):
        batch = trial.agent.collect(trial._view)
        pieces = list(trial.agent.minibatches(batch))
        assert sorted(torch.cat([index for _, index in pieces]).tolist()) == list(range(28))
        for inputs, index in pieces:
            assert_close(trial.agent.model(*inputs)[0], batch.extras["logits"].flatten(0, 1)[index])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("bc", {"recurrent": True, "window": 4, "updates": 300, "learning_rate": 5e-3}),
        ("dagger", {"recurrent": True, "window": 4, "queries": 512, "learning_rate": 5e-3}),
        ("ppo-recurrent", {"rollout": 8}),
    ],
)
def test_a_memory_carries_the_cue_to_the_fork(name, settings):
    settings |= {"width": 16, "batch_size": 64}
    outcome = train(name, 20_000, Cue, {"length": 4}, settings, episodes=256, demonstrations=64)
    assert outcome.figures.success > 0.9


def test_airls_logit_by_hand():
    spaces = Spaces((1,), torch.float32, 2)
    model = RewardModel(
        AdversarialConfig(discount=0.5), context_for(spaces), lambda seen, action: -action
    )
    model._g, model._h = (lambda seen: 10 * seen), (lambda seen: seen)
    logit = model.logit(torch.tensor([[2.0]]), torch.tensor([0.25]), torch.tensor([[6.0]]))
    assert logit.tolist() == [20 + 3 - 2 + 0.25]


def test_the_fresh_learner_starts_untrained_and_the_reward_is_frozen_for_it():
    trial = start("airl-transfer", 1024, Courtyard, None, brief("airl-transfer"))
    parts = trial.agent.pupil.model, trial.agent.rewards.model
    states = [[tensors(part.state_dict()) for part in parts]]
    for steps in (512, 1024):
        while trial.steps < steps:
            trial.advance()
        states.append([tensors(part.state_dict()) for part in parts])
    same = [list(map(torch.equal, earlier, later)) for earlier, later in pairwise(states)]
    assert same == [[True, False], [False, True]]


def test_airl_recovers_a_reward_that_is_highest_at_the_goal():
    trial = start("airl-transfer", 120_000, Courtyard, None, {"copies": 32, "rollout": 64})
    visits = complete(trial).visits
    assert visits.cells[torch.tensor(visits.rewards).argmax()] == trial._env._goal


def test_videos_have_another_view_no_actions_and_no_rewards():
    trial = start("third-person", 64, Beacon, settings=brief("third-person"))
    context, own = trial.agent.context, trial._meter.observation
    for shown in (context.demonstrations, context.blunders):
        assert not shown.action.any()
        assert not shown.reward.any()
        assert shown.observation[:, 0, 2].min() > own[:, 2].max()


def test_the_gap_between_views_is_in_deviations_and_for_each_channel():
    one = torch.tensor([[0.0, 0.0], [6.0, 2.0]])
    other = torch.tensor([[9.0, 0.0], [17.0, 2.0]])
    assert mean_gap(one, other).item() == pytest.approx((10 / 5 + 0) / 2, abs=0.01)
    assert mean_gap(10 * one, 10 * other).item() == pytest.approx(1, abs=0.01)
    as_pictures = (rows.T[None, :, None] for rows in (one, other))
    assert mean_gap(*as_pictures).item() == pytest.approx(1, abs=0.01)


def test_the_domain_loss_hides_the_view():
    def accuracy(**settings):
        settings |= {"copies": 16, "rollout": 16, "epochs": 1, "discriminator_share": 1.0}
        settings["discriminator_batch_size"] = 64
        trial = start("third-person", 16_384, Beacon, settings=settings, demonstrations=64)
        return complete(trial).figures.metrics["agent_probe_accuracy"]

    assert accuracy() < 0.8 < 0.95 < accuracy(domain_weight=0.0)


def test_a_probe_finds_a_small_shift_and_nothing_where_there_is_none():
    torch.manual_seed(0)
    one, other = torch.randn(2, 1000, 2) * torch.tensor([1, 0.01])
    assert probe_accuracy(one, other) == pytest.approx(0.5, abs=0.05)
    assert probe_accuracy(one, other + torch.tensor([0, 0.1])) > 0.99


def test_a_sequence_gan_pays_only_at_the_end_and_learns_to_prefer_the_experts_sentences():
    settings = {"updates": 0, "warm_up_share": 1.0, "copies": 16}
    trial = start("seqgan", 8192, Sentences, settings=settings, demonstrations=64)
    batch = trial.agent.learner.collect(trial._view)
    while trial.advance():
        pass
    shown = trial.agent.context.demonstrations
    real, made = (trial.agent.intrinsic_reward(each) for each in (shown, batch))
    assert not real[~shown.done].any()
    assert made[batch.done].mean() < 0.3 < 0.7 < real[shown.done].mean()


@pytest.mark.parametrize("name", ["ppo-recurrent", "hac"])
def test_a_teacher_with_a_memory_labels_the_same_after_a_restart(name):
    teacher = start(name, 64, Cue, settings=brief(name)).agent
    for parameter in teacher.model.parameters():
        parameter.data.normal_(std=0.5)
    settings = brief("dagger") | {"rollout": 3}
    whole, resumed = (
        start("dagger", 240, taught(Cue, lambda *_: teacher.policy()), None, settings) for _ in "ab"
    )
    whole.advance()
    state = reloaded(whole.state_dict())
    complete(whole)
    resumed.load_state_dict(state)
    assert tensors(resumed._env.state_dict()["_recurrent"]).any()
    complete(resumed)
    assert torch.equal(resumed.agent.learner.labels, whole.agent.learner.labels)


def test_an_ending_is_charged_for_only_where_the_expert_never_ends():
    reward, ends = torch.tensor([[1.0, 5.0]]), torch.tensor([[False, True]])
    assert absorbed(reward, ends, 0.75).tolist() == [[1, 5 - 2 * 3]]
    batch, found = transitions(reward, reward=reward, terminated=ends), []
    for expert_ends in (ends, ends & False):
        context = context_for(None, demonstrations=batch._replace(terminated=expert_ends))
        found += (
            ImitationStream(AdversarialConfig(discount=0.75), context, TaskReward())
            .learn(batch)[0]
            .tolist()
        )
    assert found == [[1, 5], [1, -1]]
