"""Who teaches on a task: the environment's expert, a saved policy or recorded episodes."""

from dataclasses import dataclass, field

import torch
from pydantic import Field

from farroom.api import Blueprint, Config, Environment
from farroom.errors import InputError
from farroom.experts import action_file
from farroom.experts.episodes import Episode, content_digest
from farroom.experts.saved_policy import SavedPolicy, find_policy
from farroom.planning.sources import file_digest
from farroom.planning.suite_file import Key, Settings, Suite

DEFAULT_DEMONSTRATIONS = 20


class TrialAddress(Settings):
    run: str
    task: str | None = None
    agent: str | None = None
    seed: int | None = None


class TeachingSettings(Settings):
    demonstrations: int | None = Field(None, ge=0, le=100_000)
    demonstrations_from: str | None = None
    expert_queries: bool | None = None
    expert_policy: TrialAddress | None = None


@dataclass(frozen=True)
class Teaching:
    demonstrations: int
    expert_queries: bool
    has_expert: bool
    episodes: list[Episode] | None = None
    """Demonstrations from a file, in place of the expert's."""
    policy: SavedPolicy | None = None
    """The expert, in place of the environment's."""
    digests: dict[str, str] = field(default_factory=dict)


def resolve_teaching(
    suite: Suite,
    key: Key,
    settings: TeachingSettings,
    kind: type[Environment],
    config: Config,
    blueprint: Blueprint,
) -> Teaching:
    origin, count = suite.origin, settings.demonstrations
    policy, episodes, digests = None, None, {}
    if settings.expert_policy:
        with origin.blame((*key, "expert_policy")):
            policy = _policy(suite, settings.expert_policy, blueprint)
        digests["expert_policy"] = file_digest(policy.path.read_bytes())
    if settings.demonstrations_from is not None and count != 0:
        with origin.blame((*key, "demonstrations_from")):
            episodes = _episodes(
                suite, settings.demonstrations_from, kind, config, blueprint, count
            )
        if count and count > len(episodes):
            problem = f"found {count}, but {settings.demonstrations_from} has {len(episodes)}."
            raise origin.error((*key, "demonstrations"), problem)
        count, digests["demonstrations"] = len(episodes), content_digest(episodes)

    has_expert = blueprint.has_expert or policy is not None
    asked = {"demonstrations": count and not episodes, "expert_queries": settings.expert_queries}
    for grant, wanted in asked.items():
        if wanted and not has_expert:
            raise origin.error(
                (*key, grant),
                "the environment has no expert with these settings. "
                "`expert_policy` or `demonstrations_from` can stand in for one.",
            )
    return Teaching(
        demonstrations=DEFAULT_DEMONSTRATIONS * has_expert if count is None else count,
        expert_queries=has_expert if settings.expert_queries is None else settings.expert_queries,
        has_expert=has_expert,
        episodes=episodes,
        policy=policy,
        digests=digests,
    )


def _policy(suite: Suite, address: TrialAddress, blueprint: Blueprint) -> SavedPolicy:
    policy = find_policy(suite.folder / address.run, address.task, address.agent, address.seed)
    kind, config = policy.environment()
    if (theirs := kind.blueprint(config).spaces) != blueprint.spaces:
        raise InputError(f"it was trained on {theirs}, and this task has {blueprint.spaces}.")
    policy.agent(theirs, torch.device("cpu"))  # One that cannot be loaded fails now, not mid-sweep.
    return policy


def _episodes(
    suite: Suite,
    source: str,
    kind: type[Environment],
    config: Config,
    blueprint: Blueprint,
    most: int | None,
) -> list[Episode]:
    if source.startswith("minari:"):
        from farroom.experts import minari_sets

        return minari_sets.read_episodes(source.removeprefix("minari:"), blueprint.spaces, most)
    return action_file.read_episodes(suite.folder / source, kind, config, blueprint)[:most]
