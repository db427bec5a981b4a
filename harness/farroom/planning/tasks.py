"""A task's table, resolved: its environment, budget, evaluation and grants."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field, ValidationError

from farroom.api import Blueprint, Config, Environment, Grant, TextFile
from farroom.errors import nearest
from farroom.experts.taught import taught
from farroom.measuring.evaluation import Evaluation
from farroom.planning.catalogue import describe, load_class, reference_of
from farroom.planning.suite_file import Key, Suite
from farroom.planning.teaching import Teaching, TeachingSettings, resolve_teaching
from farroom.planning.values import fitted


class TaskSettings(TeachingSettings):
    """The keys of a task's table that belong to the harness."""

    env: str
    steps: int | None = Field(None, ge=1)
    seeds: int | None = Field(None, ge=1)
    cores: int = Field(1, ge=1)
    low: float | None = None
    high: float | None = None
    cuda_graphs: bool = False
    compile: bool | None = None
    overlap: bool = False
    agents: list[str] | None = None
    withhold: list[Grant] = Field(default_factory=list)


HARNESS_KEYS = (*TaskSettings.model_fields, *Evaluation.model_fields)


@dataclass(frozen=True)
class Task:
    name: str
    settings: TaskSettings
    environment_name: str
    reference: str
    environment: type[Environment]
    config: Config
    blueprint: Blueprint
    steps: int | None
    evaluation: Evaluation
    teaching: Teaching
    score_range: tuple[float, float] | None

    @property
    def with_expert(self) -> type[Environment]:
        """The environment, with the task's saved policy as its expert if it names one."""
        policy = self.teaching.policy
        if policy is None:
            return self.environment
        return taught(
            self.environment, policy.policy, policy.statistics, self.teaching.policy_order
        )

    @property
    def grants(self) -> frozenset[Grant]:
        teaching, given = self.teaching, set(self.blueprint.offers)
        if teaching.expert_queries:
            given.add("expert_queries")
        if teaching.demonstrations:
            given.add("demonstrations")
        if teaching.episodes or not teaching.demonstrations:  # These are filmed as an expert plays.
            given -= {"side_views", "videos"}
        if teaching.policy:  # It would be shown the other viewpoint too.
            given.discard("videos")
        return frozenset(given.difference(self.settings.withhold))

    @property
    def gymnasium_code(self) -> list[str]:
        """The module that registers a Gymnasium id, and the class that the id names."""
        if self.environment_name != "gym":
            return []
        import gymnasium

        module, _, env_id = self.config.model_dump()["id"].rpartition(":")
        entry = gymnasium.spec(env_id).entry_point
        return list(filter(None, [module, entry if isinstance(entry, str) else entry.__module__]))

    @property
    def protocol(self) -> dict[str, Any]:
        """All that must agree for two results on this task to be compared."""
        files = {name: file.digest for name, file in self.config if isinstance(file, TextFile)}
        fields = type(self.config).model_fields
        unused = {
            name
            for name in self.environment.added_settings
            if getattr(self.config, name) == fields[name].get_default(call_default_factory=True)
        }
        settings = self.config.model_dump(mode="json", exclude={*files, *unused})
        digests = {**self.blueprint.digests, **self.teaching.digests, **files}
        withheld = ", ".join(sorted(set(self.settings.withhold)))
        return {
            "environment": self.environment_name,
            "environment_version": self.blueprint.version,
            **{f"env.{name}": value for name, value in settings.items()},
            **{f"digest.{name}": value for name, value in digests.items()},
            "steps": self.steps,
            **self.evaluation.model_dump(mode="json"),
            "demonstrations": self.teaching.demonstrations,
            "expert_queries": self.teaching.expert_queries,
            **({"withhold": withheld} if withheld else {}),
        }


def resolve_task(suite: Suite, name: str, steps: int | None = None) -> Task:
    """Check one task's table. `steps` replaces the budget that the file gives it."""
    origin, key, table = suite.origin, ("tasks", name), suite.settings.tasks[name]
    if "env" not in table:
        others = [found for found in table if found not in HARNESS_KEYS]
        close = [found for found in others if found.lower().startswith("en")]
        if close:
            raise origin.error((*key, close[0]), "unknown key. Did you mean 'env'?")
        raise origin.error((*key, "env"), 'missing; write, for example, env = "maze".')
    try:
        ours = {k: v for k, v in table.items() if k in TaskSettings.model_fields}
        settings = TaskSettings.model_validate(ours)
    except ValidationError as error:
        raise origin.invalid(key, error, TaskSettings) from None

    own = {k: v for k, v in table.items() if k not in HARNESS_KEYS}
    environment_name = settings.env
    if settings.env.startswith("gym:"):
        if "id" in own:
            raise origin.error((*key, "id"), f"env = {settings.env!r} already gives the id.")
        environment_name, own["id"] = settings.env.split(":", 1)
    with origin.blame((*key, "env")):
        reference = reference_of("environments", environment_name)
        environment = load_class(reference, Environment, suite.code_folder)  # type: ignore[type-abstract]
    for taken in environment.Config.model_fields.keys() & set(HARNESS_KEYS) & table.keys():
        problem = f"both farroom and {reference} have this setting. Rename the environment's."
        raise origin.error((*key, taken), problem)
    try:
        config = environment.Config.model_validate(
            fitted(own, environment.Config), context={"folder": suite.folder}
        )
    except ValidationError as error:
        raise origin.invalid(key, error, environment.Config, HARNESS_KEYS) from None
    try:
        blueprint = environment.blueprint(config)
    except Exception as error:
        problem = str(error) if isinstance(error, ValueError) else describe(error)
        raise origin.error(key, problem) from None
    try:
        asked = {k: v for k, v in table.items() if k in Evaluation.model_fields}
        evaluation = Evaluation.model_validate(Evaluation.defaults(blueprint) | asked)
    except ValidationError as error:
        raise origin.invalid(key, error, Evaluation) from None
    if (fixed := blueprint.evaluation_episodes) not in (None, evaluation.evaluation_episodes):
        problem = f"this environment judges {fixed} episodes together. Leave the key out."
        raise origin.error((*key, "evaluation_episodes"), problem)

    for agent in settings.agents or ():
        if agent not in suite.settings.agents:
            hint = nearest(agent, suite.settings.agents)
            raise origin.error((*key, "agents"), f"the suite has no agent {agent!r}. {hint}")
    return Task(
        name=name,
        settings=settings,
        environment_name=environment_name,
        reference=reference,
        environment=environment,
        config=config,
        blueprint=blueprint,
        steps=steps or settings.steps or suite.settings.steps,
        evaluation=evaluation,
        teaching=resolve_teaching(suite, key, settings, environment, config, blueprint),
        score_range=_score_range(suite, key, settings, blueprint),
    )


def _score_range(
    suite: Suite, key: Key, settings: TaskSettings, blueprint: Blueprint
) -> tuple[float, float] | None:
    default_low, default_high = blueprint.score_range or (None, None)
    low = default_low if settings.low is None else settings.low
    high = default_high if settings.high is None else settings.high
    if low is None and high is None:
        return None
    if low is None or high is None:
        missing = "low" if low is None else "high"
        raise suite.origin.error((*key, missing), "missing; low and high are given together.")
    if high == low:
        raise suite.origin.error((*key, "high"), f"found {high:g}, but it should differ from low.")
    own = blueprint.score_range
    if own and None in (settings.low, settings.high) and (high < low) != (own[1] < own[0]):
        problem = (
            f"low is {low:g} and high is {high:g}, which reverses the environment's own range. "
            "To reverse which scores are better, give both."
        )
        raise suite.origin.error((*key, "low" if settings.high is None else "high"), problem)
    return float(low), float(high)
