"""A batch of Atari emulators as a farroom environment."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, model_validator
from torch import Tensor

from farroom.api import (
    Atlas,
    Blueprint,
    Config,
    Environment,
    Facts,
    Setup,
    Spaces,
    Step,
    stream_seed,
)
from farroom_suites.envs.atari import expert, games, learned_expert, montezuma
from farroom_suites.envs.atari.atlas import pyramid
from farroom_suites.envs.atari.emulator import (
    RAM_BYTES,
    SNAPSHOT_BYTES,
    Checkpoint,
    EmulatorSettings,
)
from farroom_suites.envs.atari.frames import SIZE
from farroom_suites.envs.atari.group import STEP_RECORD, LocalGroup
from farroom_suites.envs.atari.workers import RemoteGroup, start_workers

STACK = 4
ALL_ACTIONS = 18


class AtariConfig(Config):
    game: str = Field(games.MONTEZUMA, description="The game, by its ROM's name in ale-py.")
    observation: Literal["pixels", "ram"] = Field(
        "pixels", description="Four grey 84x84 frames, or the 128 bytes of RAM."
    )
    frame_skip: int = Field(4, ge=1, le=60, description="Frames emulated for each action.")
    sticky: float = Field(
        0.25, ge=0, lt=1, description="Probability that a frame repeats the last frame's action."
    )
    max_frames: int = Field(18_000, ge=1, description="Frames until an episode is truncated.")
    start_noops: int = Field(
        0, ge=0, le=100, description="Start each episode after up to this many no-op frames."
    )
    all_actions: bool = Field(False, description="Use all 18 actions, not the game's minimal set.")
    ram_shuffle_seed: int | None = Field(
        None, ge=0, description="Show the agent the RAM's bytes shuffled with this seed."
    )
    expert: Literal["scripted", "learned"] = Field(
        "scripted",
        description="Montezuma's expert: a script for the first room, or a trained dqn-count.",
    )

    @model_validator(mode="after")
    def _shuffles_only_ram(self) -> Self:
        if self.ram_shuffle_seed is not None and self.observation != "ram":
            raise ValueError('ram_shuffle_seed needs observation = "ram", but it is "pixels"')
        return self

    @model_validator(mode="after")
    def _suits_the_learned_expert(self) -> Self:
        trained_on = games.MONTEZUMA, learned_expert.FRAME_SKIP
        if self.expert == "learned" and (self.game, self.frame_skip) != trained_on:
            raise ValueError(
                f'expert = "learned" needs game = "{trained_on[0]}" and frame_skip = '
                f'{trained_on[1]}, but they are "{self.game}" and {self.frame_skip}'
            )
        return self


def ram_order(seed: int) -> tuple[int, ...]:
    """A permutation of the RAM's addresses. NumPy keeps a bit generator's raw output fixed."""
    return tuple(np.random.PCG64(seed).random_raw(RAM_BYTES).argsort(kind="stable").tolist())


class Atari(Environment):
    """An Atari game, scored by its own points. In Montezuma's Revenge, leaving the first room is
    success."""

    Config = AtariConfig
    config: AtariConfig
    added_settings = frozenset({"ram_shuffle_seed", "expert"})
    explanations: ClassVar[Mapping[str, str]] = {
        "point_rate": "Points by either side, per training step. Longer rallies lower it."
    }

    def __init__(self, config: AtariConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self._blueprint = self.blueprint(config)
        self._pixels = self._blueprint.spaces.pixels
        order = self._blueprint.observation_order
        self._order = None if order is None else np.array(order)
        settings = EmulatorSettings(
            rom=games.rom(config.game).path,
            pixels=self._pixels,
            frame_skip=config.frame_skip,
            sticky=config.sticky,
            max_frames=config.max_frames,
            start_noops=config.start_noops,
            all_actions=config.all_actions,
            varying_starts=config.game in games.VARYING_STARTS,
        )
        keys = [stream_seed(setup.seed, f"atari/{copy}") for copy in setup.numbers]
        self._groups: Sequence[LocalGroup | RemoteGroup]
        if setup.cores > 1:
            # Beside a GPU, this process stays free to act on half a batch as the rest steps.
            count, on_cpu = min(setup.cores, setup.copies), setup.device.type == "cpu"
            self._buffer, self._groups = start_workers(settings, keys, count, share_work=on_cpu)
        else:
            self._buffer = np.zeros(setup.copies, STEP_RECORD)
            self._groups = [LocalGroup(settings, keys, self._buffer)]
        self._stepping = False
        self._ram = np.zeros((setup.copies, RAM_BYTES), np.uint8)
        self._frames: list[Tensor] = []  # The frame stack, each [B, 1, 84, 84], the newest last.

    @classmethod
    def blueprint(cls, config: AtariConfig) -> Blueprint:
        rom = games.rom(config.game)
        actions = ALL_ACTIONS if config.all_actions else rom.actions
        if config.observation == "pixels":
            spaces = Spaces((STACK, SIZE, SIZE), torch.uint8, actions, frames=STACK)
        else:
            spaces = Spaces((RAM_BYTES,), torch.uint8, actions)
        is_montezuma = config.game == games.MONTEZUMA
        byte_values = 256 if config.game in games.ROOM_BYTE else None
        varying_starts, shuffle = config.game in games.VARYING_STARTS, config.ram_shuffle_seed
        learned = config.expert == "learned"
        scripted = expert.supports(config.frame_skip, config.sticky, config.max_frames)
        weights = {"expert": learned_expert.shipped().sha256} if learned else {}
        return Blueprint(
            spaces=spaces,
            version=2 if varying_starts else 1,
            horizon=math.ceil(config.max_frames / config.frame_skip),
            frames_per_step=config.frame_skip,
            rooms=montezuma.ROOMS if is_montezuma else byte_values,
            cells=montezuma.CELLS if is_montezuma else None,
            metrics=("point_rate",) if config.game == games.PONG else (),
            has_success=is_montezuma,
            has_expert=is_montezuma and (learned or scripted),
            score_range=games.RANDOM_AND_HUMAN_SCORES.get(config.game),
            digests={"rom": rom.sha256, **weights},
            offers=frozenset({"state_resets", "true_state"} if is_montezuma else {"state_resets"}),
            repeatable=not (config.start_noops or varying_starts),
            score_bounds=games.SCORE_BOUNDS.get(config.game, (None, None)),
            observation_order=None if shuffle is None else ram_order(shuffle),
        )

    def reset(self) -> Tensor:
        self._call("reset")
        self._ram = self._buffer["first_ram"].copy()
        if not self._pixels:
            return self._observe_ram(self._ram)
        first = self._upload(self._buffer["first_frame"][:, None])
        self._frames = [first] * STACK
        return first.repeat(1, STACK, 1, 1)

    def step(self, action: Tensor) -> Step:
        return self.step_later(action)()

    def step_later(self, action: Tensor) -> Callable[[], Step]:
        self._require_idle()
        chosen, actions = action.tolist(), self._blueprint.spaces.actions
        if action.shape != (self.setup.copies,) or min(chosen) < 0 or max(chosen) >= actions:
            raise ValueError(
                f"expected {self.setup.copies} actions from 0 to {actions - 1}, found {chosen}"
            )
        self._buffer["action"] = chosen
        for group in self._groups:
            group.send("step")
        self._stepping = True
        return self._finish_step

    def expert(self) -> Tensor:
        if not self._blueprint.has_expert:
            return super().expert()
        if self.config.expert == "learned":
            values = learned_expert.shipped().q_values(torch.from_numpy(self._ram))
            return self._upload(values.argmax(1).numpy())
        return self._upload(np.array([expert.act(ram) for ram in self._ram.tolist()], np.int64))

    def snapshot(self, copies: Tensor) -> Tensor:
        """Each row holds the emulator's state and, for pixels, the frame stack."""
        self._require_idle()
        wanted = copies.tolist()
        states: dict[int, bytes] = {}
        for group in self._groups:
            own = [copy for copy in wanted if copy in group.copies]
            group.send("snapshot", [group.copies.index(copy) for copy in own])
            states |= dict(zip(own, group.receive(), strict=True))
        joined = np.frombuffer(b"".join(states[copy] for copy in wanted), np.uint8)
        rows = self._upload(joined.reshape(-1, SNAPSHOT_BYTES))
        frames = [frame[copies].flatten(1) for frame in self._frames]
        return torch.cat([rows, *frames], dim=1)

    def restore(self, where: Tensor, snapshots: Tensor, *, anew: bool) -> tuple[Tensor, Facts]:
        self._require_idle()
        if wanted := where.nonzero()[:, 0].tolist():
            states = dict(zip(wanted, map(_as_bytes, snapshots[wanted]), strict=True))
            for group in self._groups:
                own = {
                    index: states[copy] for index, copy in enumerate(group.copies) if copy in states
                }
                group.send("restore", own, anew)
                group.receive()
            self._ram[wanted] = self._buffer["first_ram"][wanted]
        if not self._pixels:
            return self._observe_ram(self._ram), self._facts(self._ram)
        shown = snapshots[:, -STACK * SIZE * SIZE :].reshape(-1, STACK, SIZE, SIZE)
        observation = shown.where(where.view(-1, 1, 1, 1), torch.cat(self._frames, dim=1))
        self._frames = list(observation.clone().chunk(STACK, dim=1))
        return observation, self._facts(self._ram)

    def render(self, copy: int = 0) -> NDArray[np.uint8]:
        self._require_idle()
        for group in self._groups:
            if copy in group.copies:
                group.send("screen", group.copies.index(copy))
                return np.asarray(group.receive())
        raise IndexError(f"there is no copy {copy} among {self.setup.copies}")

    def atlas(self) -> Atlas | None:
        return pyramid() if self.config.game == games.MONTEZUMA else None

    def state_dict(self) -> dict[str, Any]:
        saved: list[Checkpoint] = [one for group in self._call("save") for one in group]
        return {
            "emulators": [_as_tensor(each.emulator) for each in saved],
            "screens": [_as_tensor(each.screen) for each in saved],
            "counters": torch.tensor(
                [(each.episode, each.frame, each.last_action) for each in saved]
            ),
            "ram": torch.tensor(self._ram),
            "frames": self._frames,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._require_idle()
        if len(state["emulators"]) != self.setup.copies:
            raise ValueError(
                f"the state has {len(state['emulators'])} copies, not {len(self._ram)}"
            )
        parts = zip(state["emulators"], state["screens"], state["counters"].tolist(), strict=True)
        checkpoints = [
            Checkpoint(_as_bytes(emulator), _as_bytes(screen), *counters)
            for emulator, screen, counters in parts
        ]
        for group in self._groups:
            group.send("load", [checkpoints[copy] for copy in group.copies])
            group.receive()
        self._ram = state["ram"].cpu().numpy().copy()
        self._frames = [frame.to(self.setup.device, copy=True) for frame in state["frames"]]

    def close(self) -> None:
        for group in self._groups:
            group.close()

    def _finish_step(self) -> Step:
        if not self._stepping:
            raise RuntimeError("this step has already been waited for")
        for group in self._groups:
            group.receive()
        self._stepping = False
        buffer = self._buffer
        final_ram = buffer["final_ram"]
        terminated, truncated = buffer["terminated"], buffer["truncated"]
        ended = np.flatnonzero(terminated | truncated)
        self._ram[:] = final_ram
        if ended.size:
            self._ram[ended] = buffer["first_ram"][ended]
        if self._pixels:
            observation, final = self._stack_frames(ended)
        else:
            observation, final = self._observe_ram(self._ram), self._observe_ram(final_ram)
        reward, facts = self._upload(buffer["reward"]), self._facts(final_ram)
        if self.config.game == games.PONG:
            facts = facts._replace(metrics={"point_rate": reward.abs()})
        return Step(
            observation, final, reward, self._upload(terminated), self._upload(truncated), facts
        )

    def _observe_ram(self, ram: NDArray[np.uint8]) -> Tensor:
        """The RAM as the agent observes it."""
        return self._upload(ram if self._order is None else ram[:, self._order])

    def _stack_frames(self, ended: NDArray[np.intp]) -> tuple[Tensor, Tensor]:
        """The next and the final observations. Only the newest frame goes to the device."""
        frames = [*self._frames[1:], self._upload(self._buffer["final_frame"][:, None])]
        observation = final = torch.cat(frames, dim=1)
        if ended.size:
            rows = self._upload(ended)
            first = self._upload(self._buffer["first_frame"][ended, None])
            frames = [frame.index_put((rows,), first) for frame in frames]
            observation = torch.cat(frames, dim=1)
        self._frames = frames
        return observation, final

    def _facts(self, ram: NDArray[np.uint8]) -> Facts:
        if self.config.game not in games.ROOM_BYTE:
            return Facts()
        room = ram[:, games.ROOM_BYTE[self.config.game]].astype(np.int64)
        if self.config.game != games.MONTEZUMA:
            return Facts(room=self._upload(room))
        granted = "true_state" in self.setup.grants
        return Facts(
            success=self._upload(room != montezuma.FIRST_ROOM),
            room=self._upload(room),
            cell=self._upload(montezuma.cell(ram)),
            hints={"true_state": self._upload(montezuma.true_state(ram))} if granted else {},
        )

    def _upload(self, array: NDArray[Any]) -> Tensor:
        """A copy on the device. Torch reuses pinned memory only once its transfer is done."""
        tensor = torch.from_numpy(array.copy())
        if self.setup.device.type == "cpu":
            return tensor
        staged = tensor.pin_memory() if self.setup.device.type == "cuda" else tensor
        return staged.to(self.setup.device, non_blocking=True)

    def _call(self, method: str) -> list[Any]:
        self._require_idle()
        for group in self._groups:
            group.send(method)
        return [group.receive() for group in self._groups]

    def _require_idle(self) -> None:
        if self._stepping:
            raise RuntimeError("a step is under way: call what step_later returned first")


def _as_tensor(data: bytes) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def _as_bytes(tensor: Tensor) -> bytes:
    return tensor.cpu().numpy().tobytes()
