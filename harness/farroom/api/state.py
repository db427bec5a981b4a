"""Saving and restoring an object by naming the attributes that change."""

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
