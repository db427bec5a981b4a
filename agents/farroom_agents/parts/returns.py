"""Advantages and bootstrapped returns."""

import torch
from torch import Tensor


def advantages(
    reward: Tensor, value: Tensor, next_value: Tensor, goes_on: Tensor, discount: Tensor, lam: float
) -> Tensor:
    """Generalised advantage estimation (Schulman et al., 2016), for S streams at once.

        A[t] = r[t] + discount * next_value[t] - value[t] + discount * lam * goes_on[t] * A[t + 1]

    discount is [S] and all else [T, B, S]. `next_value` is already zero after a terminal state.
    """
    errors = (reward + discount * next_value - value).unbind()
    decays = (discount * lam * goes_on).unbind()
    result = [errors[-1]]
    for error, decay in zip(errors[-2::-1], decays[-2::-1], strict=True):
        result.append(torch.addcmul(error, decay, result[-1]))
    return torch.stack(result[::-1])


def n_step_return(reward: Tensor, within: Tensor, discount: float) -> tuple[Tensor, Tensor]:
    """The discounted sum of the rewards marked `within`, a prefix, and the discount after them.

    [n, N], [n, N] -> [N], [N].
    """
    powers = discount ** torch.arange(len(reward) + 1, device=reward.device)
    return powers[:-1] @ (reward * within), powers.index_select(0, within.sum(0))
