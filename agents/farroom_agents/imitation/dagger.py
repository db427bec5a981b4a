"""Dataset aggregation (Ross et al., 2011): the learner acts, and the expert labels where it went.

The demonstrations are the first round, and after it the learner alone acts: the paper's
parameter-free schedule. Unlike the paper, each round trains the same network further instead of a
new one, and the last policy is kept, not the best on validation.
"""

from torch import Tensor

from farroom_agents.imitation.querying import Querying, QueryingConfig


class DAgger(Querying):
    """Clones the expert on the states that its own mistakes lead to."""

    Config = QueryingConfig

    def choose(self, own: Tensor, label: Tensor) -> Tensor:
        return own
