"""Adam, with the gradient's norm clipped."""

import torch
from torch import Tensor, nn

from farroom.api import Context, Stateful


class Optimiser(Stateful):
    saved = ("_adam",)

    def __init__(
        self,
        module: nn.Module,
        context: Context,
        learning_rate: float,
        max_norm: float | None = None,
        epsilon: float = 1e-8,
    ) -> None:
        self._parameters = list(module.parameters())
        self._learning_rate = learning_rate
        self._max_norm = max_norm
        self._adam = torch.optim.Adam(
            self._parameters,
            # A tensor, so that a captured graph sees it change.
            lr=torch.tensor(learning_rate, device=context.device)
            if context.cuda_graphs
            else learning_rate,
            eps=epsilon,
            fused=context.device.type != "meta",
            capturable=context.cuda_graphs,
        )

    def scale_rate(self, factor: float) -> None:
        """Learn at this share of the configured rate."""
        group = self._adam.param_groups[0]
        if isinstance(group["lr"], Tensor):
            group["lr"] = group["lr"].to(self._parameters[0].device)
            group["lr"].fill_(self._learning_rate * factor)
        else:
            group["lr"] = self._learning_rate * factor

    def minimise(self, loss: Tensor) -> Tensor:
        """Take one step down the loss, and return it detached."""
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()  # type: ignore[no-untyped-call]
        if self._max_norm is not None:
            nn.utils.clip_grad_norm_(self._parameters, self._max_norm, foreach=not loss.is_meta)
        self._adam.step()
        return loss.detach()
