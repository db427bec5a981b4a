"""An agent's settings in a suite, resolved for one task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import ValidationError

from farroom.api import Agent, AgentConfig, Blueprint, Grant
from farroom.errors import nearest, unknown_key
from farroom.planning.catalogue import catalogue, describe, load_class, reference_of
from farroom.planning.suite_file import Key, Suite, Table, written
from farroom.planning.tasks import Task
from farroom.planning.values import swept, variants
from farroom.results.records import Tuning

TUNING_KEYS = ("search_space", "tuning")
"""An agent that has a setting of one of these names keeps it."""
HARNESS_KEYS = ("use", "tasks", *TUNING_KEYS)


@dataclass(frozen=True)
class ResolvedAgent:
    """An agent with every setting decided for one task. `name` is the one that reports show."""

    name: str
    table_name: str
    """Its name in the suite file, without a swept value's suffix such as `[epochs=4]`."""
    reference: str
    agent: type[Agent]
    config: AgentConfig
    unsuitable: str | None
    """Why it cannot run on this task, if it cannot."""
    memory_bytes: int
    tuning: Tuning | None = None


@dataclass(frozen=True)
class AgentTable:
    """`[agents.NAME]` or `[learners.NAME]`."""

    key: Key
    name: str
    reference: str
    agent: type[Agent]
    settings: Table
    by_task: dict[str, Table]
    tuning: Tuning | None = None

    def layers(self, task: str) -> list[tuple[Key, Table]]:
        """Its settings for every task, then those for this one."""
        return [(self.key, self.settings), ((*self.key, "tasks", task), self.by_task.get(task, {}))]


def read_agent(suite: Suite, name: str, section: str = "agents") -> AgentTable:
    """Read an agent's or a learner's table, and check all that does not depend on a task."""
    origin, key, table = suite.origin, (section, name), getattr(suite.settings, section)[name]
    use, by_task = table.get("use", name), table.get("tasks", {})
    if not isinstance(use, str):
        raise origin.error((*key, "use"), f"found {written(use)}, but it should be a string.")
    with origin.blame((*key, "use") if "use" in table else key):
        reference = reference_of("agents", use)
        agent = load_class(reference, Agent, suite.code_folder)  # type: ignore[type-abstract]
    if not isinstance(by_task, dict) or not all(isinstance(t, dict) for t in by_task.values()):
        raise origin.error(
            (*key, "tasks"),
            f"should hold a table of settings for each task, [{section}.{name}.tasks.TASK]. "
            "To choose a task's agents, list them as `agents` in that task's table.",
        )
    ours = set(HARNESS_KEYS) - (agent.Config.model_fields.keys() & TUNING_KEYS)
    settings = {k: v for k, v in table.items() if k not in ours}
    try:
        tuning = Tuning.model_validate(table["tuning"]) if "tuning" in ours & table.keys() else None
    except ValidationError as error:
        raise origin.invalid((*key, "tuning"), error, Tuning) from None
    _check_keys(suite, key, settings, agent, HARNESS_KEYS)
    for task, own in by_task.items():
        if task not in suite.settings.tasks:
            hint = nearest(task, suite.settings.tasks)
            raise origin.error((*key, "tasks", task), f"the suite has no such task. {hint}")
        _check_keys(suite, (*key, "tasks", task), own, agent, ())
    return AgentTable(key, name, reference, agent, settings, by_task, tuning)


def inherited_settings(
    suite: Suite,
    table: AgentTable,
    task: str,
    learners: Sequence[AgentTable],
    agents: Sequence[AgentTable],
) -> list[tuple[Key, Table]]:
    """The settings that an agent takes from its learner, the most general first.

    An agent from `--agents module:Class` that no `[learners]` table reaches takes instead the
    unswept settings of the closest agent that it is built on.
    """
    config = table.agent.Config
    stated = [each for each in learners if issubclass(config, each.agent.Config)]
    if stated or table.name not in suite.guests:
        stated.sort(key=lambda each: len(each.agent.Config.__mro__))
        return [layer for each in stated for layer in each.layers(task)]
    plain = [
        each
        for each in agents
        if each.name not in suite.guests
        and each.agent.Config is not AgentConfig
        and issubclass(config, each.agent.Config)
    ]
    if not plain:
        return []
    built_in = catalogue("agents")
    closest = max(plain, key=lambda each: (len(each.agent.Config.__mro__), each.name in built_in))
    return [
        (key, {name: value for name, value in layer.items() if name not in swept(layer, config)})
        for key, layer in closest.layers(task)
    ]


def resolve_agents(
    suite: Suite, table: AgentTable, task: Task, inherited: Sequence[tuple[Key, Table]] = ()
) -> list[ResolvedAgent]:
    """One agent, or one for each combination of the settings that are swept."""
    key, agent = table.key, table.agent
    layers = [*inherited, *table.layers(task.name)]
    merged = {name: value for _, layer in layers for name, value in layer.items()}
    resolved = []
    for suffix, settings in variants(merged, agent.Config, suite.origin, key):
        try:
            config = agent.Config.resolve(settings, task.blueprint)
            unsuitable = _why_unsuitable(agent, config, task)
            budget, spaces = task.steps or 0, task.blueprint.spaces
            memory = 0 if unsuitable else agent.memory_bytes(config, spaces, budget)
        except ValidationError as error:
            culprit: Any = next(iter(error.errors()[0]["loc"]), None)
            place = next((place for place, layer in layers[::-1] if culprit in layer), key)
            raise suite.origin.invalid(place, error, agent.Config) from None
        except Exception as error:
            raise suite.origin.error(key, f"on task {task.name}: {describe(error)}") from None
        names = table.name + suffix, table.name, table.reference
        resolved.append(ResolvedAgent(*names, agent, config, unsuitable, memory, table.tuning))
    return resolved


def replaced_defaults(config: AgentConfig, blueprint: Blueprint) -> dict[str, Any]:
    """For each setting that differs from its default on this environment, that default."""
    plain = type(config).model_construct(**config.defaults(blueprint))
    defaults = plain.model_dump(mode="json", warnings=False)
    settings = config.model_dump(mode="json")
    return {name: defaults.get(name) for name in settings if defaults.get(name) != settings[name]}


def _check_keys(
    suite: Suite, key: Key, settings: Table, agent: type[Agent], also: tuple[str, ...]
) -> None:
    valid = agent.Config.model_fields
    for name in settings:
        if name not in valid:
            raise suite.origin.error((*key, name), unknown_key(name, [*valid, *also]))


def _why_unsuitable(agent: type[Agent], config: AgentConfig, task: Task) -> str | None:
    known = get_args(Grant)
    for grant in sorted(agent.needs - task.grants):
        if grant not in known:
            raise ValueError(f"it needs {grant!r}, which is no grant. {nearest(grant, known)}")
        words, of_expert = grant.replace("_", " "), grant in ("demonstrations", "expert_queries")
        if task.teaching.has_expert if of_expert else grant in task.blueprint.offers:
            return f"needs {words}, which the task withholds"
        if of_expert:
            return f"needs {words}, and the environment has no expert"
        return f"needs {words}, which the environment does not offer"
    if agent.retraces and not task.blueprint.repeatable:
        return "retraces an episode, and this task's starts or observations are random"
    return agent.unsuitable(config, task.blueprint.spaces)
