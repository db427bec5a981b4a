"""What a report says of a task-agent pair in words. None of it identifies a result."""

import inspect
from collections.abc import Iterator
from typing import Any

from farroom.errors import nearest
from farroom.planning.agents import ResolvedAgent
from farroom.planning.suite_file import Suite, dotted, written
from farroom.planning.tasks import Task
from farroom.results.columns import metric_column
from farroom.results.records import AGENT_PREFIX, About


def check_labels(suite: Suite) -> None:
    """Refuse a description or a family of a task that the suite lacks."""
    settings = suite.settings
    named = [(("descriptions", task), task) for task in settings.descriptions]
    named += [(("families", name), t) for name, tasks in settings.families.items() for t in tasks]
    seen = set()
    for key, task in named:
        if task not in settings.tasks:
            hint = nearest(task, settings.tasks)
            raise suite.origin.error(key, f"the suite has no task {task!r}. {hint}")
        if (key[0], task) in seen:
            raise suite.origin.error(key, f"{task!r} is in a family already.")
        seen.add((key[0], task))


def summary_of(kind: type) -> str:
    """The first paragraph of a class's docstring."""
    return inspect.cleandoc(kind.__doc__ or "").partition("\n\n")[0]


def about(suite: Suite, task: Task, resolved: ResolvedAgent) -> About:
    settings, fields = suite.settings, type(task.config).model_fields
    reported = getattr(resolved.agent, "explanations", {})
    metrics = {AGENT_PREFIX + name: text for name, text in reported.items()}
    metrics |= task.environment.explanations
    return About(
        task=settings.descriptions.get(task.name) or summary_of(task.environment),
        family=next((name for name, own in settings.families.items() if task.name in own), None),
        settings={
            name: field.description or ""
            for name, field in fields.items()
            if getattr(task.config, name) != field.default and name in task.config.model_fields_set
        },
        metrics={metric_column(name): text for name, text in metrics.items()},
        arguments=list(_arguments(suite, resolved.table_name)),
    )


def _arguments(suite: Suite, agent: str) -> Iterator[str]:
    """The suite and its changes, but for those to other guests, which a rerun would not have."""
    if suite.argument is None:
        return
    yield suite.argument
    absent = {("agents", guest) for guest in suite.guests if guest != agent}
    for key, value in suite.origin.changes.items():
        if key[:2] not in absent:
            yield from ("--set", f"{dotted(key)}={_as_toml(value)}")


def _as_toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{dotted((k,))} = {_as_toml(v)}" for k, v in value.items()) + "}"
    return f"[{', '.join(map(_as_toml, value))}]" if isinstance(value, list) else written(value)
