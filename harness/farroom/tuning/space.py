"""The settings that a search may try."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Self

from pydantic import ValidationError, model_validator

from farroom.errors import unknown_key
from farroom.planning.agents import AgentTable
from farroom.planning.suite_file import Settings, Suite, Table, written

if TYPE_CHECKING:
    from optuna import Trial

DIGITS = 3
"""Floats are rounded to this many significant digits, so that a tuned suite is readable."""


class Range(Settings):
    """Whole numbers if both ends are."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low is {self.low}, and should be less than high, {self.high}")
        if self.log and self.low <= 0:
            raise ValueError(f"low is {self.low}, and a log scale needs it above 0")
        return self


Space = dict[str, Range | list[Any]]


def read_space(suite: Suite, table: AgentTable, fixed: Collection[str]) -> Space:
    """The suite's `search_space` for this agent, or else its config's, without `fixed` settings."""
    origin, key, config = suite.origin, (*table.key, "search_space"), table.agent.Config
    given = suite.settings.agents[table.name].get("search_space", config.searched())
    if not isinstance(given, dict):
        raise origin.error(key, f"found {written(given)}, but it should be a table of settings.")
    space: Space = {}
    for name, values in given.items():
        if name not in config.model_fields:
            raise origin.error((*key, name), unknown_key(name, config.model_fields))
        if isinstance(values, list | tuple) and values:
            space[name] = list(values)
        elif not isinstance(values, dict):
            wanted = "a list of choices, or a range such as { low = 0.1, high = 1.0, log = true }"
            raise origin.error((*key, name), f"found {written(values)}, but it should be {wanted}.")
        else:
            if config.model_fields[name].annotation is float:
                values = {k: float(v) if type(v) is int else v for k, v in values.items()}
            try:
                space[name] = Range.model_validate(values)
            except ValidationError as error:
                raise origin.invalid((*key, name), error, Range) from None
    if not (space := {name: values for name, values in space.items() if name not in fixed}):
        raise origin.error(table.key, "it has no settings to tune. Give it a `search_space`.")
    return space


def extremes(space: Space) -> list[tuple[str, Any]]:
    """Each choice and each end of a range, which must all be valid."""
    return [
        (name, value)
        for name, values in space.items()
        for value in ([values.low, values.high] if isinstance(values, Range) else values)
    ]


def suggested(trial: "Trial", space: Space) -> Table:
    settings: Table = {}
    for name, values in space.items():
        if not isinstance(values, Range):
            settings[name] = values[trial.suggest_categorical(name, range(len(values)))]
        elif isinstance(values.low, int) and isinstance(values.high, int):
            settings[name] = trial.suggest_int(name, values.low, values.high, log=values.log)
        else:
            exact = trial.suggest_float(name, values.low, values.high, log=values.log)
            settings[name] = float(min(max(float(f"{exact:.{DIGITS}g}"), values.low), values.high))
    return settings
