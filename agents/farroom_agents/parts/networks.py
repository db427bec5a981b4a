"""Encoders for vectors and pixels, and the small networks built on them."""

import math
from typing import TypeVar

import torch
from torch import Tensor, nn

from farroom.api import Spaces

SMALLEST_ATARI_SIDE = 64


Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)


def initialised(layer: Layer, gain: float = math.sqrt(2)) -> Layer:
    nn.init.orthogonal_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def linear(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> nn.Linear:
    return initialised(nn.Linear(inputs, outputs), gain)


def perceptron(inputs: int, width: int, outputs: int) -> nn.Sequential:
    """One hidden layer."""
    return nn.Sequential(linear(inputs, width), nn.ReLU(inplace=True), linear(width, outputs, 1.0))


def unit_scale(observation: Tensor) -> Tensor:
    """Bytes as floats in [0, 1]; floats as they are."""
    return observation.float().div_(255) if observation.dtype == torch.uint8 else observation


def frame_shape(spaces: Spaces) -> tuple[int, ...]:
    return (spaces.shape[0] // spaces.frames, *spaces.shape[1:])


def newest_frame(observation: Tensor, spaces: Spaces) -> Tensor:
    """[..., C, H, W] -> [..., C / frames, H, W]. An unstacked observation is its own frame."""
    return observation if spaces.frames == 1 else observation[..., -frame_shape(spaces)[0] :, :, :]


def _convolutions(shape: tuple[int, ...]) -> tuple[list[nn.Module], int]:
    """The layers of Mnih et al. (2015), or two small ones for a small picture, and their size."""
    channels, height, width = shape
    large = min(height, width) >= SMALLEST_ATARI_SIDE
    plan = [(32, 8, 4), (64, 4, 2), (64, 3, 1)] if large else [(16, 4, 2), (32, 3, 2)]
    layers: list[nn.Module] = []
    for filters, kernel, stride in plan:
        if kernel > min(height, width):
            kernel, stride = min(height, width), 1
        # Padding only where the stride would otherwise skip the last rows or columns.
        pad_y, pad_x = (math.ceil((kernel - side) % stride / 2) for side in (height, width))
        convolution = nn.Conv2d(channels, filters, kernel, stride, (pad_y, pad_x))
        layers += [initialised(convolution), nn.ReLU(inplace=True)]
        channels = filters
        height = (height + 2 * pad_y - kernel) // stride + 1
        width = (width + 2 * pad_x - kernel) // stride + 1
    return layers, channels * height * width


class Network(nn.Module):
    """[N, *shape] -> [N, outputs]: two hidden layers, or convolutions and one, then a linear head.

    Observations stay bytes until here. A vector of bytes is memory, in which one bit can mean
    holding a key, so each byte enters as its value and its eight bits.
    """

    byte_codes: Tensor

    def __init__(
        self,
        spaces: Spaces,
        width: int,
        outputs: int,
        gain: float = 1.0,
        *,
        bfloat16: bool = False,
    ) -> None:
        super().__init__()
        self._autocast = bfloat16
        layers, size = _convolutions(spaces.shape) if spaces.pixels else ([], spaces.shape[0])
        if spaces.dtype == torch.uint8 and not spaces.pixels:
            values = torch.arange(256)[:, None]
            codes = torch.cat([values / 255, values >> torch.arange(8) & 1], 1)
            self.register_buffer("byte_codes", codes, persistent=False)
            size *= codes.shape[1]
        self.convolutions = nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        hidden = [linear(size, width)] if layers else [linear(size, width), linear(width, width)]
        last = linear(width, outputs, gain)
        self.dense = nn.ModuleList([*hidden, last])
        # For a small batch, calling a layer as a module costs more than its arithmetic.
        self._dense = [*hidden, last]

    def forward(self, observation: Tensor) -> Tensor:
        if not self._autocast:
            return self._outputs(observation)
        with torch.autocast(observation.device.type, torch.bfloat16, cache_enabled=False):
            return self._outputs(observation).float()

    def _outputs(self, observation: Tensor) -> Tensor:
        features = observation
        if observation.dim() == 4:
            picture = unit_scale(observation.contiguous(memory_format=torch.channels_last))
            # Flattening in the order of memory saves a copy.
            features = self.convolutions(picture).permute(0, 2, 3, 1).flatten(1)
        elif observation.dtype == torch.uint8:
            features = nn.functional.embedding(observation.long(), self.byte_codes).flatten(1)
        for layer in self._dense[:-1]:
            features = nn.functional.linear(features, layer.weight, layer.bias).relu_()
        last = self._dense[-1]
        return nn.functional.linear(features, last.weight, last.bias)
