"""Finding agents, environments and suites by name."""

import importlib
import importlib.resources
import re
import sys
import traceback
from functools import cache, reduce
from importlib.machinery import PathFinder
from importlib.metadata import distributions, entry_points
from pathlib import Path
from typing import Literal, TypeVar

from farroom.errors import InputError, nearest

Kind = Literal["agents", "environments", "suites"]
T = TypeVar("T")


@cache
def catalogue(kind: Kind) -> dict[str, str]:
    """Names and their `module:attribute`, from every installed package's `farroom` entry point."""
    names: dict[str, str] = {}
    for point in entry_points(group="farroom"):
        for name, reference in point.load().get(kind, {}).items():
            if names.setdefault(name, reference) != reference:
                raise InputError(
                    f"two installed packages define {name!r} among the {kind}: "
                    f"{names[name]} and {reference}. Rename or uninstall one."
                )
    return names


def suite_path(name: str | Path) -> Path:
    """The file of a built-in suite, or the user's own file."""
    suites = catalogue("suites")
    if isinstance(name, str) and name in suites:
        package, _, file = suites[name].partition(":")
        return Path(str(importlib.resources.files(package) / file))
    path = Path(name).expanduser()
    if not path.is_file():
        files = map(str, sorted(path.parent.glob("*.toml")))
        raise InputError(
            f"{name}: neither a built-in suite nor a file. {nearest(str(name), [*suites, *files])}"
        )
    return path


def reference_of(kind: Kind, name: str) -> str:
    """The `module:attribute` that a name in a suite file stands for."""
    if ":" in name:
        return name
    names = catalogue(kind)
    if name not in names:
        raise InputError(
            f"unknown {kind.removesuffix('s')} {name!r}. {nearest(name, names)} "
            'Your own is written "module:Class".'
        )
    return names[name]


def load_class(reference: str, base: type[T], folder: Path | None = None) -> type[T]:
    """Import a subclass of `base`, looking beside the suite file first."""
    module_name, _, attribute = reference.partition(":")
    if module_name == "__main__":
        raise InputError(
            f"{attribute} is defined in a script or notebook, which trials cannot import. "
            "Move it to a file of its own."
        )
    if not all(map(str.isidentifier, module_name.split("."))) or module_name.endswith(".py"):
        raise InputError(f'{reference!r} should be "module:Class", with no folder and no ".py".')
    if folder is not None:
        _search(folder, module_name.partition(".")[0])
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        absent = error.name if isinstance(error, ModuleNotFoundError) else None
        if absent and f"{module_name}.".startswith(f"{absent}."):
            beside = sorted(path.stem for path in folder.glob("*.py")) if folder else []
            hint = f" {nearest(module_name, beside)}" if beside else ""
            place = f"in {folder} or " if folder else ""
            raise InputError(f"no module {module_name!r} {place}installed.{hint}") from None
        if absent and (extra := _extra_for(absent)):
            raise InputError(
                f"it needs {absent}, which is not installed. Run: pip install '{extra}'"
            ) from None
        raise InputError(f"importing {module_name} failed: {describe(error)}") from None
    try:
        found = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        classes = [name for name, value in vars(module).items() if _extends(value, base)]
        raise InputError(
            f"{module_name} has no {attribute!r}. {nearest(attribute, classes)}"
        ) from None
    if not isinstance(found, type) or not _extends(found, base):
        raise InputError(f"{reference} is not a subclass of farroom.api.{base.__name__}.")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"{reference} does not define {', '.join(missing)}.")
    return found


def describe(error: BaseException) -> str:
    """An exception on one line, with the place where it was raised."""
    text = f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, SyntaxError) or not frames:
        return text
    return f"{text} ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"


def _extra_for(module: str) -> str | None:
    """The requirement among farroom's extras that has a module's name."""
    pattern = rf"({re.escape(module.replace('_', '-'))}(?![\w-])[^;]*);"
    listed = (line for each in distributions(name="farroom") for line in each.requires or ())
    return next((found[1] for line in listed if (found := re.match(pattern, line))), None)


def _extends(value: object, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base) and value is not base


def _search(folder: Path, wanted: str) -> None:
    """Make a folder importable. It shadows installed modules only if it holds the wanted one."""
    place = str(folder)
    importlib.invalidate_caches()
    beside = PathFinder.find_spec(wanted, [place])
    if beside is None or beside.origin is None:
        if place not in sys.path:
            sys.path.append(place)
        return
    loaded = sys.modules.get(wanted)
    if loaded is not None and Path(getattr(loaded, "__file__", "") or "").resolve() != (
        Path(beside.origin).resolve()
    ):
        raise InputError(f"{beside.origin} has the name of a module already in use. Rename it.")
    if sys.path[:1] != [place]:
        sys.path.insert(0, place)
