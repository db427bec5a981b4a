"""What is known of the scores of the environments that come with Gymnasium and ale-py."""

from typing import Any

from gymnasium.envs.registration import EnvSpec

from farroom_suites.envs.atari import games

Bounds = tuple[float | None, float | None]

# From the lowest possible score to the highest, or to Gymnasium's threshold where that is unknown.
_RANGES = {
    "Acrobot-v1": (-500.0, -100.0),
    "CartPole-v1": (0.0, 500.0),
    "FrozenLake-v1": (0.0, 1.0),
    "FrozenLake8x8-v1": (0.0, 1.0),
    "MountainCar-v0": (-200.0, -110.0),
}

_OPTIONS_THAT_KEEP_REWARDS = frozenset(
    {"desc", "frameskip", "full_action_space", "is_slippery", "map_name", "obs_type"}
    | {"max_num_frames_per_episode", "render_mode", "repeat_action_probability"}
)


def score_range(spec: EnvSpec, options: dict[str, Any], horizon: int) -> tuple[float, float] | None:
    as_registered = not options and horizon == spec.max_episode_steps
    return _RANGES.get(spec.id) if as_registered else None


def score_bounds(spec: EnvSpec, options: dict[str, Any], horizon: int) -> Bounds:
    """The lowest and the highest possible score of an episode of up to `horizon` steps."""
    if not options.keys() <= _OPTIONS_THAT_KEEP_REWARDS:
        return None, None
    if spec.entry_point == "ale_py.env:AtariEnv":
        return games.SCORE_BOUNDS.get(spec.kwargs["game"], (None, None))
    known: dict[str, Bounds] = {
        "Acrobot-v1": (-horizon, 0),
        "Blackjack-v1": (-1, 1),
        "CartPole-v0": (0, horizon),
        "CartPole-v1": (0, horizon),
        "CliffWalking-v1": (-100 * horizon, 0),
        "FrozenLake-v1": (0, 1),
        "FrozenLake8x8-v1": (0, 1),
        "MountainCar-v0": (-horizon, 0),
        "MountainCarContinuous-v0": (-0.11 * horizon, 100),  # At most 0.1 a step, and rounding.
        "Pendulum-v1": (-16.28 * horizon, 0),  # pi^2 + 0.1 * 8^2 + 0.001 * 2^2, rounded up.
    }
    return known.get(spec.id, (None, None))
