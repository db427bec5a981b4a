"""The parts that learn what matters in an emulator's memory, and DQN's ways of replaying it."""

import math

import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from farroom.api import Spaces
from farroom_agents.bonuses.counts import Counts
from farroom_agents.bonuses.rnd import RND
from farroom_agents.composition import with_bonus
from farroom_agents.imitation.gail import CellDiscriminator, GAILConfig
from farroom_agents.learners.dqn import DQN
from farroom_agents.learners.dqn_config import DQNConfig, discount_at
from farroom_agents.learners.ppo import PPO
from farroom_agents.parts.cell_counts import CellCounter
from farroom_agents.parts.cell_inputs import OnCells
from farroom_agents.parts.cells import CellFilter
from farroom_agents.parts.contingency import CALIBRATION_STEPS, Contingency, mutual_information
from farroom_agents.parts.encoders import CalibratedEncoder, byte_codes, calibrate_on
from farroom_agents.parts.episodic import FirstVisitGate
from farroom_agents.parts.exploration import Exploration, ExplorationConfig
from farroom_agents.parts.priorities import BestEpisodes, NoveltyPriority
from farroom_agents.parts.replay import Replay
from farroom_agents.parts.rewards import Bonus, BonusConfig
from farroom_suites.envs.atari.environment import Atari
from tests.trials import CPU, context_for, start, transitions

RAM = Spaces((8,), torch.uint8, 4)
TIMER, X, ROOM, NOISE, FACING, Y, SCORE, ENEMY = range(8)


def wandering(steps=CALIBRATION_STEPS // 2):
    """Two copies of a toy game, in which actions move X and Y and turn FACING."""
    torch.manual_seed(0)
    action = torch.randint(4, (steps, 2))
    memory = torch.zeros(steps + 1, 2, 8, dtype=torch.int64)
    memory[1:, :, X] = (3 * tensor([1, -1, 0, 0])[action]).cumsum(0)
    memory[1:, :, Y] = (3 * tensor([0, 0, 1, -1])[action]).cumsum(0)
    memory[1:, :, FACING] = action
    memory[..., TIMER] = torch.arange(steps + 1)[:, None] // 4
    memory[..., NOISE] = torch.randint(256, (steps + 1, 2))
    return transitions(memory[:-1].byte(), memory[1:].byte(), action=action)


def steps_between(*states, reward=0.0):
    """Both copies pass through these states, each a dictionary of bytes."""
    memory = tensor([[state.get(byte, 0) for byte in range(8)] for state in states]).byte()
    memory = memory[:, None].repeat(1, 2, 1)
    batch = transitions(memory[:-1], memory[1:])
    return batch._replace(reward=batch.reward + reward)


def test_mutual_information_is_0_for_independence_and_the_entropy_for_a_copy():
    found = mutual_information(tensor([[[1.0, 3], [2, 6]], [[5, 0], [0, 5]]]))
    assert_close(found, tensor([0, math.log(2)]))


def test_a_cell_is_the_coarse_position_and_the_steady_bytes():
    cells = CellFilter(RAM, 8, 2, CPU)
    cells.observe(wandering(100))
    assert not cells.masks.any()
    cells.observe(wandering())
    assert cells.masks[0].tolist() == [0, 248, 255, 0, 0, 248, 255, 255]


def test_a_copy_of_one_coordinate_is_not_taken_for_the_other():
    batch, seen = wandering(), Contingency(RAM, CPU)
    for memory in (batch.observation, batch.final_observation):
        memory[..., ENEMY] = memory[..., X]
        memory[..., Y] //= 6  # It now answers to only half of the actions that move it.
    seen.observe(batch)
    assert seen.position()[1] == Y


def test_a_byte_is_dropped_for_changing_by_itself_but_not_for_changing_as_the_agent_moves():
    cells = CellFilter(RAM, 8, 2, CPU)
    cells.observe(wandering())
    cells.observe(steps_between(*({X: 150 * (t % 2), ROOM: t % 2} for t in range(200))))
    cells.observe(steps_between(*({ENEMY: t} for t in range(200))))
    cells.observe(steps_between({}, {SCORE: 1}, reward=100.0))
    assert cells.masks[:2, [ROOM, SCORE, ENEMY]].tolist() == [[255, 255, 0], [255, 0, 0]]


def test_a_byte_that_only_repeats_known_places_is_dropped_and_a_room_is_not():
    cells = CellFilter(RAM, 8, 2, CPU)
    cells.observe(wandering())
    examples = torch.zeros(2, 3, 25, 8, dtype=torch.uint8)
    examples[..., ROOM] = torch.arange(2)[:, None, None]
    examples[..., ENEMY] = torch.arange(3)[:, None]
    examples[..., X] = 8 * torch.arange(25)
    examples[1, :, :5, Y] = 8  # The two rooms share most positions, but not all.
    for _ in range(3):
        cells.drop_duplicating_bytes(examples.flatten(0, 2))
    assert cells.masks[:, [ROOM, ENEMY]].tolist() == [[255, 0]] * 3


def test_a_gated_bonus_is_paid_once_for_each_cell_of_an_episode():
    context = context_for(RAM)
    gate = FirstVisitGate(context, 16, CellCounter(context, 8))
    gate(wandering()._replace(terminated=torch.ones(CALIBRATION_STEPS // 2, 2, dtype=torch.bool)))
    batch = steps_between({}, {X: 8}, {X: 9, TIMER: 5}, {}, {ROOM: 1}, {X: 8})
    assert gate(batch)[:, 0].tolist() == [True, False, False, True, False]


def counting():
    bonus = Counts(Counts.Config(counter="cells"), context_for(RAM))
    bonus.observe(wandering())
    return bonus


def test_counts_are_merged_when_a_byte_is_dropped():
    bonus = counting()
    arrivals = [steps_between({}, {ROOM: 1, ENEMY: enemy, TIMER: enemy}) for enemy in (1, 2, 3)]
    for batch in arrivals:
        bonus.observe(batch)
    assert_close(bonus.reward(arrivals[0]), torch.full((1, 2), (4 ** (1 / 3) + 0.01) ** -0.5))
    bonus.observe(steps_between(*({ENEMY: t} for t in range(200))))
    assert_close(bonus.reward(arrivals[0]), torch.full((1, 2), (36 ** (1 / 3) + 0.01) ** -0.5))


def test_a_new_score_makes_a_known_room_less_novel_than_a_new_room():
    bonus = counting()
    for _ in range(8):
        bonus.observe(steps_between({}, {ROOM: 1}))
    bonus.observe(steps_between({ROOM: 5}, {ROOM: 5, SCORE: 1}, reward=100.0))
    known, new = (bonus.reward(steps_between({}, {ROOM: r, SCORE: 1}))[0, 0] for r in (1, 2))
    assert_close(torch.stack([known, new]), (tensor([16, 1]) ** (1 / 3) + 0.01) ** -0.5)


def test_a_new_corner_of_a_common_room_is_less_novel_than_a_new_room():
    bonus = counting()
    bonus.observe(steps_between(*[{ROOM: 1}] * 65))
    corner, new = (bonus.reward(steps_between({}, {ROOM: r, X: 80}))[0, 0] for r in (1, 2))
    assert_close(torch.stack([corner, new]), tensor([2.01, 1.01]) ** -0.5)


@pytest.mark.parametrize("monte_carlo", [0.0, 1.0])
@pytest.mark.parametrize(("centred", "left"), [(False, 1), (True, 0)])
def test_a_constant_bonus_pays_nothing_once_it_is_centred(centred, left, monte_carlo):
    class Constant(Bonus):
        def reward(self, batch):
            return torch.ones_like(batch.reward)

    settings = {"copies": 256, "warm_up": 10**6, "discount": 0.0, "action_gap": 0.0}
    settings |= {"bonus_weight": 1.0, "bonus_scaling": "raw", "centre_bonus": centred}
    settings |= {"monte_carlo": monte_carlo}
    trial = start(with_bonus(DQN, Constant), 10**6, settings=settings)
    for _ in range(10):
        trial.advance()
    assert trial.agent.learner.sample().target.median() == pytest.approx(left, abs=0.01)


def test_a_bonus_on_cells_is_blind_to_timers_and_not_to_rooms():
    bonus = OnCells(lambda context: RND(RND.Config(), context), context_for(RAM), 8)
    assert not bonus.reward(wandering(3)).any()
    bonus.observe(wandering())
    changes = ({}, {TIMER: 9, NOISE: 77}, {ROOM: 1})
    plain, noisy, moved = (bonus.reward(steps_between({}, change)) for change in changes)
    assert torch.equal(plain, noisy)
    assert not torch.equal(plain, moved)


def test_a_discriminator_on_cells_is_blind_to_timers_and_not_to_rooms_or_the_exact_position():
    discriminator = CellDiscriminator(GAILConfig(copies=2), context_for(RAM))
    discriminator.observe(wandering())
    batch = steps_between({}, {TIMER: 9, NOISE: 200}, {ROOM: 1}, {X: 1}, {})
    known, *others = discriminator.reward(batch)[:, 0].tolist()
    assert [other == known for other in others] == [True, False, False]


def test_an_encoder_is_calibrated_on_demonstrations_however_short():
    encoder = CalibratedEncoder(RAM)
    calibrate_on(encoder, wandering(500), RAM)
    gain = (encoder.gain * encoder.masks).T
    assert gain[ROOM].min() > gain[NOISE].max()


def test_the_encoder_turns_down_flicker_and_tiles_the_position():
    seen, encoder = Contingency(RAM, CPU), CalibratedEncoder(RAM)
    assert seen.observe(wandering())
    encoder.calibrate(seen)
    gain = (encoder.gain * encoder.masks).T
    assert gain[NOISE].max() < 0.02 < 0.45 < gain[[ROOM, X], -1].min()
    states = steps_between({}, {X: 127}, {X: 128}, {X: 140}).final_observation[:, 0]
    here, near, far = encoder(states, torch.float32)[:, 72:]
    assert (here - near).norm() < (here - far).norm() / 4


def test_calibrated_codes_are_each_bytes_value_and_bits_about_their_means():
    steps, encoder = wandering(), CalibratedEncoder(RAM)
    calibrate_on(encoder, steps, RAM)
    rows = steps.final_observation.flatten(0, 1)
    plain = byte_codes()[rows.long()].mT
    expected = (plain - plain.mean(0)) * encoder.gain * encoder.masks
    codes = encoder(rows, torch.float32)[:, :72]
    torch.testing.assert_close(codes, expected.flatten(1), atol=0.01, rtol=0)


def test_on_montezuma_the_bytes_that_are_found_are_the_position_and_the_room():
    task = {"ram_shuffle_seed": 5}
    settings = {"width": 8, "warm_up": 10**5}
    trial = start("dqn-count", 10**6, Atari, {"observation": "ram"} | task, settings, seed=1000)
    while trial.steps < CALIBRATION_STEPS:
        trial.advance()
    masks = trial.agent.learner.streams[-1].source.counter.filter.masks
    mask = dict(zip(trial._blueprint.observation_order, masks[0].tolist(), strict=True))
    trial.close()
    assert {byte for byte in mask if mask[byte] == 248} == {42, 43}
    assert (mask[3], mask[65], mask[0], mask[47]) == (255, 255, 0, 0)


def test_a_random_action_is_held_for_at_least_n_steps_with_chance_one_in_n():
    config = ExplorationConfig(longest_hold=8, epsilon_share=0, final_epsilon=1)
    exploration = Exploration(config, context_for(RAM, copies=20_000))
    exploration.schedule(1)
    values, first = tensor([0.0, 0, 0, 1]).expand(20_000, 4), torch.zeros(20_000, dtype=torch.bool)
    held, state = exploration.act(values, first, exploration.state)
    state[:, 0] = 0
    for n in range(2, 10):
        action, state = exploration.act(values, first, state)
        share = (action == held)[held != 3].float().mean()
        assert share == pytest.approx(1 / n if n <= 8 else 0, abs=0.015)


def test_an_episode_explores_more_once_it_is_stale_and_less_again_after_a_reward():
    config = ExplorationConfig(stale_steps=4, epsilon_share=0, final_epsilon=0.1, epsilon_spread=10)
    exploration, found = Exploration(config, context_for(RAM)), []
    for reward in ([0.0, 0, 0], [0.0, 0, 0], [0.0, 1, 0]):
        exploration.observe(steps_between({}, {}, {}, {}, reward=tensor(reward)[:, None]))
        exploration.schedule(1)
        found.append(exploration.state[:, 0].clone())
    assert_close(torch.stack(found), tensor([[0.1, 0.01], [0.15, 0.15], [0.1, 0.01]]))


def numbered(rewards, ends=(), began=True):
    """One copy's steps, whose actions are their numbers."""
    time = torch.arange(len(rewards))[:, None]
    return transitions(
        torch.zeros(len(rewards), 1, 8, dtype=torch.uint8),
        action=time,
        reward=tensor(rewards)[:, None].float(),
        terminated=torch.isin(time, tensor(ends)),
        began=tensor([began]),
    )


def test_best_episodes_are_kept_once_each_up_to_their_last_reward_until_overwritten():
    replay = Replay(RAM, 1, 20, CPU)
    best = BestEpisodes(replay)

    def store(batch):
        best.observe(batch, batch.reward, replay.add(batch, batch.reward[..., None]))
        kept = best.scores > 0
        return best.scores[kept].tolist(), best.places[kept, 1:].tolist()

    assert store(numbered([0, 1, 0])) == ([1], [[1, 2]])
    assert store(numbered([4, 0, 0, 0], ends=[1], began=False)) == ([5], [[1, 4]])
    assert store(numbered([0, 2], began=False)) == ([5, 2], [[1, 4], [7, 10]])
    for _ in range(2):
        last = store(numbered([0] * 6, began=False))
    assert last == ([2], [[7, 10]])


def test_novelty_replays_the_steps_before_a_high_bonus_also_after_the_ring_wraps():
    torch.manual_seed(0)
    replay = Replay(RAM, 1, 90, CPU)
    novelty = NoveltyPriority(replay)
    for bonuses in ([0] * 40, [0] * 40, [0] * 30 + [1] + [0] * 9):
        batch = numbered(bonuses, began=not replay.written.any())
        novelty.update(replay.rows(*replay.add(batch, batch.reward[..., None])), batch.reward)
    starts = replay.steps(novelty.sample(500, 8), 1).action.unique()
    assert starts.tolist() == list(range(30 - 11, 30 - 1))


def test_a_bonus_may_not_share_a_settings_name_with_its_learner():
    class Clashing(Bonus):
        class Config(BonusConfig):
            learning_rate: float = 0.1

    with pytest.raises(TypeError, match="both have the setting 'learning_rate'"):
        with_bonus(PPO, Clashing)


def test_the_horizon_grows_geometrically_and_then_stays():
    config = DQNConfig(copies=1, discount=0.9, final_discount=0.999, discount_share=0.5)
    found = [discount_at(config, progress) for progress in (0, 0.5, 0.625, 0.75, 1)]
    assert found == pytest.approx([0.9, 0.9, 0.99, 0.999, 0.999])


def test_a_discount_that_is_given_stays_fixed():
    blueprint = Atari.blueprint(Atari.Config(observation="ram"))
    assert discount_at(DQNConfig.resolve({}, blueprint), 1) == pytest.approx(0.996)
    assert discount_at(DQNConfig.resolve({"discount": 0.9}, blueprint), 1) == 0.9
