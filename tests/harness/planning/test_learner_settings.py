import pytest

from farroom.errors import InputError
from farroom.planning.plan import Selection, make_plan
from farroom.planning.suite_file import parse_override, read_suite
from farroom_agents.composition import with_bonus
from farroom_agents.learners.dqn import DQN
from farroom_agents.learners.ppo import PPO
from farroom_agents.parts.rewards import Bonus


class Nothing(Bonus):
    def reward(self, batch):
        return 0 * batch.reward


OnPPO, OnDQN = with_bonus(PPO, Nothing), with_bonus(DQN, Nothing)
ON_PPO, ON_DQN = f"{__name__}:OnPPO", f"{__name__}:OnDQN"
TASKS = {"steps": 100, "tasks": {"a": {"env": "maze"}, "b": {"env": "maze"}}}


def planned(suite, *changes, guests=None):
    read = read_suite(suite, map(parse_override, changes), guests)
    pairs = make_plan(read, Selection(), "cpu", 1).pairs
    return {f"{pair.record.task}/{pair.record.agent}": pair.record for pair in pairs}


@pytest.mark.parametrize("suite", ["montezuma", "atari-hard", "minigrid"])
def test_a_guest_trains_with_the_settings_of_the_suites_own_learner(suite):
    records = planned(suite, guests=[ON_PPO])
    tasks = [name.removesuffix("/ppo") for name in records if name.endswith("/ppo")]
    for task in tasks:
        plain, guest = records[f"{task}/ppo"], records[f"{task}/{ON_PPO}"]
        assert plain.agent_defaults
        assert plain.agent_settings.items() <= guest.agent_settings.items()
    assert tasks


def test_the_more_particular_table_wins():
    suite = TASKS | {
        "learners": {"ppo": {"epochs": 3, "clip": 0.3, "tasks": {"b": {"epochs": 5}}}},
        "agents": {"ppo": {}, "ppo-rnd": {"clip": 0.4}, "gail": {}, "dqn": {}},
    }
    found = {
        name: (record.agent_settings.get("epochs"), record.agent_settings.get("clip"))
        for name, record in planned(suite).items()
    }
    assert (found["a/ppo"], found["b/ppo"], found["b/gail"]) == ((3, 0.3), (5, 0.3), (5, 0.3))
    assert (found["b/ppo-rnd"], found["b/dqn"]) == ((5, 0.4), (None, None))
    assert planned(suite, "learners.ppo.epochs=7")["b/ppo"].agent_settings["epochs"] == 7


def test_without_a_learners_table_a_guest_follows_the_plain_learner():
    agents = {"ppo": {"epochs": 3, "clip": [0.1, 0.3]}, "ppo-rnd": {}, "random": {"copies": 3}}
    records = planned(TASKS | {"agents": agents}, guests=[ON_PPO, ON_DQN])
    assert records[f"a/{ON_PPO}"].agent_defaults == {"epochs": 2}
    assert records[f"a/{ON_DQN}"].agent_defaults == records["a/ppo-rnd"].agent_defaults == {}


@pytest.mark.parametrize(
    ("learners", "words"),
    [
        ({"ppo": {"epoch": 1}}, "learners.ppo.epoch: unknown key. Did you mean 'epochs'"),
        ({"ppo": {"epochs": 0}}, "learners.ppo.epochs: found 0"),
        ({"pop": {}}, "learners.pop: unknown agent 'pop'"),
    ],
)
def test_a_mistake_in_a_learners_table_is_named_there(learners, words):
    with pytest.raises(InputError, match=words):
        planned(TASKS | {"learners": learners, "agents": {"ppo-rnd": {}}})
