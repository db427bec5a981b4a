"""`farroom new`: a suite, an agent and a test to start from."""

from importlib.resources import files
from pathlib import Path

from farroom.errors import InputError

FILES = ("suite.toml", "my_agent.py", "test_my_agent.py")


def write_starter(folder: Path) -> list[Path]:
    """Write all the files, or none if one of them is there already."""
    paths = [folder / name for name in FILES]
    if taken := [str(path) for path in paths if path.exists()]:
        raise InputError(f"{', '.join(taken)}: there already, so nothing was written.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            path.write_bytes((files(__name__) / f"{path.name}.template").read_bytes())
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror}).") from None
    return paths
