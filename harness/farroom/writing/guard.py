"""Refusing to overwrite any file that farroom did not write."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from farroom.errors import InputError, listed


def refuse_foreign(paths: Iterable[Path], own: Callable[[Path], bool] = lambda path: False) -> None:
    """Raise if something is at one of `paths`, unless it is a plain file that `own` accepts."""
    present = [path for path in dict.fromkeys(paths) if os.path.lexists(path)]
    if foreign := [str(path) for path in present if not (is_plain_file(path) and own(path))]:
        raise InputError(
            f"will not overwrite {listed(foreign, 10)}: not this command's "
            "earlier output, or changed since. Move what is there, or write somewhere else."
        )


def is_plain_file(path: Path) -> bool:
    """farroom writes no symbolic links, so a link is the user's whatever it points to."""
    return path.is_file() and not path.is_symlink()


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def unchanged_files(folder: Path, checksums: Mapping[str, str]) -> set[Path]:
    """The files inside `folder` that still have the checksums listed under their names."""
    inside = folder.resolve()
    return {
        folder / name
        for name, written in checksums.items()
        if (folder / name).resolve() == inside / name  # Neither through a link nor through "..".
        and (inside / name).is_relative_to(inside)
        and (folder / name).is_file()
        and checksum((folder / name).read_bytes()) == written
    }


@contextmanager
def writing() -> Iterator[None]:
    """Turn an error of the file system into a message for the user."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {error.filename or 'a file'}: {error.strerror}") from None
