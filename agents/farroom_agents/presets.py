"""The built-in agents' defaults, by the kind of observation.

| Kind | Observation |
|---|---|
| vector | Floats in about [-1, 1], as the maze's are |
| pixels | A small picture |
| ram | Bytes of an emulator's memory |
| screen | A picture of at least 64 by 64, as Atari's is |
| other | Floats in an outside simulator's own units, as Gymnasium's are |

A config class names its entry in `preset`. A subclass's entry overrides its base's, and within an
entry a kind overrides "any". What no entry sets has its field's default.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch

from farroom.api import AgentConfig, Blueprint, Spaces
from farroom_agents.search_spaces import SEARCH_SPACES

Preset = Mapping[str, Mapping[str, Any]]
"""Settings by kind of observation, for "any" kind, for "continuous" or "discrete" actions, and for
a vector with "pictures" in it."""

SMALLEST_SCREEN = 64

_PPO_ATARI = {
    "copies": 16,
    "rollout": 64,
    "epochs": 4,
    "batch_size": 256,
    "learning_rate": 2.5e-4,
    "clip": 0.1,
}
_RAM_NETWORK = {
    "width": 256,
    "layer_norm": True,
    "calibrate_ram": True,
    "bfloat16": "auto",
    "reward_scaling": "sqrt",
    "reward_weight": 0.3,
}
_PSEUDO_COUNTS = {"counter": "cts", "standardise": True}
_SHORT_RUNS = {"run_steps": 20, "repeat": 0.7}
_MANY_STARTS = {"copies": 32, "rollout": 64}

PRESETS: Mapping[str, Preset] = {
    # Learners.
    "network": {"screen": {"width": 512}},
    "task reward": {"screen": {"reward_scaling": "clipped"}},
    "ppo": {
        "vector": {"copies": 16, "learning_rate": 3e-3, "entropy_weight": 0.005},
        "pixels": {"copies": 32, "rollout": 64, "batch_size": 256, "entropy_weight": 0.005},
        "ram": {
            **_PPO_ATARI,
            **_RAM_NETWORK,
            "learning_rate": 7e-4,
            "clip": 0.2,
            "gae_lambda": 0.9,
            # A rollout in which nothing is paid would otherwise be all noise, at full strength.
            "normalise_advantages": False,
            "entropy_weight": 0.002,
        },
        "screen": _PPO_ATARI | {"bfloat16": "auto"},
        "other": {"epochs": 10, "batch_size": 256, "reward_scaling": "normalised"},
    },
    "ppo-recurrent": {"vector": {"copies": 64, "rollout": 32, "width": 64}},
    "dqn": {
        "vector": {
            "copies": 16,
            "rollout": 32,
            "reward_weight": 3.0,
            "discount": 0.97,
            "final_discount": 0.99,
            "discount_share": 0.6,
            "anneal_share": 0.5,
            "double": False,
            "sequence_length": 16,
            "n_step": 8,
            "trace_decay": 0.9,
            "novelty_share": 0.25,
            "best_share": 0.125,
            "recompute_bonus": True,
            "centre_bonus": True,
            "epsilon_share": 0.03,
            "final_epsilon": 0.4,
            "epsilon_spread": 8.0,
            "longest_hold": 4,
            "evaluation_epsilon": 0.002,
        },
        "pixels": {
            "copies": 16,
            "rollout": 32,
            "discount": 0.95,
            "final_epsilon": 0.4,
            "n_step": 3,
            "batch_size": 128,
            "replay_ratio": 2.0,
        },
        "ram": {
            **_RAM_NETWORK,
            "copies": 16,
            "rollout": 32,
            "warm_up": 9600,
            "capacity": 1_000_000,
            "discount": 0.985,
            "final_discount": 0.996,
            "orthogonal": False,
            "advantage_scale": 0.3,
            "learning_rate": 5e-4,
            "anneal_share": 0.5,
            "batch_size": 128,
            "replay_ratio": 12.0,
            "huber": True,
            "double": False,
            "sequence_length": 32,
            "n_step": 12,
            "trace_decay": 0.92,
            "target_rate": 0.3,
            "novelty_share": 0.25,
            "best_share": 0.125,
            "recompute_bonus": True,
            "centre_bonus": True,
            "epsilon_share": 0.02,
            "final_epsilon": 0.06,
            "epsilon_spread": 60.0,
            "longest_hold": 30,
            "stale_steps": 400,
            "evaluation_epsilon": 0.002,
        },
        "screen": {
            "rollout": 32,
            "learning_rate": 1e-4,
            "target_period": 8000,
            "capacity": 1_000_000,
            "batch_size": 32,
            "replay_ratio": 8.0,
        },
        "other": {
            "copies": 4,
            "rollout": 32,
            "batch_size": 128,
            "replay_ratio": 16.0,
            "n_step": 16,
            "learning_rate": 3e-3,
            "action_gap": 0.0,
            "double": False,
            "capacity": 20_000,
            "target_period": 256,
        },
        "pictures": {"learning_rate": 5e-4, "replay_ratio": 8.0},
    },
    "dqn-her": {
        "any": {
            "n_step": 1,
            "sequence_length": 1,
            "best_share": 0.0,
            "discount": 0.92,
            "final_discount": None,
            "action_gap": 0.8,
            "learning_rate": 3e-3,
            "replay_ratio": 8.0,
            "target_period": 1024,
        }
    },
    "hac": {"any": {"copies": 16}},
    "sb3-dqn": {"any": {"action_gap": 0.0, "double": False}},
    # Bonuses.
    # A prediction's error falls a thousandfold on a small world. Divided by the deviation of all
    # returns so far, the bonus would sink below the noise of the values.
    "bonus": {kind: {"bonus_memory": 8192} for kind in ("vector", "ram")},
    "bonus return": {
        "ram": {"bonus_discount": 0.985, "bonus_episodic": True, "first_visit_memory": 1024}
    },
    "counts": {
        "pixels": _PSEUDO_COUNTS,
        "ram": {"counter": "cells", "standardise": True, "hash_bits": 16},
        "screen": _PSEUDO_COUNTS,
        "other": {"standardise": True},
    },
    "prediction": {
        "vector": {"bonus_share": 0.5},
        "ram": {"bonus_input": "cell", "bonus_learning_rate": 1e-3, "bonus_share": 1.0},
        "screen": {"bonus_width": 512, "bonus_learning_rate": 1e-4, "bonus_batch_size": 64},
    },
    "rnd": {"ram": {"features": 64}, "screen": {"features": 512}},
    "icm": {
        "vector": {"features": 32, "forward_weight": 100.0, "input_scale": 0.03},
        "screen": {"features": 288},
    },
    "subspace": {kind: {"resolution": 8.0} for kind in ("pixels", "ram", "screen")},
    # Pairs of a learner and a bonus.
    "ppo with a bonus": {
        "any": {"bonus_weight": 0.5},
        "vector": {"bonus_weight": 0.05, "bonus_fade": 0.5},
    },
    "dqn with a bonus": {
        "any": {"bonus_weight": 0.1},
        "vector": {
            "bonus_weight": 0.5,
            "bonus_fade": 0.4,
            "discount_share": 0.35,
            # Most copies follow the bonus. Without one, only chance finds the first reward.
            "final_epsilon": 0.2,
            "epsilon_spread": 40.0,
            "longest_hold": 10,
        },
        "ram": {"bonus_fade": 0.15},
    },
    "dqn-count": {
        "any": {"bonus_scaling": "raw"},
        "vector": {"bonus_weight": 0.3},
        "ram": {"bonus_weight": 2.0},
    },
    # Some steps stay hard to predict, so an ungated ICM pays for pacing over them.
    "dqn-icm": {
        "vector": {"first_visit_memory": 256},
        "ram": {"bonus_weight": 0.4, "first_visit_memory": 1024},
    },
    "ppo-icm": {
        "vector": {"first_visit_memory": 256},
        # It pays most for what a cell cannot predict, such as falls, so lost lives must count.
        "ram": {"bonus_discount": 0.995, "bonus_batch_size": 64},
    },
    "dqn-rnd": {"ram": {"bonus_weight": 1.5}},
    "ppo-rnd": {"vector": {"bonus_learning_rate": 1e-3}},
    # Curiosity with no reward from the task.
    "alone": {
        "any": {"bonus_fade": 0.0},
        # A return that stopped at the game's end would pay for surviving.
        "ram": {
            "first_visit_memory": None,
            "bonus_episodic": False,
            "normalise_advantages": True,
            "entropy_weight": 0.01,
        },
    },
    # An inverse model finds the action in a few bytes of RAM, and drops the rest of the game. And a
    # cell lacks the ball, so every point lost is a surprise.
    "icm-alone": {
        "ram": {
            "bonus_input": "observation",
            "feature_learning_rate": 0.0,
            "bonus_discount": 0.99,
            "bonus_batch_size": 64,
        }
    },
    "rnd-alone": {"ram": {"bonus_discount": 0.995, "gae_lambda": 0.97}},
    # Agents that choose their starts.
    "go-explore": {"any": {"copies": 16}, "vector": _SHORT_RUNS, "pixels": _SHORT_RUNS},
    # Before the first reward, normalised advantages are noise, on which a policy can collapse.
    "ppo-curriculum": {
        "vector": {"normalise_advantages": False, "entropy_weight": 0.002, "discount": 0.995}
    },
    "backward": {
        # At a discount of 0.99, a step of caution costs as much as a 1% risk of death. Such risks
        # show only in accurate values.
        "vector": {
            **_MANY_STARTS,
            "discount": 0.997,
            "value_weight": 8.0,
            "gae_lambda": 0.8,
            "epochs": 4,
            "learning_rate": 1.5e-3,
            "entropy_weight": 0.01,
            "slack": 60,
        },
        # Steps are dear, so the starts move on after few successes, and many revise.
        "ram": {
            "rollout": 32,
            "batch_size": 128,
            "epochs": 3,
            "learning_rate": 5e-4,
            "normalise_advantages": True,
            "entropy_weight": 0.01,
            "exam": 8,
            "pass_mark": 0.25,
            "window": 24,
            "revision": 0.25,
            "slack": 20,
            "self_imitation_weight": 1.0,
        },
    },
    "ppo-reverse": {
        "any": {"normalise_advantages": False},
        "vector": _MANY_STARTS,
        "pixels": _MANY_STARTS,
    },
    # Imitation.
    "supervised": {
        "pixels": {"batch_size": 64},
        "ram": {"width": 256, "layer_norm": True, "calibrate_ram": True},
        "screen": {"batch_size": 32, "learning_rate": 2.5e-4},
    },
    "bc": {"any": {"copies": 1}},
    "querying": {
        "any": {"copies": 8},
        "vector": {"replay_ratio": 8.0, "learning_rate": 2e-3},
        "ram": {"queries": 100_000, "first_updates": 1000, "replay_ratio": 16.0},
    },
    "adversarial": {
        "any": {"reward_scaling": "normalised", "discount": 0.9},
        # A policy that stops trying the expert's action is never told of it.
        "discrete": {"entropy_weight": 0.06},
        "ram": {"normalise_advantages": True},
        "vector": {"learning_rate": 1.5e-3, "discriminator_learning_rate": 3e-3},
        "other": {
            "width": 64,
            "epochs": 6,
            "learning_rate": 3e-3,
            "entropy_weight": 0.01,
            "discriminator_learning_rate": 1e-2,
            "discriminator_share": 1.0,
        },
    },
    "gail": {
        "vector": {"entropy_weight": 0.02},
        "ram": {
            "discriminator_input": "cell",
            "discriminator_width": 128,
            "discriminator_share": 1.0,
            "entropy_weight": 0.01,
            "gae_lambda": 0.7,
        },
    },
    "airl-transfer": {
        # A quick discriminator rewards the demonstrations' very tiles above what they were for.
        "vector": {
            "discriminator_learning_rate": 2e-4,
            "discriminator_share": 0.5,
            "discount": 0.97,
        }
    },
    "third-person": {
        "any": {
            "discriminator_learning_rate": 2e-3,
            "entropy_weight": 0.02,
            "discount": 0.7,
            "learning_rate": 2e-3,
        }
    },
    "seqgan": {
        "any": {
            "copies": 64,
            "rollout": 32,
            "batch_size": 256,
            "epochs": 1,
            "learning_rate": 2e-4,
            "discount": 1.0,
            "entropy_weight": 0.0,
            "discriminator_learning_rate": 3e-3,
            "discriminator_share": 1.0,
            "reward_scaling": "raw",
        }
    },
}


def kind_of(spaces: Spaces) -> str:
    if spaces.pixels:
        return "screen" if min(spaces.shape[1:]) >= SMALLEST_SCREEN else "pixels"
    if spaces.dtype == torch.uint8:
        return "ram"
    return "other" if spaces.foreign else "vector"


def settings_for(preset: Preset, spaces: Spaces) -> dict[str, Any]:
    layers: tuple[str, ...] = (
        "any",
        "continuous" if spaces.continuous else "discrete",
        kind_of(spaces),
    )
    layers += ("pictures",) * bool(spaces.pictures)
    return {name: value for layer in layers for name, value in preset.get(layer, {}).items()}


class PresetConfig(AgentConfig):
    preset: ClassVar[str]

    @classmethod
    def defaults(cls, blueprint: Blueprint) -> dict[str, Any]:
        found = super().defaults(blueprint)
        for base in reversed(cls.__mro__):
            if "preset" in vars(base):
                found |= settings_for(PRESETS[vars(base)["preset"]], blueprint.spaces)
        return found

    @classmethod
    def searched(cls) -> dict[str, Any]:
        presets = (vars(base).get("preset") for base in reversed(cls.__mro__))
        found = {k: v for name in presets for k, v in SEARCH_SPACES.get(name or "", {}).items()}
        return found | super().searched()
