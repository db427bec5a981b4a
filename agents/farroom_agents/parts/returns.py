"""Returns and advantages. Time is the first dimension of every tensor."""

import torch
from torch import Tensor


def discounted_sum(value: Tensor, decay: Tensor) -> Tensor:
    """G[t] = value[t] + decay[t] * G[t + 1], with G[T] = 0. All [T, ...].

    Each pass doubles the steps that have been summed, so it takes log2(T) passes.
    """
    total, decay, reach = value.clone(), decay.expand_as(value).clone(), 1
    while reach < len(value):
        total[:-reach] += decay[:-reach] * total[reach:]
        decay[:-reach] = decay[:-reach] * decay[reach:]
        reach *= 2
    return total


def running_sum(value: Tensor, decay: Tensor, initial: Tensor) -> Tensor:
    """S[t] = value[t] + decay[t] * S[t - 1], with S[-1] = initial [...]. The rest are [T, ...]."""
    decay = decay.expand_as(value)
    value = torch.cat([(value[0] + decay[0] * initial)[None], value[1:]])
    return discounted_sum(value.flip(0), decay.flip(0)).flip(0)


def gae(
    reward: Tensor, value: Tensor, next_value: Tensor, goes_on: Tensor, discount: Tensor, lam: float
) -> Tensor:
    """Generalised advantage estimation (Schulman et al., 2016), for S streams at once.

        A[t] = r[t] + discount * next_value[t] - value[t] + discount * lam * goes_on[t] * A[t + 1]

    discount is [S] and all else [T, B, S]. `next_value` is already zero after a terminal state.
    """
    return discounted_sum(reward + discount * next_value - value, discount * lam * goes_on)


def n_step_return(
    reward: Tensor, discount: Tensor, next_value: Tensor, trace: Tensor, steps: int
) -> Tensor:
    """Peng's Q(lambda) return, cut off after `steps` rewards: [T, N] -> [T - steps + 1, N].

        G[t] = r[t] + discount[t] * ((1 - trace[t]) * next_value[t] + trace[t] * G[t + 1])

    `trace` is lambda, and 0 where the next step is of another episode. With lambda = 1 this is the
    n-step return. `discount` is 0 at a terminal state.
    """
    total = torch.addcmul(reward, discount, next_value)
    carried = discount * trace
    own = total - carried * next_value
    for cut in range(1, steps):
        total = torch.addcmul(own[:-cut], carried[:-cut], total[1:])
    return total
