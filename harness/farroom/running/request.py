"""What the user asked for, from the command line or from Python. Nothing here loads torch."""

import re
from dataclasses import dataclass
from pathlib import Path

from farroom.errors import InputError, require_known
from farroom.planning.suite_file import Selection, Suite
from farroom.results.store import path_name

DEVICES = ("auto", "cpu", "cuda")

DONE, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


@dataclass(frozen=True)
class Request(Selection):
    suite: Suite
    out: Path | None = None
    device: str = "auto"
    workers: int | None = None
    ray: str | None = None
    dry_run: bool = False
    report: bool = True
    debug: bool = False
    quiet: bool = False
    """Print nothing before the trials start."""

    def __post_init__(self) -> None:
        require_known("--device: unknown device", [str(self.device)], DEVICES)
        for name, least in (("seeds", 1), ("first_seed", 0), ("steps", 1), ("workers", 1)):
            value = getattr(self, name)
            if value is not None and not (type(value) is int and least <= value < 2**62):
                raise InputError(
                    f"--{name.replace('_', '-')}: found {value!r}, but it should be a whole "
                    f"number from {least} to 2^62."
                )
        if self.debug and (self.ray is not None or self.dry_run):
            raise InputError("--debug runs a trial in this process. Leave out --ray and --dry-run.")
        for name in ("tasks", "agents"):
            if getattr(self, name) is not None and not getattr(self, name):
                raise InputError(f"--{name}: names none. Leave it out to run them all.")

    @property
    def folder(self) -> Path:
        name = self.suite.settings.name
        harmless = re.fullmatch(r"\w[\w .+-]{0,99}", name, re.ASCII)
        return self.out or Path("runs", name if harmless else path_name(name))
