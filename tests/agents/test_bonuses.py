import math

import pytest
import torch
from torch.testing import assert_close

from farroom.api import Blueprint, Spaces
from farroom_agents.bonuses.counts import Counts
from farroom_agents.bonuses.cts import CTS, pseudo_count
from farroom_agents.bonuses.e3b import E3B, Ellipses
from farroom_agents.bonuses.forward import ForwardPrediction
from farroom_agents.bonuses.icm import ICM
from farroom_agents.bonuses.noveld import NovelD, novelty_gain
from farroom_agents.bonuses.rnd import RND
from farroom_agents.bonuses.simhash import SimHash
from farroom_agents.bonuses.subspace import SubspaceCounts, persistence
from tests.trials import (
    AGENTS,
    CPU,
    SMALL_MAZE,
    Clock,
    agent_named,
    brief,
    complete,
    context_for,
    start,
    tensors,
    transitions,
)

VECTORS = Spaces((12,), torch.float32, 3)
PIXELS = Spaces((4, 8, 8), torch.uint8, 3, frames=4)
INVERSE_ONLY = {"forward_weight": 0.0, "input_scale": 1.0}
BONUSES = [Counts, RND, ICM, ForwardPrediction, SubspaceCounts]
PAIRS = [name for name in AGENTS if "bonus_weight" in agent_named(name).Config.model_fields]


def build(bonus, spaces, **settings):
    config = bonus.Config.resolve(settings, Blueprint(spaces, 1, 10, tensor_program=True))
    return bonus(config, context_for(spaces))


def random_batch(spaces, steps=4, copies=2):
    before, after = torch.rand(2, steps, copies, *spaces.shape)
    if spaces.pixels:
        before, after = (before * 255).byte(), (after * 255).byte()
    return transitions(before, after, action=torch.randint(3, (steps, copies)))


def batch_with_one_controlled_input():
    """The action moves the first input, and the others are noise."""
    batch = random_batch(VECTORS, 32)
    batch.final_observation[..., 0] = batch.observation[..., 0] + batch.action
    return batch


@pytest.mark.parametrize("spaces", [VECTORS, PIXELS])
@pytest.mark.parametrize("kind", BONUSES)
def test_what_was_seen_often_earns_less_and_asking_changes_nothing(kind, spaces):
    bonus = build(kind, spaces)
    familiar, novel = random_batch(spaces), random_batch(spaces)
    for _ in range(150):
        bonus.observe(familiar)
        bonus.update(familiar)
    before = tensors(bonus.state_dict())
    assert bonus.reward(familiar).shape == (4, 2)
    assert bonus.reward(familiar).mean() < bonus.reward(novel).mean() / 2
    assert torch.equal(before, tensors(bonus.state_dict()))


@pytest.mark.parametrize("kind", [Counts, RND])
def test_older_frames_do_not_change_the_bonus(kind):
    bonus, batch = build(kind, PIXELS), random_batch(PIXELS)
    bonus.observe(batch)
    reward = bonus.reward(batch)
    batch.final_observation[:, :, :3] = 0
    assert torch.equal(bonus.reward(batch), reward)
    batch.final_observation[:, :, 3] = 0
    assert not torch.equal(bonus.reward(batch), reward)


def test_a_hashed_state_earns_one_over_the_root_of_its_visits():
    bonus = build(Counts, VECTORS)
    states = torch.randn(2, 12)
    batch = transitions(states[torch.tensor([[0, 0], [0, 1], [0, 1]])])
    bonus.observe(batch)
    assert_close(bonus.reward(batch)[1], torch.tensor([4.01, 2.01]) ** -0.5)


@pytest.mark.parametrize("seed", range(3))
def test_a_standardised_hash_separates_states_far_from_the_origin(seed):
    torch.manual_seed(seed)
    states = 100 + torch.rand(1000, 1, 2) * torch.tensor([1.0, 0.01])
    counter = SimHash((2,), 32, CPU, standardise=True)
    counter.add(states)
    assert counter.counts.count_nonzero() > 50
    assert counter.counts.max() < 200


def test_a_pseudo_count_recovers_the_count_behind_a_frequency():
    gain = torch.tensor(math.log((8 / 1_000_001) / (7 / 1_000_000)))
    assert pseudo_count(gain) == pytest.approx(7, rel=1e-4)


def test_cts_on_one_pixel_by_hand():
    """Every node has the same counts, so the mixture predicts (n + 1/8) / (total + 1)."""
    model = CTS((1, 1, 1), CPU)
    frames = torch.tensor([0, 0, 0, 255], dtype=torch.uint8).view(4, 1, 1, 1, 1)
    model.add(frames)
    rises = torch.tensor([(4.125 / 6) / (3.125 / 5), (2.125 / 6) / (1.125 / 5)])
    assert_close(model.visits(frames)[2:, 0], 1 / (rises - 1))


def test_cts_switches_to_the_context_that_predicts_a_pixel():
    torch.manual_seed(0)
    model = CTS((1, 1, 2), CPU)
    for _ in range(20):
        model.add((torch.randint(2, (1, 16, 1, 1, 1)) * 255).byte().expand(1, 16, 1, 1, 2))
    root_of_right_pixel = len(model.log_odds) // 2
    # The root is far worse than its child, so its weight sits at the switching rate.
    assert model.log_odds[root_of_right_pixel].sigmoid() == pytest.approx(1 / 321, rel=0.02)


def test_icms_inverse_model_learns_the_action():
    bonus = build(ICM, VECTORS, bonus_share=1.0, feature_learning_rate=1e-3, **INVERSE_ONLY)
    for _ in range(300):
        bonus.update(batch_with_one_controlled_input())
    batch = batch_with_one_controlled_input()
    features = [
        bonus.feature_model.encode(x.flatten(0, 1))
        for x in (batch.observation, batch.final_observation)
    ]
    guess = bonus.feature_model[1](torch.cat(features, 1)).argmax(1)
    assert (guess == batch.action.flatten()).float().mean() > 0.9


@pytest.mark.parametrize("name", PAIRS)
def test_weights_0_and_1_give_different_policies(name):
    policies = []
    for weight in (0.0, 0.0, 1.0):
        trial = start(name, 512, task=SMALL_MAZE, settings=brief(name) | {"bonus_weight": weight})
        while trial.advance():
            pass
        seen = trial._meter.observation
        learner = trial.agent.learner
        # Only the outputs that choose: a value head would differ even if the bonus did nothing.
        outputs = learner.model(seen)
        policies.append(outputs[0] if isinstance(outputs, tuple) else outputs)
    assert torch.equal(policies[0], policies[1])
    assert (policies[0] - policies[2]).abs().max() > 1e-3


def test_replay_does_not_inflate_the_counts():
    trial = start("dqn-count", 1024, task=SMALL_MAZE, settings=brief("dqn-count"))
    while trial.advance():
        pass
    assert trial.agent.learner.streams[-1].source.counter.counts.sum() == 1024


def test_a_cost_on_inputs_shuts_out_noise_and_keeps_what_actions_move():
    bonus = build(
        ICM, VECTORS, bonus_share=1.0, feature_learning_rate=1e-3, input_cost=0.01, **INVERSE_ONLY
    )
    for _ in range(300):
        bonus.update(batch_with_one_controlled_input())
    openings = bonus.feature_model.gates.openings()
    assert openings[0] > 0.1
    assert not openings[1:].any()


def test_the_forward_loss_keeps_noise_out_of_icms_features():
    def share_of_noise(**settings):
        bonus = build(ICM, VECTORS, bonus_share=1.0, **settings)
        for _ in range(400):
            bonus.update(batch_with_one_controlled_input())
        seen = random_batch(VECTORS, 32).observation.flatten(0, 1)
        other_noise = torch.cat([seen[:, :1], torch.rand_like(seen[:, 1:])], 1)
        features, changed = map(bonus.feature_model.encode, (seen, other_noise))
        return (features - changed).square().mean()

    assert share_of_noise() < share_of_noise(**INVERSE_ONLY) / 10


@pytest.mark.parametrize("name", ["ppo-count", "dqn-count"])
def test_a_fading_bonus_weighs_nothing_at_the_end(name):
    settings = brief(name) | {"bonus_weight": 2.0, "bonus_fade": 0.75, "reward_weight": 1.0}
    trial, weights, shown = start(name, 1024, task=SMALL_MAZE, settings=settings), [], []
    while trial.advance():
        weights.append(trial.agent.learner._weights.tolist())
        shown.append(float(trial._diagnostics["bonus_weighted"]))
    task, bonus = zip(*weights, strict=True)
    assert set(task) == {1}
    assert bonus[:7] == pytest.approx([2, 2, 2, 1.5, 1, 0.5, 0])
    assert shown[0] > shown[6] == 0


def test_a_bonus_does_not_fade_where_it_is_the_only_reward():
    blueprint = Blueprint(VECTORS, 1, 10)
    fades = [
        agent_named(n).Config.resolve({}, blueprint).bonus_fade for n in ("ppo-rnd", "rnd-alone")
    ]
    assert fades[0] > fades[1] == 0


def test_random_features_stay_as_they_were():
    bonus = build(ICM, VECTORS, feature_learning_rate=0.0)
    before = tensors(bonus.feature_model.state_dict())
    bonus.update(random_batch(VECTORS))
    assert torch.equal(before, tensors(bonus.feature_model.state_dict()))


def test_noise_in_some_inputs_does_not_keep_a_subspace_bonus_up():
    spaces = Spaces((64,), torch.float32, 3)
    subspace, whole = build(SubspaceCounts, spaces), build(Counts, spaces)
    place, elsewhere = torch.randint(2, (2, 48)).float()

    def at(place):
        static = torch.randint(2, (500, 2, 16)) * 2.0 - 1
        return transitions(torch.cat([static, place.expand(500, 2, -1)], 2))

    for bonus in (subspace, whole):
        bonus.observe(at(place))
    assert subspace.reward(at(place)).max() < 0.2
    assert subspace.reward(at(elsewhere)).min() > 1
    assert whole.reward(at(place)).mean() > 1


def walk(states, ends=()):
    """One copy that passes through these one-hot states. Episodes end after the steps `ends`."""
    seen = torch.eye(12)[torch.tensor(states)][:, None]
    done = torch.tensor([[t in ends] for t in range(len(states) - 1)])
    return transitions(
        seen[:-1].repeat(1, 2, 1), seen[1:].repeat(1, 2, 1), truncated=done.repeat(1, 2)
    )


def test_noveld_pays_for_a_rise_in_novelty():
    gain = novelty_gain(torch.tensor([1.0, 4.0, 0.0]), torch.tensor([2.0, 1.0, 3.0]), alpha=0.5)
    assert gain.tolist() == [1.5, 0, 3]


def test_noveld_pays_once_an_episode_even_across_rollouts():
    bonus, paid = build(NovelD, VECTORS, alpha=0.0), []
    for batch in (walk([0, 1, 0, 2]), walk([2, 1, 3, 1, 0], ends=[1]), walk([0, 3, 2])):
        bonus.observe(batch)
        paid += (bonus.reward(batch)[:, 0] > 0).long().tolist()
    assert paid == [1, 0, 1, 0, 1, 1, 1, 0, 1]


def test_e3b_with_one_hot_features_is_one_over_the_episodes_visits():
    config = E3B.Config(features=12, ridge=0.5)
    ellipses, paid = Ellipses(lambda seen: seen, config, context_for(VECTORS)), []
    for batch in (walk([0, 1, 2, 1]), walk([1, 1, 2, 1], ends=[1])):
        ellipses.observe(batch)
        paid += ellipses.novelty(batch)[:, 0].tolist()
    assert paid == pytest.approx([1 / (0.5 + visits) for visits in (0, 0, 1, 2, 1, 0)])


@pytest.mark.parametrize("name", ["icm-alone", "rnd-alone"])
def test_curiosity_alone_is_never_shown_the_reward(name):
    trial = start(name, 512, Clock, settings=brief(name))
    assert complete(trial).curve[-1].diagnostics["task_reward"] == 0
    assert trial._meter.counts.first_reward_step == 8


def test_an_input_that_is_unrelated_to_its_last_value_is_dropped():
    assert persistence(torch.tensor([1.0, 1.0]), torch.tensor([2.0, 0.5])).tolist() == [0, 0.75]
    bonus = build(SubspaceCounts, VECTORS, inputs=12)
    before, after = torch.randint(2, (2, 2000, 2, 12)).float()
    after[..., 3:] = after[..., 3:].where(torch.rand(2000, 2, 9) < 0.6, before[..., 3:])
    bonus.observe(transitions(before, after))
    assert bonus.factors.any(1).tolist() == [False] * 3 + [True] * 9
