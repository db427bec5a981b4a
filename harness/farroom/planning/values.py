"""Converting TOML values for a typed config, and expanding lists of values to sweep."""

import itertools
import math
import types
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel

from farroom.planning.suite_file import MAX_TRIALS, Key, Origin, Table, written

NULL = "null"
"""Stands for an unset value, which TOML lacks."""


def fitted(table: Table, model: type[BaseModel]) -> Table:
    """The table with arrays as tuples where the model asks for tuples, which TOML lacks."""
    fields = model.model_fields
    return {
        name: _fit(value, fields[name].annotation) if name in fields else value
        for name, value in table.items()
    }


def swept(table: Table, model: type[BaseModel]) -> Table:
    """The settings that have a list of values to sweep."""
    fields = model.model_fields
    return {
        name: value
        for name, value in table.items()
        if name in fields and _depth(value) > _depth_wanted(fields[name].annotation)
    }


def variants(
    table: Table, model: type[BaseModel], origin: Origin, key: Key
) -> list[tuple[str, Table]]:
    """Every combination of the swept settings, each with a suffix such as `[epochs=4]`."""
    lists = swept(table, model)
    for name, values in lists.items():
        if not values or len(set(map(written, values))) < len(values):
            problem = f"found {written(values)}, but a list to sweep needs values, all different."
            raise origin.error((*key, name), problem)
    if (count := math.prod(map(len, lists.values()))) > MAX_TRIALS:
        raise origin.error(key, f"{count:,} combinations; a plan may have {MAX_TRIALS:,} trials.")
    combinations = []
    for values in itertools.product(*lists.values()):
        chosen = dict(zip(lists, values, strict=True))
        label = " ".join(f"{name}={_label(value)}" for name, value in chosen.items())
        combinations.append((f"[{label}]" if label else "", fitted(table | chosen, model)))
    return combinations


def _label(value: Any) -> str:
    """A swept value as text, without commas, which separate names on the command line."""
    if isinstance(value, list):
        return "x".join(map(_label, value))
    return (value if isinstance(value, str) else written(value)).replace(",", ";")


def _options(hint: Any) -> list[Any]:
    if get_origin(hint) is Annotated:
        return _options(get_args(hint)[0])
    if get_origin(hint) in (Union, types.UnionType):
        return [option for member in get_args(hint) for option in _options(member)]
    return [hint]


def _sequence(hint: Any) -> tuple[type, Any] | None:
    """The kind of sequence that a type accepts, and the type of its items."""
    for option in _options(hint):
        if (kind := get_origin(option) or option) in (list, tuple):
            return kind, next(iter(get_args(option)), Any)
    return None


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _depth_wanted(hint: Any) -> int:
    sequence = _sequence(hint)
    return 1 + _depth_wanted(sequence[1]) if sequence else 0


def _fit(value: Any, hint: Any) -> Any:
    if value == NULL and type(None) in _options(hint) and str not in _options(hint):
        return None
    if isinstance(value, list) and (sequence := _sequence(hint)):
        kind, item_hint = sequence
        return kind(_fit(item, item_hint) for item in value)
    if isinstance(value, dict):
        for option in _options(hint):
            if hasattr(option, "model_fields"):
                return fitted(value, option)
    return value
