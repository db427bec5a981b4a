"""Who teaches on a task: the environment's expert, a saved policy or recorded episodes."""

from dataclasses import dataclass, field

import torch
from pydantic import Field

from farroom.api import Blueprint, Config, Environment
from farroom.errors import InputError
from farroom.experts import action_file
from farroom.experts.episodes import Episode, content_digest
from farroom.experts.replayer import Replayer
from farroom.experts.saved_policy import SavedPolicy, find_policy
from farroom.planning.modules import file_digest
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
    policy_order: tuple[int, ...] | None = None
    """The `Blueprint.observation_order` that the policy was trained on."""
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
    policy, policy_order, episodes, digests = None, None, None, {}
    if settings.expert_policy:
        with origin.blame((*key, "expert_policy")):
            policy, policy_order = _policy(suite, settings.expert_policy, blueprint)
        digests["expert_policy"] = file_digest(policy.path.read_bytes())
    if settings.demonstrations_from is not None and count != 0:
        with origin.blame((*key, "demonstrations_from")):
            replayer = Replayer(kind, config, blueprint, policy.statistics if policy else None)
            episodes = _episodes(suite, settings.demonstrations_from, replayer, count)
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
        policy_order=policy_order,
        digests=digests,
    )


def _policy(
    suite: Suite, address: TrialAddress, blueprint: Blueprint
) -> tuple[SavedPolicy, tuple[int, ...] | None]:
    """The policy, and the order of the observations that it was trained on."""
    policy = find_policy(suite.folder / address.run, address.task, address.agent, address.seed)
    kind, config = policy.environment()
    theirs = kind.blueprint(config)
    if theirs.spaces != blueprint.spaces:
        raise InputError(
            f"it was trained on {theirs.spaces}, and this task has {blueprint.spaces}."
        )
    if blueprint.has_statistics and not policy.statistics:
        raise InputError(
            "this task normalises observations by running statistics, and the policy was saved "
            "without any. Train it again on this task."
        )
    if policy.statistics and not blueprint.has_statistics:
        raise InputError(
            "the policy was trained on observations that were normalised by running statistics, "
            "and this task's are not."
        )
    # One that cannot be loaded fails now, not mid-sweep.
    policy.policy(theirs.spaces, torch.device("cpu"))
    return policy, theirs.observation_order


def _episodes(suite: Suite, source: str, replayer: Replayer, most: int | None) -> list[Episode]:
    if source.startswith("minari:"):
        from farroom.experts import minari_sets

        return minari_sets.read_for_task(source.removeprefix("minari:"), replayer, most)
    return action_file.read_episodes(suite.folder / source, replayer)[:most]
