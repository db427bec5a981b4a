"""Trains one agent of the `imitation` library, in that library's own environment.

Arguments: the task, the agent, the seed, the budget in steps, and an .npz of demonstrations.
The last line printed is the score and the seconds of training. Settings are those of its tutorials.
"""

import sys
import tempfile
import time

import numpy as np
import torch
from controllers import CONTROLLERS
from imitation.algorithms.adversarial.gail import GAIL
from imitation.algorithms.bc import BC
from imitation.algorithms.dagger import SimpleDAggerTrainer
from imitation.data.rollout import flatten_trajectories
from imitation.data.types import Trajectory
from imitation.data.wrappers import RolloutInfoWrapper
from imitation.policies.base import NonTrainablePolicy
from imitation.rewards.reward_nets import BasicRewardNet
from imitation.util import logger
from imitation.util.networks import RunningNorm
from imitation.util.util import make_vec_env
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

QUIET = {"progress_bar": False, "log_rollouts_n_episodes": 0}


def train(task, agent, seed, steps, episodes, folder):
    rng, log = np.random.default_rng(seed), logger.configure(folder, [])
    wrappers = [lambda env, _: RolloutInfoWrapper(env)]
    env = make_vec_env(task, rng=rng, n_envs=8 if agent == "gail" else 1, post_wrappers=wrappers)
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    if agent == "gail":
        learner = PPO("MlpPolicy", env, 4e-4, n_steps=256, n_epochs=5, gamma=0.95, seed=seed)
        GAIL(
            demonstrations=episodes,
            demo_batch_size=1024,
            gen_replay_buffer_capacity=2048,
            n_disc_updates_per_round=8,
            venv=env,
            gen_algo=learner,
            reward_net=BasicRewardNet(**spaces, normalize_input_layer=RunningNorm),
            allow_variable_horizon=True,
            custom_logger=log,
        ).train(steps)
        return learner.policy
    cloner = BC(**spaces, demonstrations=flatten_trajectories(episodes), rng=rng, custom_logger=log)
    if agent == "bc":
        cloner.train(n_batches=4000, **QUIET)
        return cloner.policy

    class Expert(NonTrainablePolicy):
        def _choose_action(self, seen):
            return CONTROLLERS[task](seen)

    SimpleDAggerTrainer(
        venv=env,
        scratch_dir=folder,
        expert_policy=Expert(**spaces),
        expert_trajs=episodes,
        bc_trainer=cloner,
        rng=rng,
        custom_logger=log,
    ).train(steps, bc_train_kwargs=QUIET)
    return cloner.policy


def main(task, agent, seed, steps, path):
    torch.set_num_threads(1)
    torch.manual_seed(int(seed))
    shown, episodes, begin = np.load(path), [], 0
    for end in np.flatnonzero(shown["done"]) + 1:
        seen = np.concatenate([shown["observation"][begin:end], shown["after"][end - 1 : end]])
        episodes.append(Trajectory(seen, shown["action"][begin:end], None, terminal=False))
        begin = end
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        policy = train(task, agent, int(seed), int(steps), episodes, folder)
        seconds = time.perf_counter() - started
    env = make_vec_env(task, rng=np.random.default_rng(10_000 + int(seed)), n_envs=8)
    print(evaluate_policy(policy, env, 32)[0], seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
