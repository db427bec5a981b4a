"""Replacing one file, or a set of files, whole or not at all."""

import os
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from farroom.writing.guard import refuse_foreign

DRAFT_PREFIX = ".farroom-draft-"


@contextmanager
def replacing(path: Path, draft: Path | None = None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on the disk.

    Until then it is at `draft`, which by default has a name that no other file has.
    """
    draft = draft or path.with_name(DRAFT_PREFIX + secrets.token_hex(8))
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_files(folder: Path, files: Mapping[str, bytes], earlier: Collection[Path]) -> None:
    """Put `files` into `folder`, in place of all the `earlier` files that farroom wrote there.

    An error undoes every move. The earlier files all leave before a new one arrives, so not even
    kill -9 mixes the two. The first of `files` arrive first and their earlier versions leave last:
    put an index first, and it always lists the files that are there.
    """
    targets = {folder / name: content for name, content in files.items()}
    subfolders = {path.parent for path in targets} - {folder}
    refuse_foreign(path for path in subfolders if path.is_symlink() or not path.is_dir())
    refuse_foreign(targets, lambda path: path in earlier or path.read_bytes() == targets[path])
    leaving = [path for path in dict.fromkeys([*targets, *earlier]) if path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=DRAFT_PREFIX, dir=folder) as drafts, ExitStack() as undo:
        moves = [(path, Path(drafts, f"old-{n}")) for n, path in enumerate(reversed(leaving))]
        for number, (path, content) in enumerate(targets.items()):
            moves.append((draft := Path(drafts, f"new-{number}"), path))
            with replacing(draft) as file:
                file.write(content)
        for subfolder in subfolders:
            if not subfolder.exists():
                subfolder.mkdir()
                undo.callback(subfolder.rmdir)
        for source, target in moves:
            undo.callback(_move_back, source, target)  # First, as Ctrl-C can come between the two.
            source.rename(target)
        undo.pop_all()
    for emptied in {path.parent for path in leaving} - subfolders - {folder}:
        with suppress(OSError):  # It still holds files of the user's.
            emptied.rmdir()


def _move_back(source: Path, target: Path) -> None:
    if not source.exists():
        target.rename(source)
