"""A replay buffer that stores each frame once, and is read in sequences."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from farroom.api import Spaces, Stateful, Transitions
from farroom_agents.parts.networks import frame_shape, newest_frame


class SampleIndices(NamedTuple):
    """Where N sequences begin."""

    copy: Tensor
    slot: Tensor


class Steps(NamedTuple):
    """T consecutive slots from each of N places, [T, N, ...]. They may span episodes."""

    rows: Tensor
    """Where each is stored."""
    action: Tensor
    reward: Tensor
    """[T, N, S]: each stream's, as it was when stored."""
    terminated: Tensor
    valid: Tensor
    """False for a slot that begins an episode, is yet to be written or has been overwritten."""

    @property
    def continues(self) -> Tensor:
        """The next slot here holds the next step of the same episode."""
        return torch.cat([self.valid[1:], torch.zeros_like(self.valid[:1])])


def bytes_per_step(spaces: Spaces) -> int:
    return math.prod(frame_shape(spaces)) * spaces.dtype.itemsize + 18


class Replay(Stateful):
    """A ring of slots for each copy. A slot holds a frame and the step that led to it.

    An episode's first frame takes a slot of its own, so its last frame is never overwritten by a
    reset. Slots are numbered from the start of training and wrap only when they index storage.
    """

    saved = ("frames", "actions", "rewards", "terminal", "begins", "written")

    def __init__(
        self, spaces: Spaces, copies: int, slots: int, device: torch.device, streams: int = 1
    ) -> None:
        self.spaces = spaces
        self.slots = slots
        size = copies * slots
        self.frames = torch.zeros(size, *frame_shape(spaces), dtype=spaces.dtype, device=device)
        self.actions = torch.zeros(size, dtype=torch.int64, device=device)
        self.rewards = torch.zeros(size, streams, device=device)
        self.terminal = torch.zeros(size, dtype=torch.bool, device=device)
        self.begins = torch.zeros_like(self.terminal)
        self.written = torch.zeros(copies, dtype=torch.int64, device=device)

    def rows(self, copy: Tensor, slot: Tensor) -> Tensor:
        return torch.add(slot % self.slots, copy, alpha=self.slots)

    def add(self, batch: Transitions, reward: Tensor) -> SampleIndices:
        """Store a batch with these rewards [T, B, S], and return where each step went, [T, B].

        2T + 1 slots must fit in a ring.
        """
        device = self.frames.device
        first = batch.first.to(device)
        copy = torch.arange(len(self.written), device=device)
        slot = self.written + (1 + first).cumsum(0) - 1
        before, after = self.rows(copy, slot - 1).flatten(), self.rows(copy, slot).flatten()
        self.written.copy_(slot[-1] + 1)

        def put(store: Tensor, rows: Tensor, values: Tensor) -> None:
            store.index_copy_(0, rows, values.to(device).flatten(0, 1))

        # Within an episode this rewrites the previous step's frame with itself.
        put(self.frames, before, newest_frame(batch.observation, self.spaces))
        put(self.begins, before, first)
        put(self.frames, after, newest_frame(batch.final_observation, self.spaces))
        put(self.actions, after, batch.action)
        put(self.rewards, after, reward)
        put(self.terminal, after, batch.terminated)
        self.begins.index_fill_(0, after, False)
        return SampleIndices(copy.expand_as(slot), slot)

    def oldest(self) -> Tensor:
        """[B]: the first slot whose observation has lost none of its frames to the write head."""
        lost = self.written - self.slots
        return torch.where(lost > 0, lost + self.spaces.frames, 1)

    def sample(self, count: int, length: int = 1) -> SampleIndices:
        """Sequences of this length, placed so that every stored step is as likely to be in one."""
        device = self.frames.device
        copy = torch.randint(len(self.written), (count,), device=device)
        earliest = self.oldest() - (length - 1)
        choices = (self.written - earliest).take(copy)
        offset = torch.randint(1 << 62, (count,), device=device) % choices
        return SampleIndices(copy, earliest.take(copy) + offset)

    def steps(self, at: SampleIndices, length: int) -> Steps:
        slot = at.slot + torch.arange(length, device=at.slot.device)[:, None]
        rows = self.rows(at.copy, slot)
        held = (slot >= self.oldest().take(at.copy)) & (slot < self.written.take(at.copy))
        reward = self.rewards.index_select(0, rows.flatten()).view(*rows.shape, -1)
        valid = held & ~self.begins.take(rows)
        return Steps(rows, self.actions.take(rows), reward, self.terminal.take(rows), valid)

    def observations(self, at: SampleIndices, length: int) -> Tensor:
        """[length + 1, N, ...]: what the first step acted on, then what each step led to."""
        return self.observation(
            at.copy, at.slot + torch.arange(-1, length, device=at.slot.device)[:, None]
        )

    def observation(self, copy: Tensor, slot: Tensor) -> Tensor:
        """The observation whose newest frame is in each slot: [...] -> [..., *shape]."""
        rows = [self.rows(copy, slot)]
        for _ in range(self.spaces.frames - 1):
            slot = slot - (~self.begins.take(rows[0])).long()
            rows.insert(0, self.rows(copy, slot))
        frames = self.frames.index_select(0, torch.stack(rows, -1).flatten())
        return frames.view(*slot.shape, *self.spaces.shape)
