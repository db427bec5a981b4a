"""Encoders for vectors and pixels, and the small networks built on them."""

import math
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from itertools import zip_longest
from typing import Any, Literal, TypeVar, cast

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from farroom.api import Context, Spaces
from farroom_agents.parts.encoders import BitEncoder, CalibratedEncoder
from farroom_agents.presets import SMALLEST_SCREEN, PresetConfig

Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)

LEAST_HALF_ROWS = 64
"""With fewer rows, casting a dense layer's weights to bfloat16 takes longer than it saves."""


class NetworkConfig(PresetConfig):
    preset = "network"
    width: int = Field(128, ge=1, le=16_384, description="Units in each hidden layer.")
    learning_rate: PositiveFloat = Field(1e-3, description="Adam's learning rate.")
    batch_size: PositiveInt = Field(256, description="Samples in one minibatch.")
    layer_norm: bool = Field(False, description="Apply LayerNorm in each dense hidden layer.")
    bfloat16: bool | Literal["auto"] = Field(
        False,
        description='Run the hidden layers in bfloat16. "auto": on a CPU with hardware for it.',
    )


def initialised(layer: Layer, gain: float = math.sqrt(2)) -> Layer:
    nn.init.orthogonal_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def linear(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> nn.Linear:
    return initialised(nn.Linear(inputs, outputs), gain)


def mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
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


def convolutions(shape: tuple[int, ...]) -> tuple[list[nn.Module], int]:
    """The layers of Mnih et al. (2015), or two small ones for a small picture, and their size."""
    channels, height, width = shape
    large = min(height, width) >= SMALLEST_SCREEN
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


class PictureEncoder(nn.Module):
    """[N, D] -> [N, size]: convolutions of each picture in a vector, then its other entries."""

    others: Tensor

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        self._pictures = spaces.pictures
        stacks, sizes = zip(*(convolutions(each.shape) for each in spaces.pictures), strict=True)
        self.stacks = nn.ModuleList(nn.Sequential(*layers, nn.Flatten()) for layers in stacks)
        plain = torch.ones(spaces.shape, dtype=torch.bool)
        for picture in spaces.pictures:
            plain.narrow(0, picture.start, math.prod(picture.shape)).fill_(False)
        self.register_buffer("others", plain.nonzero()[:, 0], persistent=False)
        self.size = sum(sizes) + len(self.others)

    def forward(self, observation: Tensor, dtype: torch.dtype) -> Tensor:
        parts = []
        for picture, stack in zip(self._pictures, self.stacks, strict=True):
            channels, *sides = picture.shape
            flat = observation.narrow(1, picture.start, math.prod(picture.shape)) / picture.high
            if picture.channels_last:
                parts.append(stack(flat.view(-1, *sides, channels).movedim(-1, 1)))
            else:
                parts.append(stack(flat.view(-1, *picture.shape)))
        return torch.cat([*parts, observation.index_select(1, self.others).to(dtype)], 1)


class MixedPrecision(nn.Module):
    """A module that `set_precision` can switch to bfloat16."""

    mixed_precision = False

    def precision(self, inputs: Tensor) -> AbstractContextManager[Any]:
        if not self.mixed_precision:
            return nullcontext()
        return torch.autocast(inputs.device.type, torch.bfloat16, cache_enabled=False)


class Network(MixedPrecision):
    """[N, *shape] -> [N, outputs]: two hidden layers, or convolutions and one, then a linear head.

    Observations stay bytes until here. The head is always float32, since the difference between
    two actions' values can be smaller than bfloat16's rounding.
    """

    def __init__(
        self,
        spaces: Spaces,
        width: int,
        outputs: int,
        gain: float = 1.0,
        *,
        layer_norm: bool = False,
        calibrated: bool = False,
    ) -> None:
        super().__init__()
        layers, size = convolutions(spaces.shape) if spaces.pixels else ([], spaces.shape[0])
        self.encoder: BitEncoder | CalibratedEncoder | PictureEncoder | None = None
        if spaces.dtype == torch.uint8 and not spaces.pixels:
            self.encoder = (CalibratedEncoder if calibrated else BitEncoder)(spaces)
        elif spaces.pictures:
            self.encoder = PictureEncoder(spaces)
        size = self.encoder.size if self.encoder else size
        self.convolutions = nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        hidden = [linear(size, width)] if layers else [linear(size, width), linear(width, width)]
        last = linear(width, outputs, gain)
        self.dense = nn.ModuleList([*hidden, last])
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in hidden if layer_norm)
        # For a small batch, finding a submodule and calling it costs more than its arithmetic.
        self._hidden = list(zip_longest(hidden, self.norms))
        self._head = (last,)

    def forward(self, observation: Tensor) -> Tensor:
        if self.mixed_precision and (observation.dim() == 4 or len(observation) >= LEAST_HALF_ROWS):
            with self.precision(observation):
                features = self._features(observation, torch.bfloat16).float()
        else:
            features = self._features(observation, torch.float32)
        (head,) = self._head
        return nn.functional.linear(features, head.weight, head.bias)

    def _features(self, observation: Tensor, dtype: torch.dtype) -> Tensor:
        features = observation
        if observation.dim() == 4:
            first, *others = cast(Iterable[Any], self.convolutions)
            # The weights are fewer than the pixels, so they are what is scaled to [0, 1].
            weight = first.weight / 255 if observation.dtype == torch.uint8 else first.weight
            picture = observation.contiguous(memory_format=torch.channels_last).to(dtype)
            features = nn.functional.conv2d(
                picture, weight, first.bias, first.stride, first.padding
            )
            for other in others:
                features = other(features)
            features = features.permute(0, 2, 3, 1).flatten(1)  # In the order of memory: no copy.
        elif self.encoder:
            features = self.encoder.forward(observation, dtype)
        for layer, norm in self._hidden:
            features = nn.functional.linear(features, layer.weight, layer.bias)
            features = (norm(features) if norm else features).relu_()
        return features


def configured_network(
    config: NetworkConfig, spaces: Spaces, outputs: int, gain: float = 0.01
) -> Network:
    """A policy's network. Its small head starts the policy near uniform."""
    calibrated = getattr(config, "calibrate_ram", False)
    return Network(
        spaces, config.width, outputs, gain, layer_norm=config.layer_norm, calibrated=calibrated
    )


def set_precision(model: nn.Module, config: Any, context: Context) -> None:
    """Precision is no part of a policy's weights, so a loaded policy runs in float32 anywhere.

    A bonus's config has its learner's `bfloat16` too, unless the bonus is built alone.
    """
    wanted = getattr(config, "bfloat16", False)
    for module in model.modules():
        if isinstance(module, MixedPrecision):
            module.mixed_precision = context.native_bfloat16 if wanted == "auto" else wanted
