"""`farroom.load_policy`: a trained policy for a plain Gymnasium loop."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from farroom.errors import InputError
from farroom.experts.saved_policy import SavedPolicy, find_policy


class StandalonePolicy:
    """Maps one of the environment's own observations to one of its actions."""

    def __init__(self, saved: SavedPolicy) -> None:
        kind, config = saved.environment()
        self._spaces, self._format = kind.blueprint(config).spaces, kind.gymnasium_format(config)
        self._policy = saved.policy(self._spaces, torch.device("cpu"))
        self._statistics, self._frozen = saved.statistics, False
        self._first = True

    def reset(self) -> None:
        """Call this when an episode begins, to wipe a recurrent policy's memory."""
        self._first = True

    def freeze(self, env: Any) -> None:
        """Make the `NormalizeObservation` wrappers in `env` use training's statistics."""
        if self._statistics and self._format:
            self._format.freeze(env, self._statistics)
        self._frozen = True

    def __call__(self, observation: Any) -> Any:
        if self._statistics and self._format and not self._frozen:
            raise InputError(
                "this policy was trained on normalised observations. Call policy.freeze(env) "
                "before env.reset, so that the environment normalises them as training did."
            )
        spaces = self._spaces
        try:
            seen = self._format.observation(observation) if self._format else np.array(observation)
        except (ValueError, KeyError, TypeError, IndexError) as error:
            raise InputError(f"not an observation of the policy's task: {error}") from None
        if seen.shape != spaces.shape:
            raise InputError(f"the observation's shape is {seen.shape}; expected {spaces.shape}.")
        if spaces.dtype == torch.uint8 and seen.dtype.kind not in "iu":
            raise InputError(f"the observation is {seen.dtype}; expected bytes from 0 to 255.")
        first, self._first = torch.tensor([self._first]), False
        with torch.no_grad():
            action = self._policy(torch.from_numpy(seen).to(spaces.dtype)[None], first)[0].numpy()
        if self._format:
            return self._format.environment_action(action)
        if spaces.continuous:
            return action.clip(*np.array(spaces.action_bounds, np.float32))
        return int(action)


def load_policy(
    folder: Path | str,
    *,
    task: str | None = None,
    agent: str | None = None,
    seed: int | None = None,
) -> StandalonePolicy:
    """The final policy of a trial in a run folder, on the CPU.

    `task` and `agent` may be left out where the run has only one, and `seed` is the first.
    """
    return StandalonePolicy(find_policy(Path(folder), task, agent, seed))
