"""A scripted player of the first room of Montezuma's Revenge.

It goes down the middle ladder, over the rope, down the right ladder, over the skull and up the left
ladder to the key, comes back the same way and leaves by the left door, behind which it is safe to
stand. Its action depends on the present RAM alone, so it can label any state. Each jump starts
early in the band of positions from which it works, since sticky actions can only delay it.
"""

from collections.abc import Sequence

from farroom_suites.envs.atari.montezuma import FIRST_ROOM, ROOM, X, Y

NOOP, UP, RIGHT, LEFT, DOWN, JUMP_RIGHT, JUMP_LEFT = 0, 2, 3, 4, 5, 11, 12
_JUMP = {RIGHT: JUMP_RIGHT, LEFT: JUMP_LEFT}
_WALK = {JUMP_RIGHT: RIGHT, JUMP_LEFT: LEFT}

# Bytes of RAM, and the bits of the objects that are still in the room.
_SKULL_X, _SKULL_ROLLS_RIGHT, _BUTTON_IS_SPENT, _OBJECTS = 47, 51, 56, 66
_KEY, _SKULL, _RIGHT_DOOR = 0x01, 0x02, 0x04

# The player's y on each floor, and x at each ladder and the rope.
_TOP, _MIDDLE, _BOTTOM = 235, 192, 148
_LEFT_LADDER, _MIDDLE_LADDER, _ROPE, _RIGHT_LADDER = 21, 77, 109, 133

# The top floor is three platforms, with gaps at these x.
_LEFT_GAP, _RIGHT_GAP = 60, 95


def supports(frame_skip: int, sticky: float, max_frames: int) -> bool:
    """Whether the script has been found to leave the room under these settings."""
    return frame_skip <= 4 and sticky <= 0.5 and max_frames >= 1_000


def act(ram: Sequence[int]) -> int:
    """The action for these 128 bytes. Beyond the first room it stands still."""
    if ram[ROOM] != FIRST_ROOM:
        return NOOP
    action = _route(ram, ram[X], ram[Y])
    # A second jump needs the button released on firm ground first.
    return _WALK.get(action, action) if ram[_BUTTON_IS_SPENT] else action


def _route(ram: Sequence[int], x: int, y: int) -> int:
    # A jump off the rope falls short from low down, and is a fatal fall from its top.
    if x == _ROPE and 170 < y < 196:
        return UP
    if x == _ROPE and 209 < y < 215:
        return DOWN
    if ram[_OBJECTS] & _KEY:
        return _back_to_start(x) if y >= _TOP else _towards_key(ram, x, y)
    if y >= _TOP:
        return _towards_door(x, right_is_open=not ram[_OBJECTS] & _RIGHT_DOOR)
    return _towards_top(ram, x, y)


def _back_to_start(x: int) -> int:
    if x < _LEFT_GAP:
        return JUMP_RIGHT if x >= 46 else RIGHT
    if x > _RIGHT_GAP:
        return JUMP_LEFT if x <= 106 else LEFT
    return _climb(x, _MIDDLE_LADDER, DOWN)


def _towards_key(ram: Sequence[int], x: int, y: int) -> int:
    if x < 45 and y >= _MIDDLE:
        if x <= 11:
            return JUMP_RIGHT
        return JUMP_LEFT if x <= 18 else LEFT
    if x < 45:
        return _climb(x, _LEFT_LADDER, UP)
    if x > 120 and y > _BOTTOM:
        return _climb(x, _RIGHT_LADDER, DOWN)
    if y < _MIDDLE:
        return _cross_floor(ram, x, y, LEFT)
    if x == _MIDDLE_LADDER and y > _MIDDLE:
        return DOWN
    return JUMP_RIGHT if x >= 92 else RIGHT


def _towards_top(ram: Sequence[int], x: int, y: int) -> int:
    if x < 35 and y > _BOTTOM:
        return _climb(x, _LEFT_LADDER, DOWN)
    if y < _MIDDLE:
        return _climb(x, _RIGHT_LADDER, UP) if x > 120 else _cross_floor(ram, x, y, RIGHT)
    if x > 100:
        return JUMP_LEFT if x <= 130 else LEFT
    return _climb(x, _MIDDLE_LADDER, UP)


def _towards_door(x: int, right_is_open: bool) -> int:
    if right_is_open:
        return JUMP_RIGHT if 46 <= x < _LEFT_GAP or 81 <= x <= _RIGHT_GAP else RIGHT
    return JUMP_LEFT if _LEFT_GAP <= x <= 71 or _RIGHT_GAP < x <= 106 else LEFT


def _cross_floor(ram: Sequence[int], x: int, y: int, heading: int) -> int:
    """A jump clears the skull only while it keeps approaching, from 12 to 15 pixels away.

    Walking closes five pixels a step and could miss that window, so the last few are waited out.
    """
    skull = ram[_SKULL_X] + 33  # It rolls between 55 and 105 in the player's x.
    if heading == RIGHT:
        gap, away, approaches = skull - x, LEFT, not ram[_SKULL_ROLLS_RIGHT] and skull > 60
    else:
        gap, away, approaches = x - skull, RIGHT, bool(ram[_SKULL_ROLLS_RIGHT]) and skull < 100
    if y > _BOTTOM or not ram[_OBJECTS] & _SKULL or not 0 < gap <= 22:
        return heading
    if gap < 12:
        return away
    return _JUMP[heading] if approaches and gap <= 14 else NOOP


def _climb(x: int, ladder: int, direction: int) -> int:
    if abs(x - ladder) <= 3:
        return direction
    return RIGHT if x < ladder else LEFT
