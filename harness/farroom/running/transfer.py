"""File transfer to and from a Ray node, in pieces: a checkpoint can take gigabytes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

PIECE_BYTES = 32_000_000


@dataclass(frozen=True)
class Piece:
    name: str
    """The file's path inside the trial's unfinished folder."""
    content: bytes
    last: bool


def pieces(file: BinaryIO, name: str) -> Iterator[Piece]:
    with file:
        while len(content := file.read(PIECE_BYTES)) == PIECE_BYTES:
            yield Piece(name, content, last=False)
        yield Piece(name, content, last=True)


def deliver(piece: Piece, work: Path) -> None:
    """A file takes its name only with its last piece."""
    path = work / piece.name
    path.parent.mkdir(parents=True, exist_ok=True)
    arriving = path.with_name(f"{path.name}.arriving")
    with arriving.open("ab") as file:
        file.write(piece.content)
        file.flush()
        os.fsync(file.fileno())
    if piece.last:
        arriving.replace(path)
