"""Finding a module's file without importing it, and a digest of what its code means."""

import ast
import hashlib
import importlib.util
import json
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any


def module_file(name: str, folders: Iterable[Path] | None = None) -> Path | None:
    """The file that `import name` would run, or the one that `folders` hold under that name."""
    top, *rest = name.split(".")
    try:
        if folders is None:
            spec = importlib.util.find_spec(top)
        else:
            spec = PathFinder.find_spec(top, [str(folder) for folder in folders])
    except (ImportError, ValueError):
        return None
    for part in rest:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def file_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def module_digest(path: Path) -> str:
    """The `code_digest` of a source file; of its bytes, if it is compiled or does not parse."""
    content = path.read_bytes()
    try:
        return code_digest(ast.parse(content))
    except (SyntaxError, ValueError):
        return file_digest(content)


def code_digest(tree: ast.Module) -> str:
    """A digest that ignores comments, docstrings, descriptions, layout and the order of imports.

    It is the same on every version of Python, which `ast.dump` is not.
    """
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return file_digest(json.dumps(_canonical(tree, used)).encode())


def _canonical(node: Any, used: set[str]) -> Any:
    if isinstance(node, list):
        return [_canonical(item, used) for item in _sorted_imports(node, used) if not _inert(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return node
    fields = dict(ast.iter_fields(node))
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("Field", "pydantic.Field"):
        fields["keywords"] = [keyword for keyword in node.keywords if keyword.arg != "description"]
    children = {name: _canonical(value, used) for name, value in fields.items()}
    return [type(node).__name__, {name: child for name, child in children.items() if child}]


def _inert(node: Any) -> bool:
    """`pass`, `...` or a string on its own."""
    return isinstance(node, ast.Pass) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    )


def _sorted_imports(nodes: list[Any], used: set[str]) -> Iterator[Any]:
    """One name to an import, sorted. An import made only for its side effects keeps its place."""
    pending: list[tuple[str, ast.stmt]] = []

    def flush() -> Iterator[ast.stmt]:
        yield from (statement for _, statement in sorted(pending, key=lambda item: item[0]))
        pending.clear()

    for node in nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            yield from flush()
            yield node
            continue
        for alias in node.names:
            single = type(node)(**{**dict(ast.iter_fields(node)), "names": [alias]})
            bound = alias.asname or alias.name.partition(".")[0]
            if bound in used:
                pending.append((bound, single))
            else:
                yield from flush()
                yield single
    yield from flush()
