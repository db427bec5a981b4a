"""Trials in this process, and small environments whose right answers are known."""

import io
import pkgutil

import torch

import farroom_suites
from farroom.api import (
    Blueprint,
    Config,
    Context,
    Environment,
    Facts,
    Setup,
    Spaces,
    Step,
    Transitions,
)
from farroom.measuring.evaluation import Evaluation
from farroom.measuring.meter import Meter
from farroom.measuring.trial import Trial, TrialSpec
from farroom_agents import CATALOGUE
from farroom_suites.envs.counter_rng import CounterRNG
from farroom_suites.envs.maze.environment import Maze

CPU = torch.device("cpu")
OUTSIDE = ["sb3-dqn", "sb3-ppo"]
AGENTS = [name for name in CATALOGUE["agents"] if name not in OUTSIDE]
SMALL_MAZE = {"columns": 3, "room_size": 3}
HOMES = {
    "backward": ("maze", SMALL_MAZE | {"sticky": 0.25}),
    "bc-side-views": ("lane", {"horizon": 10}),
    "dqn-her": ("goal-maze", {}),
    "ppo-curriculum": ("platformer", {"difficulty": 2, "length": 2}),
    "ppo-naive-bonus": ("maze", SMALL_MAZE),
    "ppo-potential": ("maze", SMALL_MAZE),
    "ppo-reverse": ("maze", SMALL_MAZE | {"sticky": 0.25}),
    "third-person": ("beacon", {}),
}
"""A task for each agent that cannot run on all of the maze, the platformer and Atari."""
ANYWHERE = [name for name in AGENTS if name not in HOMES]


def environment_named(name):
    return pkgutil.resolve_name(farroom_suites.CATALOGUE["environments"][name])


def home(name):
    env, task = HOMES.get(name, ("maze", SMALL_MAZE | {"tv": "static", "sticky": 0.25}))
    return environment_named(env), task


def agent_named(name):
    return pkgutil.resolve_name(CATALOGUE["agents"][name])


def _that_apply(name, wanted):
    fields = agent_named(name).Config.model_fields.keys()
    if "capacity" not in fields:  # A warm-up is meant for replay, and PPO has one too.
        fields -= {"warm_up"}
    return {key: wanted[key] for key in wanted if key in fields}


def brief(name):
    """Settings with which an agent makes several iterations in a thousand steps."""
    wanted = {"copies": 8, "rollout": 16, "batch_size": 32, "warm_up": 100, "width": 32}
    wanted |= {"updates": 250, "first_updates": 5, "replay_ratio": 2.0, "capacity": 600}
    wanted |= {"bonus_width": 16, "epochs": 1, "target_period": 300}
    wanted |= {"walk": 4, "round_rollouts": 1, "subgoals": 32, "discriminator_width": 16}
    return _that_apply(name, wanted)


def start(agent, steps, env=Maze, task=None, settings=None, *, episodes=8, marks=1, **spec):
    agent = agent_named(agent) if isinstance(agent, str) else agent
    config = env.Config(**(task or {}))
    return Trial(
        TrialSpec(
            environment=env,
            environment_config=config,
            agent=agent,
            agent_config=agent.Config.resolve(settings or {}, env.blueprint(config)),
            steps=steps,
            evaluation=Evaluation(evaluation_episodes=episodes, evaluation_marks=marks),
            **{"seed": 0, "demonstrations": 4, "device": CPU} | spec,
        )
    )


def complete(trial):
    while trial.advance():
        pass
    outcome = trial.finish()
    trial.close()
    return outcome


def train(*arguments, **options):
    return complete(start(*arguments, **options))


def tensors(state):
    """Every tensor in a nested state, end to end."""
    if isinstance(state, torch.Tensor):
        return state.detach().cpu().double().flatten()
    parts = state.values() if isinstance(state, dict) else state if isinstance(state, list) else []
    return torch.cat([torch.zeros(0, dtype=torch.float64), *map(tensors, parts)])


def context_for(spaces, copies=2, **others):
    torch.manual_seed(0)
    return Context(spaces, copies, budget=1000, seed=0, device=CPU, **others)


def transitions(observation, after=None, **fields):
    """A batch [T, B, ...] with zeros wherever nothing is given."""
    zeros = torch.zeros(observation.shape[:2])
    given = {"action": zeros.long(), "reward": zeros}
    given |= {"terminated": zeros.bool(), "truncated": zeros.bool()}
    after = observation if after is None else after
    return Transitions(observation=observation, final_observation=after, **given | fields)


class Clock(Environment):
    """Copy i's episodes last 2 + i steps, pay 100 then 300 then nothing, and enter room `step`.

    The observation is (episode, step). Odd copies end by the time limit.
    """

    saved = ("episode", "elapsed")

    @classmethod
    def blueprint(cls, config):
        spaces = Spaces((2,), torch.float32, 2)
        return Blueprint(spaces, 1, 20, True, frames_per_step=4, rooms=20, has_success=True)

    def reset(self):
        self.number = self.setup.first_copy + torch.arange(self.setup.copies)
        self.episode, self.elapsed = torch.zeros(2, self.setup.copies, dtype=torch.int64)
        return self.look()

    def look(self):
        return torch.stack([self.episode, self.elapsed], 1).float()

    def step(self, action):
        self.elapsed += 1
        final, room = self.look(), self.elapsed.clone()
        reward = 100.0 * (room == 1) + 300.0 * (room == 2)
        done, odd = room == 2 + self.number, self.number % 2 == 1
        self.episode += done
        self.elapsed *= ~done
        facts = Facts(room == 3, room, None, {"early": room == 1})
        return Step(self.look(), final, reward, done & ~odd, done & odd, facts)


class SignsConfig(Config):
    pixels: bool = False
    continuous: bool = False
    wrong_expert: bool = False
    fatal: bool = True


class Signs(Environment):
    """Follow four signs in a row, each pointing left or right, to be paid.

    A wrong turn ends the episode if `fatal`; otherwise it sends the walker back to the first sign.
    """

    Config = SignsConfig
    saved = ("passed", "sign", "elapsed", "time")

    @classmethod
    def blueprint(cls, config):
        shape, dtype = ((1, 10, 10), torch.uint8) if config.pixels else ((6,), torch.float32)
        spaces = Spaces(shape, dtype, 1 if config.continuous else 2, config.continuous)
        return Blueprint(spaces, 1, 6, True, has_success=True, has_expert=True)

    def reset(self):
        self.dice = CounterRNG(self.setup, "signs")
        shape, device = (3, self.setup.copies), self.setup.device
        self.passed, self.elapsed, self.time = torch.zeros(shape, dtype=torch.int64, device=device)
        self.sign = self.dice.roll(self.time) % 2
        return self.look()

    def look(self):
        place = torch.arange(6, device=self.setup.device)
        lit = (place == self.sign[:, None]) | (place == 2 + self.passed[:, None])
        if not self.config.pixels:
            return lit.float()
        picture = torch.zeros(len(lit), 1, 10, 10, dtype=torch.uint8, device=lit.device)
        picture[:, 0, 2:8, 2:8] = 255 * lit[:, None].byte()
        return picture

    def step(self, action):
        right = (action[:, 0] > 0 if self.config.continuous else action) == self.sign
        self.time += 1
        self.elapsed += 1
        self.passed.add_(1).mul_(right)
        self.sign.copy_(self.dice.roll(self.time) % 2)
        final, won = self.look(), self.passed == 4
        terminated = won | (~right & self.config.fatal)
        truncated = (self.elapsed == 6) & ~terminated
        self.passed *= ~(terminated | truncated)
        self.elapsed *= ~(terminated | truncated)
        return Step(self.look(), final, won.float(), terminated, truncated, Facts(won))

    def expert(self):
        side = self.sign ^ self.config.wrong_expert
        return (side[:, None] - 0.5) if self.config.continuous else side


def on_signs(name, task=None, settings=None, steps=12_000, **spec):
    """An agent's figures on `Signs`, given updates enough to learn it."""
    wanted = {"rollout": 16, "batch_size": 64, "updates": 200, "queries": 1000}
    wanted |= {"discriminator_share": 1.0, "discriminator_batch_size": 64}
    settings = _that_apply(name, wanted) | (settings or {})
    return train(
        name, steps, Signs, task, settings, episodes=128, demonstrations=16, **spec
    ).figures


def on_meta(name, env, task, wanted):
    """An agent of two copies on the meta device, and its meter with a budget of 8 steps."""
    meta, kind, task = torch.device("meta"), agent_named(name), env.Config(**task)
    blueprint = env.blueprint(task)
    spaces = blueprint.spaces
    config = kind.Config.resolve(_that_apply(name, wanted | {"copies": 2}), blueprint)
    meter = Meter(env(task, Setup(2, 0, meta, grants=kind.needs)), blueprint, 8)
    seen, flags = meter.observation[:, None], torch.zeros(2, 1, dtype=torch.bool, device=meta)
    action = torch.zeros(2, 1, spaces.actions, device=meta) if spaces.continuous else flags.long()
    hints = {"side_views": torch.stack([seen, seen], 2)}
    shown = Transitions(seen, action, flags.float(), seen, flags, flags, hints=hints)
    return kind(config, Context(spaces, 2, 8, 0, meta, shown, blunders=shown)), meter


def reloaded(state):
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, weights_only=True)
