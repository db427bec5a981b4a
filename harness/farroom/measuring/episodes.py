"""Counting what happened: episodes, rooms, cells, the first reward and other metrics."""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from farroom.api import Blueprint, Stateful, Step

Block = dict[str, Tensor]
"""Consecutive steps, each entry [T, B]: reward, terminated, truncated, and the facts."""

NEVER = torch.iinfo(torch.int64).max
EPISODE_COLUMNS = ("step", "score", "length", "success")
NOWHERE = -1
"""A room or cell that does not count as entered."""
HINT = "hint/"
_METRIC = "metric/"
_FACTS = ("success", "success_reported", "raw_reward", "room", "cell", "outcome", "placed")


def entries(step: Step) -> Block:
    """What is counted of one step, each [B]."""
    facts = step.facts
    found = {"reward": step.reward, "terminated": step.terminated, "truncated": step.truncated}
    for name in _FACTS:
        if (fact := getattr(facts, name)) is not None:
            found[name] = fact
    for name, metric in facts.metrics.items():
        found[_METRIC + name] = metric
    for name, hint in facts.hints.items():
        found[HINT + name] = hint
    return found


def stack(steps: Sequence[Block]) -> Block:
    return {name: torch.stack([step[name] for step in steps]) for name in steps[0]}


def join(blocks: Sequence[Block], dim: int) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    return {name: torch.cat([block[name] for block in blocks], dim) for name in blocks[0]}


def episode_totals(gains: Tensor, done: Tensor, carried: Tensor) -> Tensor:
    """Running sums that restart after each episode: [K, T, B], [T, B], [K, B] -> [K, T, B]."""
    sums = torch.cat([torch.zeros_like(carried)[:, None], carried[:, None] + gains.cumsum(1)], 1)
    time = torch.arange(1, len(done) + 1, device=done.device)[:, None]
    ended = torch.cummax(time * done, 0).values
    began = torch.cat([torch.zeros_like(ended[:1]), ended[:-1]])
    return sums[:, 1:] - sums.gather(1, began.expand_as(gains))


class Places(Stateful):
    """How often each room, or each cell, was entered, and at which step first."""

    saved = ("visits", "first_step")

    def __init__(self, count: int, device: torch.device) -> None:
        self.visits = torch.zeros(count, dtype=torch.int64, device=device)
        self.first_step = torch.full_like(self.visits, NEVER)

    def enter(self, place: Tensor, step: Tensor, counted: Tensor) -> None:
        counted = counted & (place != NOWHERE)
        place = place.flatten().long().clamp(min=0)
        self.visits.index_add_(0, place, counted.flatten().long())
        self.first_step.scatter_reduce_(0, place, step.where(counted, NEVER).flatten(), "amin")

    def entered_by(self, step: int) -> int:
        return int((self.first_step <= step).sum())


class EpisodeStatistics(Stateful):
    """Sums blocks of steps on the device. A copy counts for as many episodes as its `quota` [B]."""

    saved = ("steps", "first_reward_step", "has_success", "places", "_running", "_finished")

    def __init__(
        self, blueprint: Blueprint, copies: int, device: torch.device, quota: Tensor | int = NEVER
    ) -> None:
        self.steps = 0
        self.first_reward_step = NEVER
        self.has_success = False
        """Whether any step so far has said if it was a success."""
        self.rooms = None if blueprint.rooms is None else Places(blueprint.rooms, device)
        self.cells = None if blueprint.cells is None else Places(blueprint.cells, device)
        self.places = [places for places in (self.rooms, self.cells) if places is not None]
        self._quota = quota
        self._running = torch.zeros(3, copies, dtype=torch.float64, device=device)
        self._finished = torch.zeros(copies, dtype=torch.int64, device=device)
        self._metric_sums: dict[str, float] = {}
        self._counted_steps = 0
        self._episodes = array("d")
        self.outcomes: Tensor | None = None
        """Those of the latest block's episodes."""

    def add(self, block: Block) -> None:
        """Count a block. This is where the host waits for the device."""
        reward = block.get("raw_reward", block["reward"])
        done = block["terminated"] | block["truncated"]
        length, copies = done.shape
        time = torch.arange(1, length + 1, device=done.device)[:, None]
        step = (self.steps + copies * time).expand_as(done)
        self.steps += length * copies

        finished = self._finished + done.cumsum(0)
        counted = finished - done.long() < self._quota
        self._finished = finished[-1].clone()
        if self.rooms is not None:
            self.rooms.enter(block["room"], step, counted)
        if self.cells is not None:
            self.cells.enter(block["cell"], step, counted)

        if "success" in block and not self.has_success:
            reported = block.get("success_reported")
            self.has_success = reported is None or bool((reported & counted).any())
        success = block["success"] if "success" in block else torch.zeros_like(done)
        gains = torch.stack([reward, torch.ones_like(reward), success.float()]).double()
        totals = episode_totals(gains, done, self._running)
        self._running = totals[:, -1] * ~done[-1]

        if not reward.isfinite().all():
            raise FloatingPointError("the environment gave a reward that is not a finite number")
        ended, paid = done & counted, reward > 0
        if "placed" in block:
            ended, paid = ended & ~block["placed"], paid & ~block["placed"]
        if "outcome" in block:
            self.outcomes = block["outcome"][ended]
        rows = torch.cat([step[ended][None].double(), totals[:, ended]]).T
        self._episodes.frombytes(rows.cpu().numpy().tobytes())
        if self.first_reward_step == NEVER:
            self.first_reward_step = int(step.where(paid, NEVER).min())
        self._counted_steps += int(counted.sum())
        for name, values in block.items():
            if name.startswith(_METRIC):
                total = float((values * counted).sum(dtype=torch.float64))
                self._metric_sums[name] = self._metric_sums.get(name, 0.0) + total

    def metrics(self) -> dict[str, float]:
        """Each of the environment's metrics, as its mean over steps."""
        return {
            name.removeprefix(_METRIC): total / self._counted_steps
            for name, total in self._metric_sums.items()
        }

    def episodes(self) -> dict[str, NDArray[Any]]:
        """Finished episodes in the order that they ended, as the columns EPISODE_COLUMNS."""
        step, score, length, successes = np.array(self._episodes).reshape(-1, 4).T
        columns = (step.astype(np.int64), score, length.astype(np.int64), successes > 0)
        return dict(zip(EPISODE_COLUMNS, columns, strict=True))

    def scores_after(self, count: int) -> Sequence[float]:
        """The scores of the finished episodes after the first `count`."""
        return self._episodes[4 * count + 1 :: 4]

    def abandon_episodes(self) -> None:
        """Forget the unfinished episodes, as when the environment could not be restored."""
        self._running.zero_()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "episodes": torch.from_numpy(np.array(self._episodes)),
            "metric_sums": dict(self._metric_sums),
            "counted_steps": self._counted_steps,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._episodes = array("d", state["episodes"].cpu().numpy().tobytes())
        self._metric_sums = dict(state["metric_sums"])
        self._counted_steps = state["counted_steps"]
