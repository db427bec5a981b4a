"""Which source files and libraries a class depends on.

The walk follows names, not whole imports: a module that defines both a DQN and a PPO agent makes
neither depend on the other's files. It reads the code without running it, so the answer is known
before a trial starts.
"""

import ast
import importlib.metadata
import importlib.util
import re
import site
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from farroom.planning.modules import code_digest, file_digest, module_file
from farroom.planning.releases import is_built_in

EVERYTHING, NOTHING = "*", ""
Use = tuple[str, str]
"""A module, and a name in it, EVERYTHING or NOTHING."""

_HARNESS_IN_TRIALS = ("farroom.api.", "farroom.experts.", "farroom.measuring.")
_CHANGES_NO_NUMBER = {"psutil", "pydantic", "pydantic_core", "pynvml", "typing_extensions"}


@dataclass(frozen=True)
class Dependencies:
    sources: dict[str, str]
    """A digest for each module."""
    libraries: dict[str, str]
    """A version for each distribution."""

    def __or__(self, other: "Dependencies") -> "Dependencies":
        return Dependencies(self.sources | other.sources, self.libraries | other.libraries)


@dataclass
class _Module:
    digest: str
    is_package: bool
    uses: defaultdict[str, set[Use]] = field(default_factory=lambda: defaultdict(set))
    """What each top-level name refers to."""
    always: set[Use] = field(default_factory=set)
    """The names that importing the module uses, whatever is taken from it."""


class SourceReader:
    """Reads each file once, so that one plan sees one version of it."""

    def __init__(self) -> None:
        self._modules: dict[str, _Module | None] = {}
        self._answers: dict[tuple[str, bool], Dependencies] = {}

    def dependencies(self, reference: str, *, library: bool = False) -> Dependencies:
        """What `module:attribute` uses. A `library` counts by its version, not by its source."""
        if (reference, library) not in self._answers:
            self._answers[reference, library] = self._walk(reference, library)
        return self._answers[reference, library]

    def _walk(self, reference: str, library: bool) -> Dependencies:
        start, _, attribute = reference.partition(":")
        own = None if library else start.partition(".")[0]
        sources: dict[str, str] = {}
        libraries: dict[str, str] = {}
        waiting: list[Use] = [(start, attribute.partition(".")[0] or EVERYTHING)]
        seen: set[Use] = set()
        while waiting:
            module_name, name = use = waiting.pop()
            package = module_name.partition(".")[0]
            if use in seen or package in sys.stdlib_module_names or package in _CHANGES_NO_NUMBER:
                continue
            seen.add(use)
            if package == "farroom" and not f"{module_name}.".startswith(_HARNESS_IN_TRIALS):
                if use == ("farroom", "api"):
                    waiting.append(("farroom.api", EVERYTHING))
                continue
            if package != own and not is_built_in(package) and _installed(package):
                libraries |= _versions(package)
                continue
            module = self._read(module_name)
            if "." in module_name and not is_built_in(package):  # Importing it runs its package.
                waiting.append((module_name.rpartition(".")[0], NOTHING))
            holds_modules = module is None or module.is_package
            if holds_modules and name.isidentifier() and self._read(f"{module_name}.{name}"):
                waiting.append((f"{module_name}.{name}", EVERYTHING))
                if module is None or name not in module.uses:
                    continue
            if module is not None:
                sources[module_name] = module.digest
                waiting += module.always
                for defined in list(module.uses) if name == EVERYTHING else [name]:
                    waiting += module.uses.get(defined, ())
        return Dependencies(dict(sorted(sources.items())), dict(sorted(libraries.items())))

    def _read(self, name: str) -> _Module | None:
        if name not in self._modules:
            path = module_file(name)
            self._modules[name] = _parse(name, path) if path else None
        return self._modules[name]


def _installed(package: str) -> bool:
    path = module_file(package)
    places = [*site.getsitepackages(), site.getusersitepackages()]
    if path is None:  # A namespace package, or an optional import that is absent.
        return any(Path(place, package).exists() for place in places)
    return "site-packages" in path.parts or any(path.is_relative_to(place) for place in places)


@cache
def _distributions() -> dict[str, list[str]]:
    return dict(importlib.metadata.packages_distributions())


@cache
def _versions(package: str) -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _distributions().get(package, [])}


def _parse(name: str, path: Path) -> _Module:
    content, is_package = path.read_bytes(), path.stem == "__init__"
    if path.suffix != ".py":
        return _Module(file_digest(content), is_package)
    package = name if is_package else name.rpartition(".")[0]
    tree = ast.parse(content)
    module = _Module(code_digest(tree), is_package)
    mentioned = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for statement in tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for bound, use in _imports(statement, package):
                module.uses[bound].add(use)
                unused = bound not in mentioned and not module.is_package
                if bound == EVERYTHING or unused:  # It can only be there for its side effects.
                    module.always.add(use)
        elif isinstance(statement, ast.If) and "TYPE_CHECKING" in ast.unparse(statement.test):
            continue
        elif defined := _defined(statement):
            for bound in defined:
                module.uses[bound].update(_mentions(statement, name, package))
        else:
            module.always.update(_mentions(statement, name, package))
    return module


def _defined(statement: ast.stmt) -> list[str]:
    """The names that a statement binds, if that is all it does."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        names = [target.id for target in targets if isinstance(target, ast.Name)]
        return names if len(names) == len(targets) else []
    return []


def _imports(node: ast.Import | ast.ImportFrom, package: str) -> Iterator[tuple[str, Use]]:
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield alias.asname or alias.name.partition(".")[0], (alias.name, EVERYTHING)
        elif package or not node.level:
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield alias.asname or alias.name, (source, alias.name)


def _mentions(statement: ast.stmt, module: str, package: str) -> Iterator[Use]:
    # A string such as "own_package.worker" names a module that is imported or run later.
    own_module = re.compile(rf"({re.escape(module.partition('.')[0])}(?:\.\w+)+)(?::(\w+))?")
    docstrings = {node.value for node in ast.walk(statement) if isinstance(node, ast.Expr)}
    for node in ast.walk(statement):
        if isinstance(node, ast.Constant) and node in docstrings:
            continue
        if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
            if ast.unparse(node.func).endswith(("import_module", "__import__")):
                yield importlib.util.resolve_name(str(node.args[0].value), package), EVERYTHING
        elif isinstance(node, ast.Name):
            yield module, node.id
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (use for _, use in _imports(node, package))
        elif isinstance(node, ast.Constant) and (named := own_module.fullmatch(str(node.value))):
            yield named[1], named[2] or EVERYTHING
