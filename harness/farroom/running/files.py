"""Writing a sweep's files atomically, so that a kill or a full disk corrupts none."""

import errno
import json
import os
from contextlib import suppress
from pathlib import Path

from farroom.results import store
from farroom.results.records import Record, TrialRecord
from farroom.writing.atomic import DRAFT_PREFIX, replacing

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

EVENT_FILES = "events.out.tfevents.*"
"""The names of TensorBoard's event files."""
WORK_FILES = (store.LOG, store.CHECKPOINT, store.RECORD)
"""What an unfinished folder keeps from one attempt at its trial to the next."""


def write_record(path: Path, record: Record) -> None:
    with replacing(path) as file:
        file.write(record.model_dump_json().encode())


def holds(path: Path, kind: type[Record]) -> bool:
    try:
        store.read_record(path, kind)
    except store.DamagedError:
        return False
    return True


def out_of_room(error: BaseException | None) -> OSError | None:
    """The disk-full error among an exception's causes. Torch wraps it in a RuntimeError."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            return error
        error = error.__cause__ or error.__context__
    return None


def draft_folder(work: Path) -> Path:
    """Where a trial's results are gathered, inside its unfinished folder."""
    return work / "result"


def prepare(work: Path) -> None:
    """Make a trial's unfinished folder, with only the log and checkpoint of its last attempt.

    The rest of that attempt is deleted by name, so that any file of the user's stays.
    """
    work.mkdir(parents=True, exist_ok=True)
    if holds(work / store.RECORD, TrialRecord):
        (work / store.RECORD).unlink()
    elif (work / store.RECORD).exists():
        set_aside(work / store.RECORD)
    draft = draft_folder(work)
    results = (*store.RESULT_FILES, store.CHECKSUMS, store.LOG)
    patterns = [f"{draft.name}/{name}" for name in results]
    patterns += [f"{start}{store.TENSORBOARD}/{EVENT_FILES}" for start in ("", f"{draft.name}/")]
    patterns += [f"{pattern}.arriving" for pattern in (*patterns, store.CHECKPOINT)]
    patterns += [f"{start}{DRAFT_PREFIX}*" for start in ("", f"{draft.name}/")]
    for path in [path for pattern in patterns for path in work.glob(pattern)]:
        path.unlink(missing_ok=True)
    for folder in (draft / store.TENSORBOARD, draft, work / store.TENSORBOARD):
        with suppress(OSError):
            folder.rmdir()


def seal(draft: Path) -> None:
    """Write the checksums that `store.damage` verifies."""
    written = [name for name in store.RESULT_FILES if (draft / name).exists()]
    with replacing(draft / store.CHECKSUMS) as file:
        file.write(json.dumps({name: store.crc32(draft / name) for name in written}).encode())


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
    for name in (*WORK_FILES, f"{store.CHECKPOINT}.draft"):
        (work / name).unlink(missing_ok=True)
    with suppress(OSError):  # It holds a file of the user's, or a damaged checkpoint.
        work.rmdir()


def set_aside(path: Path) -> Path:
    """Keep a damaged file or folder under another name."""
    number = 1
    while os.path.lexists(aside := path.with_name(f"{path.name}.damaged-{number}")):
        number += 1
    return path.rename(aside)
