"""The kinds of environment that have defaults of their own."""

from typing import Literal, get_args

import torch

from farroom.api import Blueprint

Kind = Literal["vector", "pixels", "ram", "screen", "other"]
KINDS: tuple[Kind, ...] = get_args(Kind)


def kind_of(blueprint: Blueprint) -> Kind:
    """A tensor program's vectors or pixels; an emulator's RAM or screen; any other vectors."""
    spaces = blueprint.spaces
    if blueprint.tensor_program:
        return "pixels" if spaces.pixels else "vector"
    if spaces.pixels:
        return "screen"
    return "ram" if spaces.dtype == torch.uint8 else "other"
