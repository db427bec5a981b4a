"""Replaying the steps that led somewhere rare, and the episodes that scored best."""

import torch
from torch import Tensor

from farroom.api import Stateful, Transitions
from farroom_agents.parts.replay import Replay, SampleIndices
from farroom_agents.parts.returns import running_sum

BEST_EPISODES = 20


class NoveltyPriority(Stateful):
    """Samples the approach to a step in proportion to its squared bonus.

    For a count bonus that is 1 / visits, so every cell is replayed equally often.
    """

    saved = ("priority",)

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self.priority = torch.zeros_like(replay.rewards[:, 0])

    def update(self, rows: Tensor, bonus: Tensor) -> None:
        """Both [T, N]."""
        self.priority.index_copy_(0, rows.flatten(), bonus.flatten().square().to(self.priority))

    def sample(self, count: int, length: int) -> SampleIndices:
        replay, device = self._replay, self.priority.device
        cumulative = self.priority.cumsum(0, dtype=torch.float64)
        wanted = cumulative[-1] * torch.rand(count, device=device, dtype=torch.float64)
        row = torch.searchsorted(cumulative, wanted).clamp_(max=len(cumulative) - 1)
        copy = row // replay.slots
        newest = replay.written.take(copy) - 1
        slot = newest - (newest - row) % replay.slots
        lead = torch.randint(length // 4, 3 * length // 2, (count,), device=device)
        return SampleIndices(copy, slot - lead)


class BestEpisodes(Stateful):
    """The highest-scoring episodes in the replay buffer, each up to its last reward."""

    saved = ("scores", "places", "_score", "_began")

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self.scores = replay.rewards.new_zeros(BEST_EPISODES)
        """Best first, and newest first among equals. 0 where there is no episode."""
        self.places = replay.written.new_zeros(BEST_EPISODES, 3)
        """Each episode's copy, first slot and last rewarded slot."""
        self._score = replay.rewards.new_zeros(len(replay.written))
        self._began = torch.zeros_like(replay.written)

    def observe(self, batch: Transitions, reward: Tensor, stored: SampleIndices) -> None:
        first, reward = batch.first.to(stored.slot.device), reward.to(self.scores)
        score = running_sum(reward, (~first).float(), self._score)
        began = (stored.slot * first).cummax(0).values.maximum(self._began)
        self._score.copy_(score[-1])
        self._began.copy_(began[-1])

        new_scores, step = (score * (reward > 0)).max(0, keepdim=True)
        new = torch.stack(
            [field.gather(0, step)[0] for field in (stored.copy, began, stored.slot)], 1
        )
        copy, start, _ = self.places.unbind(1)
        extended = (new[:, 1].take(copy) == start) & (new_scores.take(copy) >= self.scores)
        overwritten = start < self._replay.oldest().take(copy)
        scores = torch.cat([new_scores[0], self.scores * ~(extended | overwritten)]).clamp(min=0)
        kept = scores.argsort(descending=True, stable=True)[:BEST_EPISODES]
        self.scores.copy_(scores.take(kept))
        self.places.copy_(torch.cat([new, self.places]).index_select(0, kept))

    def sample(self, otherwise: SampleIndices, length: int) -> SampleIndices:
        """As many sequences as `otherwise` has, which stand in until an episode has scored."""
        rank, along = torch.rand(2, len(otherwise.copy), device=self.scores.device)
        known = (self.scores > 0).sum()
        copy, first, last = self.places.index_select(0, (rank.square() * known).long()).unbind(1)
        slot = first + (along * (last - first + 1)).long() - length // 2
        return SampleIndices(
            copy.where(known > 0, otherwise.copy), slot.where(known > 0, otherwise.slot)
        )
