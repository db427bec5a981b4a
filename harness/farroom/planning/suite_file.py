"""Reading a suite file and the command line's changes to it. Nothing here loads torch."""

import copy
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from farroom.errors import InputError, nearest, unknown_key
from farroom.planning.catalogue import catalogue, suite_path
from farroom.results.names import split_names
from farroom.results.store import digest

MAX_FILE_BYTES = 1_000_000
MAX_TRIALS = 100_000

Key = tuple[str | int, ...]
Table = dict[str, Any]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class SuiteSettings(Settings):
    name: str = Field(min_length=1)
    description: str = ""
    seeds: int = Field(5, ge=1)
    first_seed: int = Field(0, ge=0, lt=2**62)
    steps: int | None = Field(None, ge=1)
    checkpoint_interval: float = Field(60, ge=0)
    hang_timeout: float = Field(3600, gt=0)
    tensorboard: bool = False
    wandb: bool | str = False
    folder: str | None = None
    tasks: dict[str, Table]
    descriptions: dict[str, str] = {}
    families: dict[str, list[str]] = {}
    learners: dict[str, Table] = {}
    agents: dict[str, Table] = {}
    claims: list[Table] = []


@dataclass(frozen=True)
class Origin:
    """Where settings came from, so that an error can name the file and the key."""

    file: str
    changes: Mapping[Key, Any] = field(default_factory=dict)
    """Those from the command line."""

    def error(self, key: Key, problem: str) -> InputError:
        changed = any(key[: len(path)] == path for path in self.changes)
        return InputError(f"{self.file}: {dotted(key)}{' (from --set)' * changed}: {problem}")

    @contextmanager
    def blame(self, key: Key) -> Iterator[None]:
        """Put the file and this key in front of any InputError from the block."""
        try:
            yield
        except InputError as error:
            raise self.error(key, str(error)) from None

    def invalid(
        self, key: Key, error: ValidationError, model: type[BaseModel], also: Iterable[str] = ()
    ) -> InputError:
        """Pydantic's errors, with the file's keys. `also` are further valid keys of the table."""
        problems = error.errors()
        # A misspelt key also shows up as a missing one, and the misspelling is the cause.
        unknown = [problem for problem in problems if problem["type"] == "extra_forbidden"]
        lines = []
        for problem in (unknown or problems)[:10]:
            place, found, message = problem["loc"], problem["input"], problem["msg"]
            if problem["type"] == "extra_forbidden":
                valid = [*_keys_at(model, place[:-1]), *(also if len(place) == 1 else ())]
                text = unknown_key(str(place[-1]), valid)
            elif problem["type"] == "missing":
                text = "missing; it has no default."
            elif problem["type"] == "value_error":
                text = message.removeprefix("Value error, ")
            else:
                wanted = message.replace("Input should", "it should").replace("valid ", "")
                wanted = wanted.replace("a dictionary", "a table").replace("a int", "an int")
                text = f"found {written(found)[:80]}, but {wanted[0].lower()}{wanted[1:]}."
                if problem["type"] == "literal_error" and isinstance(found, str):
                    choices = re.findall(r"'([^']*)'", message)
                    text += f" {nearest(found, choices).partition('Valid:')[0]}".rstrip()
            lines.append(str(self.error((*key, *place), text)))
        return InputError("\n".join(lines))


@dataclass(frozen=True)
class Suite:
    settings: SuiteSettings
    origin: Origin
    folder: Path
    """Where its data files are looked for."""
    code_folder: Path
    """Where the user's own modules are looked for."""
    guests: Sequence[str] = ()
    """The agents that were added as `module:Class`, and are not in the file."""
    file: Path | None = None
    as_written: Table = field(default_factory=dict)
    """The file's content, before any change from the command line."""
    argument: str | None = None
    """Its built-in name or its file's, as `farroom run` takes it."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The part of a suite to run. None keeps the file's value."""

    tasks: Sequence[str] | None = None
    agents: Sequence[str] | None = None
    seeds: int | None = None
    first_seed: int | None = None
    steps: int | None = None


def dotted(key: Key) -> str:
    """A key as TOML writes it. Positions in a list count from 1."""
    text = ""
    for part in key:
        if isinstance(part, int):
            text += f"[{part + 1}]"
        else:
            text += f".{part if re.fullmatch(r'[A-Za-z0-9_-]+', part) else written(part)}"
    return text.removeprefix(".")


def written(value: Any) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)


def parse_override(text: str) -> tuple[Key, Any]:
    """`agents.ppo.epochs=4` as a key and a value.

    `null` unsets, and any other value that is not TOML is taken as text.
    """
    left, equals, right = text.partition("=")
    try:
        table: Any = tomllib.loads(f"{left} = 0" if equals else "=")
    except tomllib.TOMLDecodeError:
        table = {}
    if not table:
        example = """'agents."my:Agent".copies=64'""" if ":" in left else "agents.ppo.copies=64"
        raise InputError(f"--set {text}: should be KEY=VALUE, such as {example}.")
    key: list[str] = []
    while isinstance(table, dict):
        name, table = next(iter(table.items()))
        key.append(name)
    if right.strip() == "null":
        return tuple(key), None
    try:
        return tuple(key), tomllib.loads(f"value = {right}")["value"]
    except tomllib.TOMLDecodeError:
        return tuple(key), right.strip()


def read_suite(
    source: str | Path | Mapping[str, Any],
    overrides: Iterable[tuple[Key, Any]] = (),
    chosen: str | Sequence[str] | None = None,
) -> Suite:
    """A built-in name, a TOML file, or a dictionary of the same shape.

    Each `module:Class` among the `chosen` agents is added to it, and to each of its tasks.
    """
    if isinstance(source, Mapping):
        path, as_written = None, dict(source)
        file, folder, name = "the suite", Path.cwd(), "suite"
    else:
        path = suite_path(source)
        file, folder, name = str(path), path.resolve().parent, path.stem
        as_written = read_toml(path)
    table = copy.deepcopy(as_written)
    changes = dict(overrides)
    origin = Origin(file, changes)
    guests = [n for n in split_names(chosen, ()) or () if re.fullmatch(r"[\w./-]+:[\w.]+", n)]
    _add_guests(table, guests)
    _drop_task_settings(table, changes)
    for key, value in changes.items():
        _override(table, key, value, origin)
    try:
        settings = SuiteSettings.model_validate({"name": name, **table})
    except ValidationError as error:
        raise origin.invalid((), error, SuiteSettings) from None
    if not settings.tasks:
        raise origin.error(("tasks",), 'there are none. Add [tasks.NAME] with env = "maze".')
    for section, names in (("tasks", settings.tasks), ("agents", settings.agents)):
        for name in names:
            if not name or name != name.strip() or not name.isprintable():
                raise origin.error(
                    (section, name), "a name needs printable text, with no space at either end."
                )
    if (
        settings.folder is not None
        and not (folder := (folder / settings.folder).resolve()).is_dir()
    ):
        raise origin.error(("folder",), f"{folder} is not a folder.")
    brings_code = guests or any(key[-1] in ("use", "env") for key in changes)
    built_in = isinstance(source, str) and source in catalogue("suites")
    code_folder = Path.cwd() if built_in and brings_code else folder
    added = [guest for guest in guests if guest not in as_written.get("agents", {})]
    argument = (str(source) if built_in else path.name) if path else None
    path = path and path.resolve()
    return Suite(settings, origin, folder, code_folder, added, path, as_written, argument)


def pair_digest(as_written: Table, task: str, agent: str) -> str | None:
    """A digest of what a suite file says about one task and agent; None if it is malformed."""

    def on_task(table: Table) -> Table:
        return {**table, "tasks": table.get("tasks", {}).get(task, {})}

    try:
        own = as_written["tasks"].get(task, {})
        learners, agents = as_written.get("learners", {}), as_written.get("agents", {})
        relevant = [
            as_written.get("steps"),
            {key: own[key] for key in own if key not in ("agents", "seeds", "low", "high")},
            {name: on_task(table) for name, table in learners.items()},
            # A guest may take its settings from another agent's table.
            [on_task(agents[name]) for name in agents if name == agent or agent not in agents],
        ]
        return digest(relevant)
    except (KeyError, TypeError, AttributeError):
        return None


def read_toml(path: Path) -> Table:
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(f"{path}: {size:,} bytes; a suite file may have {MAX_FILE_BYTES:,}.")
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text, which TOML must be. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{path}: not valid TOML: it is nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1 if place else -1].strip()
        raise InputError(f"{path}: not valid TOML: {error}\n    {line[:120]}".rstrip()) from None


def _add_guests(table: Table, guests: Iterable[str]) -> None:
    with suppress(KeyError, TypeError, AttributeError):  # Wrong shapes are refused later.
        for guest in guests:
            if guest not in table.setdefault("agents", {}):
                table["agents"][guest] = {}
                for task in table["tasks"].values():
                    task.get("agents", []).append(guest)


def _drop_task_settings(table: Table, changed: Iterable[Key]) -> None:
    """A changed setting of an agent also replaces what the file gives it for single tasks."""
    for key in changed:
        if len(key) == 3 and key[0] in ("agents", "learners"):
            with suppress(KeyError, TypeError, AttributeError):  # Wrong shapes are refused later.
                for own in table[str(key[0])][key[1]]["tasks"].values():
                    own.pop(key[2], None)


def _override(table: Table, key: Key, value: Any, origin: Origin) -> None:
    for depth, part in enumerate(map(str, key[:-1])):
        names_one = depth == 1 and key[0] in ("tasks", "agents")
        if names_one and part not in table and key[2:] not in (("env",), ("use",)):
            raise origin.error(key, f"the suite has no {part!r}. {nearest(part, table)}")
        table = table.setdefault(part, {})
        if not isinstance(table, dict):
            raise origin.error(key, f"{dotted(key[: depth + 1])} is not a table.")
    table[str(key[-1])] = value


def _keys_at(model: type[BaseModel], place: Key) -> list[str]:
    """The valid keys of a model, or of a model nested in it."""
    for part in place:
        if part in model.model_fields:
            hint = model.model_fields[str(part)].annotation
            kinds: list[Any] = [hint, *get_args(hint)]
            model = next((kind for kind in kinds if hasattr(kind, "model_fields")), model)
    return list(model.model_fields)
