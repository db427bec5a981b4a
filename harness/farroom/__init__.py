"""A benchmark and evaluation harness for sparse-reward exploration and imitation learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from farroom.errors import InputError, TrialsFailedError

if TYPE_CHECKING:
    from farroom.experts.standalone import load_policy
    from farroom.gate.check import check
    from farroom.results.load import load
    from farroom.running.launch import run

__all__ = ["InputError", "TrialsFailedError", "check", "load", "load_policy", "run"]

_LOADED_ON_USE = {
    "check": "farroom.gate.check",
    "load": "farroom.results.load",
    "load_policy": "farroom.experts.standalone",
    "run": "farroom.running.launch",
}


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module 'farroom' has no attribute {name!r}")
    return getattr(import_module(_LOADED_ON_USE[name]), name)


def __dir__() -> list[str]:
    return __all__
