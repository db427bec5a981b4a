"""Saving and restoring an object by naming the attributes that change."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from torch import Tensor


class Stateful:
    """Gives `state_dict` and `load_state_dict` over the attributes listed in `saved`.

    An attribute may be a tensor, a number, anything with its own `state_dict`, or a list of those.
    Tensors are restored in place when their shape is unchanged, so views of them stay valid. As in
    torch, the dictionary shares memory with the object: save or copy it before going on.
    """

    saved: ClassVar[tuple[str, ...]] = ()

    def state_dict(self) -> dict[str, Any]:
        return {name: _state_of(getattr(self, name)) for name in self.saved}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in self.saved:
            setattr(self, name, _restored(getattr(self, name), state[name]))


@contextmanager
def in_place(owners: Iterable[Stateful]) -> Iterator[None]:
    """Turn each rebinding of a saved tensor within the block into a change in place."""
    bindings = list(_saved_tensors(owners))
    yield
    # Cloned first, since one attribute's new tensor may be another's old one.
    rebound = [
        (owner, name, tensor, getattr(owner, name).clone())
        for owner, name, tensor in bindings
        if getattr(owner, name) is not tensor
    ]
    for owner, name, tensor, value in rebound:
        setattr(owner, name, tensor.copy_(value) if tensor.shape == value.shape else value)


def _saved_tensors(values: Iterable[Any]) -> Iterator[tuple[Stateful, str, Tensor]]:
    for owner in (value for value in values if isinstance(value, Stateful)):
        for name in owner.saved:
            value = getattr(owner, name)
            if isinstance(value, Tensor):
                yield owner, name, value
            else:
                yield from _saved_tensors(value if isinstance(value, list) else [value])


def _state_of(value: Any) -> Any:
    if isinstance(value, list):
        return [_state_of(item) for item in value]
    return value.state_dict() if hasattr(value, "state_dict") else value


def _restored(value: Any, state: Any) -> Any:
    if isinstance(value, list):
        return [_restored(item, saved) for item, saved in zip(value, state, strict=True)]
    if hasattr(value, "load_state_dict"):
        value.load_state_dict(state)
        return value
    if isinstance(value, Tensor):
        same_shape = value.shape == state.shape
        return value.copy_(state) if same_shape else state.to(value.device, copy=True)
    return state
