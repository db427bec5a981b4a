"""The half of a Ray trial that runs on the node, and what travels to and from it.

The trial works in a temporary folder. Its log, checkpoints and results go back in pieces, so a
cluster needs no shared disk and a large replay buffer never sits in memory twice.
"""

import faulthandler
import io
import os
import pickle
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from farroom.planning.catalogue import load_class
from farroom.planning.plan import PlannedPair, dependencies_of
from farroom.planning.sources import SourceReader
from farroom.results import store
from farroom.running.heartbeat import Heartbeat, Phase
from farroom.running.local import preload, write_output_to
from farroom.running.transfer import PIECE_BYTES, Piece, deliver, pieces
from farroom.running.worker import TrialOptions, Worker


@dataclass(frozen=True)
class Update:
    heartbeat: bytes
    log: bytes
    piece: Piece | None
    over: bool
    """The trial has ended, and all its files have been sent."""


def pack(pair: PlannedPair) -> bytes:
    """Pickle a pair. Classes go as `module:Class`, as pickle cannot name those of `with_bonus`."""
    task, resolved = pair.task, pair.resolved
    names: dict[type, tuple[str, bool]] = {}
    for kind, reference in (
        (task.environment, task.reference),
        (resolved.agent, resolved.reference),
    ):
        names |= {kind: (reference, False), kind.Config: (reference, True)}
    if policy := task.teaching.policy:  # Its code is shipped, so the node looks in no other folder.
        teaching = replace(task.teaching, policy=replace(policy, code_folder=None))
        pair = replace(pair, task=replace(task, teaching=teaching))

    class Packer(pickle.Pickler):
        def persistent_id(self, value: Any) -> Any:
            return names.get(value) if isinstance(value, type) else None

    content = io.BytesIO()
    Packer(content).dump(pair)
    return content.getvalue()


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, name: tuple[str, bool]) -> Any:
        kind: Any = load_class(name[0], object)
        return kind.Config if name[1] else kind


class NodeTrial:
    """One trial on a node. It trains in a thread, so that the sweep gets answers meanwhile."""

    def __init__(self) -> None:
        self._home = Path(tempfile.mkdtemp(prefix="farroom-"))
        self._work = self._home / "work"
        self._work.mkdir()
        self._heartbeat = Heartbeat()
        self._log = (self._work / store.LOG).open("a+b")
        self._log_sent = 0
        self._outgoing: Iterator[Piece] = iter(())
        self._sent: dict[Path, tuple[int, int]] = {}

    def receive(self, piece: Piece) -> None:
        deliver(piece, self._work)

    def begin(
        self, packed: bytes, seed: int, options: TrialOptions, code: dict[str, bytes]
    ) -> None:
        write_output_to(self._log.fileno())
        for name, content in code.items():
            deliver(Piece(name, content, last=True), self._home / "code")
        sys.path.insert(0, str(self._home / "code"))
        pair: PlannedPair = _Unpacker(io.BytesIO(packed)).load()
        _require_same_code(pair)
        preload([pair], options)
        if (checkpoint := self._work / store.CHECKPOINT).exists():
            self._sent[checkpoint] = _version(checkpoint)
        worker = Worker(pair, seed, self._work, options, self._heartbeat)
        device = torch.device("cuda", 0) if pair.record.device == "cuda" else torch.device("cpu")
        self._thread = threading.Thread(target=worker.run, args=(device,), daemon=True)
        self._thread.start()

    def update(self, stop: bool, hung: bool, on_machine: int, on_gpu: int) -> Update:
        heartbeat = self._heartbeat
        heartbeat.stop = stop
        heartbeat.trials_on_machine, heartbeat.trials_on_gpu = on_machine, on_gpu
        if hung:
            faulthandler.dump_traceback(self._log.fileno())
        ended = not self._thread.is_alive()
        piece = next(self._outgoing, None)
        if piece is None:
            self._outgoing = self._unsent(done=ended and heartbeat.phase == Phase.DONE)
            piece = next(self._outgoing, None)
        log = os.pread(self._log.fileno(), PIECE_BYTES, self._log_sent)
        self._log_sent += len(log)
        over = ended and piece is None
        if over or hung:
            shutil.rmtree(self._home, ignore_errors=True)
        return Update(bytes(heartbeat), log, piece, over)

    def _unsent(self, *, done: bool) -> Iterator[Piece]:
        results = ("result/*", f"{store.TENSORBOARD}/*")
        for pattern in results if done else (store.CHECKPOINT,):
            for path in sorted(self._work.glob(pattern)):
                if self._sent.get(path) != (version := _version(path)):
                    self._sent[path] = version
                    # An open checkpoint stays whole even when the trial replaces it.
                    yield from pieces(path.open("rb"), str(path.relative_to(self._work)))


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns


def _require_same_code(pair: PlannedPair) -> None:
    pair.task.environment.blueprint(pair.task.config)  # This registers a Gymnasium id.
    here = dependencies_of(pair.task, pair.resolved, SourceReader())
    planned, found = pair.record.sources | pair.record.libraries, here.sources | here.libraries
    if other := sorted(name for name in planned | found if planned.get(name) != found.get(name)):
        raise RuntimeError(
            f"the node has another version of {', '.join(other)}. "
            "Install the same packages on every node."
        )
