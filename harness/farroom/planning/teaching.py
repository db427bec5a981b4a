"""Who teaches on a task: the environment's expert, a saved policy or recorded episodes."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from farroom.api import Blueprint, Config, Environment
from farroom.errors import InputError
from farroom.experts import action_file, array_file
from farroom.experts.episodes import Episode, content_digest
from farroom.experts.replayer import Replayer
from farroom.experts.saved_policy import SavedPolicy, find_policy
from farroom.planning.modules import file_digest
from farroom.planning.suite_file import Key, Settings, Suite

DEFAULT_DEMONSTRATIONS = 20
AS_ARRAYS = 'save its arrays with numpy.savez("play.npz", obs=..., actions=..., dones=...).'
ADVICE = {
    ".pkl .pickle .p .pt .pth .joblib": f"pickles are unsafe. Load it, and {AS_ARRAYS}",
    ".npy": f"it is one array, and demonstrations are several. Instead, {AS_ARRAYS}",
    ".h5 .hdf5": f'Minari data is named "minari:ID". Read any other with h5py, and {AS_ARRAYS}',
    ".json .jsonl .parquet .arrow .mat": f"this format is not read. Load it, and {AS_ARRAYS}",
    ".xlsx .xls .ods": "it is a workbook. Save its sheet of actions as 'CSV UTF-8'.",
    ".zip .gz .tar .tgz .xz .bz2": "it is an archive. Unpack it, and name the .npz or CSV inside.",
}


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
    policy.require_fit(blueprint)
    return policy, policy.trained_on().observation_order


def _episodes(suite: Suite, source: str, replayer: Replayer, most: int | None) -> list[Episode]:
    if source.startswith("minari:"):
        from farroom.experts import minari_sets

        return minari_sets.read_for_task(source.removeprefix("minari:"), replayer, most)
    path = suite.folder / source
    if path.suffix.lower() == ".npz":
        return array_file.read_episodes(path, replayer, most)
    if path.exists() and (advice := _advice(path)):
        raise InputError(f"{path}: {advice}")
    return action_file.read_episodes(path, replayer)[:most]


def _advice(path: Path) -> str | None:
    """What to do with a file that is no text, and so no CSV of actions."""
    if path.is_dir():
        return f'it is a folder. A Minari data set is named "minari:ID". Otherwise, {AS_ARRAYS}'
    for suffixes, advice in ADVICE.items():
        if path.suffix.lower() in suffixes.split():
            return advice
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") and path.is_file():
        with path.open("rb") as file:
            if b"\0" in file.read(4096):
                return f"farroom reads .npz, CSV and Minari. To use this file, {AS_ARRAYS}"
    return None
