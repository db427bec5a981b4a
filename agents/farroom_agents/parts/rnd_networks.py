"""The networks with which Burda et al. (2018) played Atari, sized as in their code."""

import torch
from torch import Tensor, nn

from farroom.api import Spaces
from farroom_agents.parts.networks import MixedPrecision, initialised, linear, unit_scale

LEAK = 0.2
POLICY_WIDTHS = (256, 448)


class Convolutional(MixedPrecision):
    """[N, C, H, W] -> [N, widths[-1]]: three convolutions, then dense layers with ReLUs between."""

    def __init__(
        self, shape: tuple[int, ...], widths: list[int], *, leak: float = LEAK, last_kernel: int = 3
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        channels, height, width = shape
        for filters, kernel, stride in ((32, 8, 4), (64, 4, 2), (64, last_kernel, 1)):
            self.layers.append(initialised(nn.Conv2d(channels, filters, kernel, stride)))
            self.layers.append(nn.LeakyReLU(leak, inplace=True))
            channels = filters
            height, width = ((side - kernel) // stride + 1 for side in (height, width))
        self.layers.append(nn.Flatten())
        for inputs, outputs in zip([channels * height * width, *widths], widths, strict=False):
            self.layers.extend([linear(inputs, outputs), nn.ReLU(inplace=True)])
        del self.layers[-1]
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, picture: Tensor) -> Tensor:
        picture = unit_scale(picture.contiguous(memory_format=torch.channels_last))
        with self.precision(picture):
            outputs: Tensor = self.layers(picture)
        return outputs.float()


class ResidualActorCritic(nn.Module):
    """[N, C, H, W] -> [N, actions + values], with a residual layer each for actor and critic."""

    def __init__(self, spaces: Spaces, values: int) -> None:
        super().__init__()
        self.trunk = Convolutional(spaces.shape, [*POLICY_WIDTHS], leak=0, last_kernel=4)
        width = POLICY_WIDTHS[-1]
        self.residuals = nn.ModuleList(linear(width, width, 0.1) for _ in range(2))
        self.heads = nn.ModuleList(linear(width, size, 0.01) for size in (spaces.actions, values))

    def forward(self, picture: Tensor) -> Tensor:
        shared = self.trunk(picture).relu()
        branches = zip(self.residuals, self.heads, strict=True)
        return torch.cat([head(shared + layer(shared).relu()) for layer, head in branches], 1)
