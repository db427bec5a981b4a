"""Writing files so that a kill or a full disk at any moment leaves the old one or the new one."""

import errno
import json
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from farroom.results import store
from farroom.results.records import Record

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on the disk."""
    draft = path.with_name(f"{path.name}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_record(path: Path, record: Record) -> None:
    with replacing(path) as file:
        file.write(record.model_dump_json().encode())


def out_of_room(error: BaseException | None) -> OSError | None:
    """The full disk behind an error, which torch hides behind one of its own."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            return error
        error = error.__cause__ or error.__context__
    return None


def draft_folder(work: Path) -> Path:
    """Where a trial's results are gathered, inside its unfinished folder."""
    return work / "result"


def seal(draft: Path) -> None:
    """Note the checksums that `damage` tests. A policy is large, and may be deleted at will."""
    names = sorted({path.name for path in draft.iterdir()} - {store.POLICY, store.LOG})
    sums = {name: zlib.crc32((draft / name).read_bytes()) for name in names}
    with replacing(draft / store.CHECKSUMS) as file:
        file.write(json.dumps(sums).encode())


def publish(folder: Path) -> None:
    """Turn a sealed draft into the finished trial, in one rename."""
    work = store.unfinished_folder(folder)
    for name in (store.LOG, store.TENSORBOARD):
        if (work / name).exists():
            (work / name).rename(draft_folder(work) / name)
    draft_folder(work).rename(folder)
    # The rename must outlast a power cut before the checkpoint goes.
    parent = os.open(folder.parent, os.O_RDONLY)
    try:
        os.fsync(parent)
    finally:
        os.close(parent)
    shutil.rmtree(work, ignore_errors=True)


def damage(folder: Path) -> Path | None:
    """The first file of a finished trial that is no longer what was written."""
    path = folder / store.CHECKSUMS
    try:
        sums: dict[str, int] = json.loads(path.read_bytes())
        for name, written in sums.items():
            path = folder / name
            if zlib.crc32(path.read_bytes()) != written:
                return path
    except (FileNotFoundError, ValueError, AttributeError):
        return path
    return None


def set_aside(path: Path) -> Path:
    """Keep a damaged file or folder under another name."""
    number = 1
    while (aside := path.with_name(f"{path.name}.damaged-{number}")).exists():
        number += 1
    return path.rename(aside)
