"""Whether built-in code is as it was released, and the versions of the built-in agents.

Each of farroom's packages ships a `released.json`, which `python -m tools.pins` writes once every
agent has repeated its pinned run.
"""

from collections.abc import Mapping
from functools import cache

from pydantic import BaseModel

from farroom.planning.modules import module_file

PACKAGES = ("farroom", "farroom_agents", "farroom_suites")
RELEASE_FILE = "released.json"


class Release(BaseModel):
    versions: dict[str, int] = {}
    """Each agent's version, by its name. It rises whenever the agent behaves differently."""
    modules: dict[str, str] = {}
    """The digest of each module that a trial can use."""


@cache
def release() -> Release:
    whole = Release()
    for package in PACKAGES:
        start = module_file(package)
        if start and (file := start.with_name(RELEASE_FILE)).exists():
            part = Release.model_validate_json(file.read_bytes())
            whole.versions |= part.versions
            whole.modules |= part.modules
    return whole


def is_built_in(module: str) -> bool:
    return module.partition(".")[0] in PACKAGES


def unreleased(sources: Mapping[str, str]) -> dict[str, str]:
    """The user's own modules among these, and the built-in ones that have been edited."""
    return {name: code for name, code in sources.items() if release().modules.get(name) != code}


def code_identity(
    name: str | None, agent_sources: Mapping[str, str], trial_sources: Mapping[str, str]
) -> dict[str, str]:
    """What must agree between two trials for their code to count as the same.

    A built-in agent, which has a `name`, is identified by its version, and any other agent by its
    modules' digests. The trial's edited and user-written modules count in both cases.
    """
    own = unreleased(trial_sources)
    if name not in release().versions:
        return {**agent_sources, **own}
    edited = ", edited" if any(map(is_built_in, own)) else ""
    return {name: f"version {release().versions[name]}{edited}", **own}
