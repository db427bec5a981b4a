"""What `farroom tune` tries for the built-in agents, by the name of each config's preset."""

from collections.abc import Mapping
from typing import Any


def _log(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


SEARCH_SPACES: Mapping[str, Mapping[str, Any]] = {
    "network": {"learning_rate": _log(1e-4, 5e-3)},
    "task reward": {"discount": [0.9, 0.95, 0.98, 0.99]},
    "ppo": {"entropy_weight": _log(1e-3, 0.1), "epochs": [2, 3, 4]},
    "dqn": {"final_epsilon": _log(0.02, 0.5)},
    "bonus": {"bonus_weight": _log(0.01, 2.0)},
    "prediction": {"bonus_learning_rate": _log(1e-4, 1e-2)},
    "icm": {"feature_learning_rate": _log(1e-5, 3e-3)},
    "adversarial": {"discriminator_learning_rate": _log(1e-4, 1e-2)},
    "supervised": {"width": [64, 128, 256], "batch_size": [64, 128, 256]},
    "querying": {"replay_ratio": [8.0, 16.0, 32.0, 64.0]},
    "go-explore": {"run_steps": _log(10, 200), "repeat": {"low": 0.5, "high": 0.97}},
}
