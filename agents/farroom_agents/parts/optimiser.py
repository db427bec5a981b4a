"""Adam, with the gradient's norm clipped."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from farroom.api import Stateful


class Optimiser(Stateful):
    """Moves the module's parameters into one flat tensor, so that a step is one fused kernel.

    On networks this small, `torch.optim.Adam` spends longer visiting parameters than updating them.
    """

    saved = ("_mean", "_square", "_steps")

    def __init__(
        self,
        module: nn.Module,
        learning_rate: float,
        max_norm: float | None = None,
        epsilon: float = 1e-8,
    ) -> None:
        parameters = list(module.parameters())
        self._values = parameters[0].new_empty(sum(each.numel() for each in parameters))
        self._gradient, self._mean, self._square = (
            torch.zeros_like(self._values) for _ in range(3)
        )
        offset = 0
        for each in parameters:
            place = (each.shape, each.stride(), offset)
            each.data = self._values.as_strided(*place).copy_(each.detach())
            each.grad = self._gradient.as_strided(*place)
            offset += each.numel()
        self._steps = self._values.new_zeros(())
        self._learning_rate = learning_rate
        # A tensor, so that a captured graph sees it change.
        self._rate = self._values.new_full((), learning_rate)
        self._max_norm = max_norm
        self._epsilon = epsilon

    def scale_rate(self, factor: float) -> None:
        """Learn at this share of the configured rate."""
        self._rate.fill_(self._learning_rate * factor)

    def minimise(self, loss: Tensor) -> Tensor:
        """Take one step down the loss, and return it detached."""
        self.descend(loss, None)
        return loss.detach()

    def descend(self, outputs: Tensor, slope: Tensor | None) -> None:
        """Take one step, given the loss's gradient with respect to these outputs."""
        self._gradient.zero_()
        outputs.backward(slope)  # type: ignore[no-untyped-call]
        excess = None
        if self._max_norm is not None:
            excess = (torch.linalg.vector_norm(self._gradient) / self._max_norm).clamp_(min=1)
        adam(
            [self._values],
            [self._gradient],
            [self._mean],
            [self._square],
            [],
            [self._steps],
            fused=True,
            grad_scale=excess,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            # The meta device has this kernel only for a plain number.
            lr=self._learning_rate if outputs.is_meta else self._rate,
            weight_decay=0.0,
            eps=self._epsilon,
            maximize=False,
        )
