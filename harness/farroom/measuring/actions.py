"""Checking an agent's actions before an environment plays them."""

import math
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor

from farroom.api import Spaces


class IllegalActionError(ValueError):
    """An action has the wrong shape or type, is out of range, or is not finite."""


class ActionCheck:
    """Passes legal actions on as int64 or float32, and raises IllegalActionError for the others.

    Reading a value on a GPU, or in a compiled step, would be a host sync. There an illegal value
    is replaced by a legal one, so that no kernel indexes out of bounds, and kept on the device
    until `raise_deferred`.
    """

    def __init__(
        self,
        spaces: Spaces,
        copies: int,
        device: torch.device,
        during: str,
        *,
        deferred: bool = False,
    ) -> None:
        self._spaces = spaces
        self._during = during
        self._deferred = deferred or defers(device)
        shape = (copies, spaces.actions) if spaces.continuous else (copies,)
        dtype = torch.float32 if spaces.continuous else torch.int64
        # Each copy's latest illegal action, or else 0, which is always legal.
        self._illegal = torch.zeros(shape, dtype=dtype, device=device)

    def __call__(self, action: Tensor, copies: slice | None = None) -> Tensor:
        """`copies` says which part of the batch the actions are for, if not the whole."""
        illegal = self._illegal if copies is None else self._illegal[copies]
        if not isinstance(action, Tensor):
            self._refuse(f"are a {type(action).__name__}; expected a torch tensor")
        if action.shape != illegal.shape:
            self._refuse(f"have the shape {list(action.shape)}; expected {list(illegal.shape)}")
        if action.dtype != illegal.dtype or action.device != illegal.device:
            if action.is_floating_point() != self._spaces.continuous or not _is_real(action):
                self._refuse(f"have the type {action.dtype}; expected {illegal.dtype}")
            action = action.to(illegal)
        if action.requires_grad:
            action = action.detach()
        if not self._deferred:
            self._check_values(action)
            return action
        if self._spaces.continuous:
            legal = action.nan_to_num(0, 0, 0)
        else:
            legal = action.clamp(0, self._spaces.actions - 1)
        illegal.copy_(torch.where(legal == action, illegal, action))
        return legal

    def raise_deferred(self) -> None:
        """Raise for any illegal value that a GPU was given so far. This is a host sync."""
        if self._deferred:
            self._check_values(self._illegal.cpu())

    def _check_values(self, action: Tensor) -> None:
        values, count = action.numpy(), self._spaces.actions
        if self._spaces.continuous:
            if not np.isfinite(values).all():
                found = next(value for value in values.flat if not math.isfinite(value))
                self._refuse(f"include {found}; continuous actions must be finite")
        elif values.view(np.uint64).max() >= count:  # Seen as unsigned, a negative one is huge.
            found = next(value for value in values if not 0 <= value < count)
            self._refuse(f"include {found}; the task's actions are 0 to {count - 1}")

    def _refuse(self, problem: str) -> NoReturn:
        raise IllegalActionError(f"the actions in {self._during} {problem}")


def defers(device: torch.device) -> bool:
    """Whether reading a tensor's values on this device makes the host wait."""
    return device.type != "cpu"


def _is_real(action: Tensor) -> bool:
    return action.dtype != torch.bool and not action.is_complex()
