"""A finished trial's policy, brought back to act."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import torch

from farroom.api import (
    Agent,
    Blueprint,
    Config,
    Context,
    Environment,
    LoadsPolicy,
    Policy,
    Spaces,
    TextFile,
    Transitions,
)
from farroom.api.environment import Statistics
from farroom.errors import InputError, nearest
from farroom.experts.episodes import reordered
from farroom.measuring.outcome import STATISTICS_KEY
from farroom.planning.catalogue import describe, load_class
from farroom.planning.releases import is_built_in
from farroom.results import store
from farroom.results.records import Recipe, TrialRecord
from farroom.running.checkpoints import read_tensors

T = TypeVar("T")


@dataclass(frozen=True)
class SavedPolicy:
    record: TrialRecord
    recipe: Recipe
    state: dict[str, Any]
    path: Path
    code_folder: Path | None
    statistics: Statistics | None = None
    """What the environment normalised its observations by at the end of training."""

    def environment(self) -> tuple[type[Environment], Config]:
        """What it was trained on."""
        kind = load_class(self.recipe.environment, Environment, self.code_folder)  # type: ignore[type-abstract]
        settings = json.dumps(self.recipe.environment_settings)
        try:
            config = kind.Config.model_validate_json(settings)
        except ValueError as error:
            raise self._outdated(error) from None
        for name, file in config:
            if isinstance(file, TextFile) and file.digest != self.record.protocol[f"digest.{name}"]:
                raise InputError(f"{file.path} has changed since {self.path} was trained on it.")
        return kind, config

    def trained_on(self) -> Blueprint:
        kind, config = self.environment()
        return kind.blueprint(config)

    def require_fit(self, blueprint: Blueprint) -> None:
        """Raise InputError unless it loads, and can act in such an environment."""
        trial = f"{self.record.task}/{self.record.agent}"
        if (own := self.trained_on().spaces) != blueprint.spaces:
            raise InputError(f"{trial} was trained on {own}, and this task has {blueprint.spaces}.")
        if blueprint.has_statistics and not self.statistics:
            raise InputError(
                "this task normalises observations by running statistics, and the policy was saved "
                "without any. Train it again on this task."
            )
        if self.statistics and not blueprint.has_statistics:
            raise InputError(
                "the policy was trained on observations that were normalised by running "
                "statistics, and this task's are not."
            )
        self.policy(own, torch.device("cpu"))

    def policy_on(self, blueprint: Blueprint, device: torch.device) -> Policy:
        """The policy, for an environment that may shuffle its observations in another way."""
        policy, order = self.policy(blueprint.spaces, device), self.trained_on().observation_order
        return lambda seen, first: policy(
            reordered(seen, blueprint.observation_order, order), first
        )

    def agent(self, spaces: Spaces, device: torch.device) -> Agent:
        """The whole agent, for its intrinsic reward."""
        return self._built(restored, spaces, device)

    def policy(self, spaces: Spaces, device: torch.device) -> Policy:
        return self._built(loaded_policy, spaces, device)

    def _built(self, build: Callable[..., T], spaces: Spaces, device: torch.device) -> T:
        kind = load_class(self.recipe.agent, Agent, self.code_folder)  # type: ignore[type-abstract]
        if not self.record.code:  # 0.3.0 gave a Dict observation's pictures to dense layers.
            spaces = replace(spaces, pictures=())
        try:
            config = kind.Config.model_validate_json(json.dumps(self.record.agent_settings))
            return build(kind, config, spaces, self.record.protocol["steps"], device, self.state)
        except Exception as error:
            raise self._outdated(error) from None

    def _outdated(self, error: Exception) -> InputError:
        return InputError(f"{self.path} no longer fits the code: {describe(error)}")


def loaded_policy(
    kind: type[Agent],
    config: Any,
    spaces: Spaces,
    budget: int,
    device: torch.device,
    state: dict[str, Any],
) -> Policy:
    """By `load_policy`, unless a user's subclass that lacks it may have another policy."""
    changes = ("load_policy", "policy", "policy_state", "__init__")
    nearest_change = next(base for base in kind.__mro__ if vars(base).keys() & changes)
    built_in = is_built_in(nearest_change.__module__)
    if issubclass(kind, LoadsPolicy) and (built_in or "load_policy" in vars(nearest_change)):
        return kind.load_policy(config, spaces, state, device)
    return restored(kind, config, spaces, budget, device, state).policy()


def restored(
    kind: type[Agent],
    config: Any,
    spaces: Spaces,
    budget: int,
    device: torch.device,
    state: dict[str, Any],
) -> Agent:
    """A new agent with a policy state loaded. Blank steps stand in for its demonstrations."""
    blank = None
    if kind.needs & {"demonstrations", "videos"}:
        seen = torch.zeros(2, 1, *spaces.shape, dtype=spaces.dtype, device=device)
        reward = torch.zeros(2, 1, device=device)
        action = reward.new_zeros(2, 1, spaces.actions) if spaces.continuous else reward.long()
        blank = Transitions(seen, action, reward, seen, reward.bool(), ~reward.bool())
        blank = blank._replace(hints={"side_views": torch.stack([seen, seen], 2)})
    copies = min(config.copies, budget)
    agent = kind(config, Context(spaces, copies, budget, 0, device, blank, blunders=blank))
    agent.load_policy_state(state)
    return agent


def find_policy(run: Path, task: str | None, agent: str | None, seed: int | None) -> SavedPolicy:
    """A name may be left out where the run has only one; the seed defaults to the first."""
    manifest = store.read_manifest(run)
    pairs = manifest.pairs
    for what, name in (("task", task), ("agent", agent)):
        names = list(dict.fromkeys(getattr(pair.record, what) for pair in pairs))
        if name is None and len(names) != 1:
            raise InputError(f"{run}: say which {what}: {', '.join(names)}.")
        if name is not None and name not in names:
            raise InputError(f"{run}: no {what} {name!r}. {nearest(name, names)}")
        pairs = [pair for pair in pairs if name in (None, getattr(pair.record, what))]
    (pair,) = pairs
    seed = pair.seeds[0] if seed is None else seed
    label = f"{run}: {pair.record.task}/{pair.record.agent} seed {seed}"
    if seed not in pair.seeds + pair.earlier_seeds:
        raise InputError(f"{label} was not run; its seeds are {', '.join(map(str, pair.seeds))}.")
    trial = store.read_trial(run, pair.record, seed)
    record, path = trial.record, trial.folder / store.POLICY
    if record.status != "done":
        raise InputError(f"{label} has no policy: it is {record.status.replace('_', ' ')}.")
    if record.recipe is None or not path.exists():
        raise InputError(f"{label} has no policy: {path} is missing.")
    state = read_tensors(path)
    statistics = state.pop(STATISTICS_KEY, None)
    if not state:
        raise InputError(f"{label} kept no policy: its agent lists nothing in `saved`.")
    folder = (run.resolve() / manifest.code_folder).resolve() if manifest.code_folder else None
    return SavedPolicy(record, record.recipe, state, path, folder, statistics)
