"""Cloning with side cameras (Bojarski et al., 2016).

What a camera to the left saw is labelled with the expert's action plus a turn to the right, and
the other way round. The expert gives no more labels than it does for BC. Unlike the paper, the
correction is one constant, and no further views are synthesised.
"""

import torch
from pydantic import Field
from torch import Tensor

from farroom.api import Context, Spaces
from farroom_agents.imitation.bc import BC, BCConfig
from farroom_agents.parts.actions import clipped


class SideViewsConfig(BCConfig):
    correction: float = Field(
        0.5, description="Steering added for the left camera, and taken off for the right."
    )


def corrected(action: Tensor, correction: float, spaces: Spaces) -> Tensor:
    """[N, D] -> [N, 2, D]: the labels of the left and the right view."""
    labels = torch.stack([action, action], 1)
    labels[:, 0, 0] += correction
    labels[:, 1, 0] -= correction
    return clipped(labels, spaces)


class SideViews(BC):
    """BC that is also shown what drifting off would look like, and told to steer back."""

    Config = SideViewsConfig
    needs = frozenset({"demonstrations", "side_views"})

    def __init__(self, config: SideViewsConfig, context: Context) -> None:
        shown = context.demonstrations
        assert shown is not None
        super().__init__(config, context, room=2 * len(shown.action))
        labels = corrected(shown.action[:, 0], config.correction, context.spaces)
        self.learner.add(shown.hints["side_views"][:, 0], labels, shown.first.expand(-1, 2))

    @classmethod
    def unsuitable(cls, config: SideViewsConfig, spaces: Spaces) -> str | None:
        return None if spaces.continuous else "a correction needs continuous actions"
