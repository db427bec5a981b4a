"""The outside check: with matched settings, our learners do no worse than theirs."""

import pytest
from scipy.stats import permutation_test

import farroom

pytestmark = pytest.mark.slow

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


def test_no_learner_of_ours_scores_detectably_less(tmp_path):
    pytest.importorskip("stable_baselines3")
    # Seeds under 20 have influenced settings, so they would flatter our side.
    trials = farroom.run(SUITE, out=tmp_path, first_seed=20, device="cpu").trials
    scores = trials.groupby(["task", "agent"]).score
    print(scores.agg(["mean", "std", "count"]))
    for task in SUITE["tasks"]:
        for learner in ("ppo", "dqn"):
            sides = [scores.get_group((task, name)) for name in (learner, f"sb3-{learner}")]
            test = permutation_test(
                sides, lambda a, b: a.mean() - b.mean(), alternative="less", rng=0
            )
            assert test.pvalue > 0.05, (task, learner)
