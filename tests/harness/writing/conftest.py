import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def old(tmp_path):
    """What farroom 0.3.0 wrote: run/, export/, reports in pdf/ and png/, verdicts and a video."""
    with tarfile.open(Path(__file__).with_name("stored") / "0.3.0.tar.xz") as archive:
        # Python has filters only from 3.11.4.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path / "old")
    return tmp_path / "old"
