"""The two versions of the code that the speed gate compares."""

import io
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

from farroom.errors import InputError


@dataclass(frozen=True)
class Checkout:
    root: Path
    folder: Path
    """Where commands run, at or below `root`."""

    def counterpart(self, path: Path, other: "Checkout") -> Path:
        """The same place in the other checkout. What lies outside this one is shared."""
        return other.root / path.relative_to(self.root) if path.is_relative_to(self.root) else path


def checkouts(against: str, scratch: Path) -> tuple[Checkout, Checkout]:
    """(new, baseline). `against` is another copy of the present folder, or a git revision."""
    here = Path.cwd().resolve()
    if Path(against).is_dir():
        there = Path(against).resolve()
        return Checkout(here, here), Checkout(there, there)
    try:
        root = Path(_git(here, "rev-parse", "--show-toplevel").decode().strip()).resolve()
        archive = _git(root, "archive", "--format=tar", "--end-of-options", against)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", b"").decode().strip() or error
        raise InputError(
            f"--against: {against!r} is neither a folder nor a git revision ({cause})"
        ) from None
    copy = scratch / "checkout"
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        # Python has filters only from 3.11.4.
        files.extraction_filter = getattr(tarfile, "tar_filter", None)
        files.extractall(copy)
    folder = copy / here.relative_to(root)
    folder.mkdir(parents=True, exist_ok=True)
    return Checkout(root, here), Checkout(copy, folder)


def _git(folder: Path, *words: str) -> bytes:
    return subprocess.run(["git", *words], cwd=folder, capture_output=True, check=True).stdout
