"""The errors that users see, and helpers that word their messages."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches

_FIELD_NAMES = {
    "all_actions": "full_action_space",
    "anneal": "anneal_lr",
    "batch_size": "minibatch_size num_minibatches",
    "bonus_discount": "int_gamma",
    "bonus_share": "update_proportion",
    "bonus_weight": "int_coef",
    "capacity": "buffer_size",
    "clip": "clip_coef clip_range",
    "copies": "num_envs n_envs",
    "discount": "gamma",
    "entropy_weight": "ent_coef",
    "epochs": "update_epochs n_epochs",
    "epsilon_share": "exploration_fraction",
    "evaluation_episodes": "n_eval_episodes",
    "evaluation_marks": "eval_freq",
    "final_epsilon": "end_e exploration_final_eps",
    "frame_skip": "frameskip",
    "learning_rate": "lr",
    "max_frames": "max_num_frames_per_episode",
    "max_gradient_norm": "max_grad_norm",
    "max_steps": "max_episode_steps",
    "n_step": "n_steps",  # Stable-Baselines3's DQN. In its PPO, n_steps is the rollout.
    "normalise_advantages": "norm_adv normalize_advantage",
    "observation": "obs_type",
    "replay_ratio": "gradient_steps",
    "reward_weight": "ext_coef",
    "rollout": "num_steps n_steps train_frequency train_freq",
    "start_noops": "noop_max",
    "steps": "total_timesteps num_steps",
    "sticky": "repeat_action_probability",
    "target_period": "target_network_frequency target_update_interval",
    "target_rate": "tau",
    "tensorboard": "tensorboard_log",
    "value_weight": "vf_coef",
    "warm_up": "learning_starts",
    "width": "net_arch",
}
USUAL_NAMES = {setting: names.split() for setting, names in _FIELD_NAMES.items()}
"""What CleanRL, Stable-Baselines3, Gymnasium and ale-py call each setting: see docs/glossary.md."""
_OTHER_UNITS = {
    "eval_freq": "the number of evaluations",
    "gradient_steps": "the samples learned from per step taken",
    "net_arch": "the units in each hidden layer",
    "num_minibatches": "the samples in one minibatch",
}


class InputError(ValueError):
    """Bad input, with what would be right. The command line exits 2 with the message."""


class TrialsFailedError(RuntimeError):
    """A sweep ended with failed trials. The command line exits 1."""


def nearest(found: str, valid: Iterable[str]) -> str:
    """A sentence that suggests the closest valid name, and lists them all if there are few."""
    names = list(dict.fromkeys(valid))
    if not names:
        return "There are none to choose from."
    listing = f"Valid: {', '.join(names)}." if len(names) <= 60 else ""
    close = get_close_matches(found.lower(), names, n=1, cutoff=0.5 if listing else 0)
    return f"Did you mean {close[0]!r}? {listing}".strip() if close else listing


def unknown_key(found: str, valid: Iterable[str]) -> str:
    """The message for an unknown setting, with farroom's name for it if it is another library's."""
    names, spelt = list(dict.fromkeys(valid)), found.lower().replace("-", "_")
    ours = [setting for setting, usual in USUAL_NAMES.items() if spelt in usual]
    if not ours or not names:
        return f"unknown key. {nearest(found, names)}"
    if meant := next((setting for setting in ours if setting in names), None):
        unit = f" It is {_OTHER_UNITS[spelt]}." if spelt in _OTHER_UNITS else ""
        return f"unknown key. Did you mean {meant!r}?{unit}"
    # A similar spelling would mislead: learning_starts is not learning_rate.
    return f"unknown key. Valid: {', '.join(names)}."


def require_known(problem: str, names: Iterable[str] | None, valid: Collection[str]) -> None:
    """Raise `problem`, followed by the first of `names` that is not valid."""
    for name in names or ():
        if name not in valid:
            raise InputError(f"{problem} {name!r}. {nearest(name, valid)}")


def listed(names: Sequence[str], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 3 more"."""
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most else names
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else "".join(shown)


def differences(first: Mapping[str, object], second: Mapping[str, object], form: str) -> list[str]:
    """`form` filled with each differing key and its two values. An empty side is unknown."""
    return [
        form.format(key, first.get(key, "unset"), second.get(key, "unset"))
        for key in sorted(first.keys() | second.keys())
        if first and second and first.get(key) != second.get(key)
    ]


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
