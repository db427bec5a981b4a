"""Pseudo-counts from a context tree switching density model (Bellemare et al., 2016).

A frame is reduced to at most 42 x 42 pixels of 8 grey levels. Each pixel has its own tree, which
predicts it from the pixels to its left, above, above left and above right. The more one further
sight of a frame would raise its probability, the fewer times it has in effect been seen.

Unlike the paper, frames are learned a batch at a time: counts add up exactly, but each switching
weight is updated once per batch, by the batch's likelihood. The recoding probability of a frame
raises its counts and leaves the switching weights alone.
"""

import math

import torch
from torch import Tensor, nn

from farroom_agents.parts.batches import in_pieces

SIDE = 42
LEVELS = 8
NEIGHBOURS = ((0, -1), (-1, 0), (-1, -1), (-1, 1))
DEPTH = len(NEIGHBOURS)
NODES = sum(LEVELS**depth for depth in range(DEPTH + 1))
PRIOR = 1 / LEVELS
FRAMES_AT_ONCE = 128


def pseudo_count(gain: Tensor) -> Tensor:
    """Visits from the prediction gain log(p') - log(p): 1 / (exp(gain) - 1), as p' is tiny."""
    return 1 / gain.clamp(min=1e-12).expm1()


class CTS:
    """Each node mixes the frequencies that it has seen with its child's prediction."""

    def __init__(self, shape: tuple[int, ...], device: torch.device) -> None:
        self._size = (min(SIDE, shape[1]), min(SIDE, shape[2]))
        pixels = math.prod(self._size)
        self._roots = torch.arange(pixels, device=device) * NODES
        # Whole numbers, since float32 stops counting at 2 ** 24.
        self.counts = torch.zeros(pixels * NODES, LEVELS, dtype=torch.int32, device=device)
        self.totals = torch.zeros(pixels * NODES, dtype=torch.int32, device=device)
        self.log_odds = torch.zeros(pixels * NODES, device=device)
        """Of a node's own prediction against its child's."""

    @staticmethod
    def memory_bytes(shape: tuple[int, ...]) -> int:
        return min(SIDE, shape[1]) * min(SIDE, shape[2]) * NODES * (LEVELS + 2) * 4

    def _paths(self, frames: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each depth from the root, every pixel's node and its entry in `counts`: [N * P]."""
        grey = frames.float().mean(1, keepdim=True)
        if grey.shape[2:] != self._size:
            grey = nn.functional.adaptive_avg_pool2d(grey, self._size)
        level = (grey[:, 0] * (LEVELS / 256)).long()
        padded = nn.functional.pad(level, (1, 1, 1, 0))
        height, width = self._size
        # A tree is laid out as a heap: the children of node k are LEVELS * k + 1 and onward.
        offsets = [torch.zeros_like(level)]
        for down, right in NEIGHBOURS:
            neighbour = padded[:, 1 + down :, 1 + right :][:, :height, :width]
            offsets.append(torch.add(neighbour + 1, offsets[-1], alpha=LEVELS))
        nodes = [(offset.flatten(1) + self._roots).flatten() for offset in offsets]
        return [(node, torch.add(level.flatten(), node, alpha=LEVELS)) for node in nodes]

    def _evidence(self, node: Tensor, entry: Tensor) -> tuple[Tensor, Tensor]:
        """A node predicts the first of these divided by the second."""
        count = self.counts.view(-1).index_select(0, entry)
        return count + PRIOR, self.totals.index_select(0, node) + PRIOR * LEVELS

    def _own_weight(self, node: Tensor) -> Tensor:
        return self.log_odds.index_select(0, node).sigmoid_()

    def add(self, frames: Tensor) -> None:
        """frames: [T, B, C, H, W]."""
        for piece in torch.split(frames.flatten(0, 1), FRAMES_AT_ONCE):
            paths = self._paths(piece)
            switch = 1 / (self.totals[0] + len(piece) + 1.0)
            below = torch.div(*self._evidence(*paths[-1]))
            for node, entry in paths[-2::-1]:
                own, weight = torch.div(*self._evidence(node, entry)), self._own_weight(node)
                self.log_odds.index_add_(0, node, (own / below).log_())
                kept = self.log_odds.index_select(0, node)
                # w <- (1 - switch) w + switch (1 - w), with both w and 1 - w kept exact.
                floor = switch / (1 - 2 * switch + 1e-12)
                odds = (kept.sigmoid() + floor) / (kept.neg_().sigmoid_() + floor)
                self.log_odds.index_copy_(0, node, odds.log_())
                below = below.lerp(own, weight)
            ones = torch.ones_like(paths[0][0], dtype=torch.int32)
            for node, entry in paths:
                self.totals.index_add_(0, node, ones)
                self.counts.view(-1).index_add_(0, entry, ones)

    def _gain(self, frames: Tensor) -> Tensor:
        """[N, C, H, W] -> [N]."""
        now = rise = frames.new_zeros(())
        for depth, (node, entry) in enumerate(reversed(self._paths(frames))):
            count, total = self._evidence(node, entry)
            own = count / total
            # (count + 1) / (total + 1) - own, without subtracting two nearly equal numbers.
            own_rise = (1 - own) / (total + 1)
            if depth == 0:
                now, rise = own, own_rise
            else:
                weight = self._own_weight(node)
                now, rise = now.lerp(own, weight), rise.lerp(own_rise, weight)
        return (rise / now).log1p_().view(len(frames), -1).sum(1)

    def visits(self, frames: Tensor) -> Tensor:
        """[T, B, C, H, W] -> [T, B]."""
        return pseudo_count(in_pieces(self._gain, frames))

    def state_dict(self) -> dict[str, Tensor]:
        """Only the nodes in use, which are few."""
        used = self.totals.nonzero()[:, 0]
        return {"nodes": used, "counts": self.counts[used], "log_odds": self.log_odds[used]}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        device = self.counts.device
        nodes, counts = state["nodes"].to(device), state["counts"].to(device)
        self.counts.zero_()[nodes] = counts
        self.totals.zero_()[nodes] = counts.sum(1, dtype=torch.int32)
        self.log_odds.zero_()[nodes] = state["log_odds"].to(device)
