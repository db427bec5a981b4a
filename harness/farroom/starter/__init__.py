"""`farroom new`: a suite, an agent and a test to start from."""

from importlib.resources import files
from pathlib import Path

from farroom.writing.atomic import replace_files
from farroom.writing.guard import writing

FILES = ("suite.toml", "my_agent.py", "test_my_agent.py")


def write_starter(folder: Path) -> list[Path]:
    """Write all the files, or none if one of them is there already with other content."""
    templates = {name: (files(__name__) / f"{name}.template").read_bytes() for name in FILES}
    with writing():
        replace_files(folder, templates, earlier=())
    return [folder / name for name in FILES]
