"""The outside check: with matched settings, our learners are within a margin of theirs."""

import pytest
from scipy.stats import ttest_ind

import farroom

pytestmark = pytest.mark.slow

MARGINS = {"CartPole": 50, "Acrobot": 40}
"""A tenth of the way from the lowest score to a solved task's."""
DQN = {"replay_ratio": 8.0, "huber": True, "dueling": False, "orthogonal": False}
SUITE = {
    "name": "outside-check",
    "seeds": 10,
    "steps": 40_960,
    "tasks": {
        name: {"env": f"gym:{name}-v1", "evaluation_episodes": 8, "evaluation_marks": 1}
        for name in ("CartPole", "Acrobot")
    },
    "agents": {"ppo": {}, "sb3-ppo": {}, "dqn": DQN, "sb3-dqn": DQN},
}


def test_each_learner_of_ours_is_shown_to_be_within_the_margin(tmp_path):
    """A test of non-inferiority, which noise makes harder to pass."""
    pytest.importorskip("stable_baselines3")
    # Lower seeds have been looked at, so they could flatter our side.
    trials = farroom.run(SUITE, out=tmp_path, first_seed=100, device="cpu").trials
    scores = trials.groupby(["task", "agent"]).score
    print(scores.agg(["mean", "std", "count"]))
    for task in SUITE["tasks"]:
        for learner in ("ppo", "dqn"):
            ours, theirs = (scores.get_group((task, name)) for name in (learner, f"sb3-{learner}"))
            test = ttest_ind(ours + MARGINS[task], theirs, equal_var=False, alternative="greater")
            assert test.pvalue <= 0.05, (task, learner)
