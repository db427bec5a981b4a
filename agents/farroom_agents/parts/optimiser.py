"""Adam, with the gradient's global norm clipped."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from farroom.api import Stateful, tracing


class Optimiser(Stateful):
    """Calls torch's functional Adam: `torch.optim.Adam` takes longer than a small update does."""

    saved = ("_mean", "_square", "_steps")

    def __init__(
        self,
        module: nn.Module,
        learning_rate: float,
        max_norm: float | None = None,
        epsilon: float = 1e-8,
    ) -> None:
        self._parameters: list[Tensor] = list(module.parameters())
        # Adam's state is saved as three flat tensors, of which each parameter has its views.
        sizes, first = [parameter.numel() for parameter in self._parameters], self._parameters[0]
        self._mean, self._square = first.new_zeros(sum(sizes)), first.new_zeros(sum(sizes))
        self._steps = first.new_zeros(len(sizes))
        self._means, self._squares = (
            [
                part.as_strided(parameter.shape, parameter.stride())
                for part, parameter in zip(torch.split(flat, sizes), self._parameters, strict=True)
            ]
            for flat in (self._mean, self._square)
        )
        self._counts = list(self._steps.unbind())
        self._learning_rate = learning_rate
        # A tensor, so that a captured step sees it change.
        self._rate = first.new_full((), learning_rate)
        self._max_norm = max_norm
        self._epsilon = epsilon

    def scale_rate(self, factor: float) -> None:
        """Learn at this share of the configured rate."""
        self._rate.fill_(self._learning_rate * factor)

    def minimise(self, loss: Tensor) -> Tensor:
        """Take one step down the loss, and return the loss detached."""
        self.step(loss)
        return loss.detach()

    def step(self, loss: Tensor) -> dict[str, Tensor]:
        """Take one step down the loss. If it clips, it returns the gradient's norm before that."""
        found = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        # The fused kernel reads memory in order, so a gradient needs its parameter's layout.
        gradients = [
            gradient if gradient.stride() == own.stride() else torch.empty_like(own).copy_(gradient)
            for gradient, own in zip(found, self._parameters, strict=True)
        ]
        diagnostics, excess, traced = {}, None, tracing()
        if self._max_norm is not None:
            norms = [g.norm() for g in gradients] if traced else torch._foreach_norm(gradients)
            norm = torch.stack(norms).norm()
            diagnostics["gradient_norm"], excess = norm, (norm / self._max_norm).clamp_(min=1)
            if traced:
                gradients, excess = [gradient / excess for gradient in gradients], None
        with torch.no_grad():
            adam(
                self._parameters,
                gradients,
                self._means,
                self._squares,
                [],
                self._counts,
                fused=not traced,  # The compiler fuses the plain form with the gradient.
                differentiable=traced,
                grad_scale=excess,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                # The meta device has this kernel only for a plain number.
                lr=self._learning_rate if loss.is_meta else self._rate,
                weight_decay=0.0,
                eps=self._epsilon,
                maximize=False,
            )
        return diagnostics
