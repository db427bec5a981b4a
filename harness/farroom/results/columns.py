"""The columns of the tables of trials and curves."""

from farroom.results.records import Figures

TRIAL_COLUMNS = [
    *("suite", "task", "agent", "seed", "status", "steps", "score", "success", "rooms", "cells"),
    *("first_reward_step", "steps_per_s", "wall_s", "device"),
    *("gpu_util", "gpu_memory_mb", "gpu_energy_j", "track", "normalised", "auc", "solved_step"),
]
RECORD_COLUMNS = ["reason", "protocol_id", "agent_id", "run_key"]
PROVENANCE_COLUMNS = ["started", "commit", "cpu", "gpu", "trials_on_machine"]
BOUND_COLUMNS = ["min_possible_score", "max_possible_score"]
LAST_COLUMNS = ["score_low", "score_high", *RECORD_COLUMNS, *PROVENANCE_COLUMNS, *BOUND_COLUMNS]
NEGATED_SCORE = "negated_score"
"""A metric for claims: minus the score, which is a cost where scores are negative."""
FIGURES = [name for name in Figures.model_fields if name != "metrics"]
TEXT_COLUMNS = {
    *("suite", "task", "agent", "status", "device", "track", "reason", "protocol_id", "agent_id"),
    *("run_key", "started", "commit", "cpu", "gpu"),
}
CURVE_COLUMNS = [
    *("task", "agent", "seed", "step", "score", "success", "rooms", "cells", "training_s")
]
_OUR_NAMES = {
    *(*TRIAL_COLUMNS, *FIGURES, *LAST_COLUMNS, *CURVE_COLUMNS),
    *("seeds", "failed", "missing", "all_same", "success_low", "success_high"),
    *("successful", "successful_seeds", "failed_seeds", "failed_score", NEGATED_SCORE),
}
"""The columns of the tables of trials, curves and tasks."""


def is_reserved(name: str) -> bool:
    return name in _OUR_NAMES


def metric_column(name: str) -> str:
    """An environment's metric has `env_` before its name if one of our columns has that name."""
    return "env_" * is_reserved(name) + name
