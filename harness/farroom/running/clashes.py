"""Refusing a run folder in which a sweep would overwrite a file that farroom did not write."""

from collections.abc import Iterable
from pathlib import Path

from farroom.results import store
from farroom.results.records import Manifest
from farroom.running.files import WORK_FILES, holds
from farroom.running.folder import LOCK, Job
from farroom.writing.guard import refuse_foreign


def check_run_folder(run: Path) -> None:
    """Call before taking the lock, which empties its file."""
    refuse_foreign([run / LOCK], lambda lock: not lock.stat().st_size)
    # Beside trials, a manifest that cannot be read is a damaged one, which the sweep sets aside.
    has_trials = any(run.glob("trials/*/*/*/seed-*"))
    refuse_foreign([run / store.MANIFEST], lambda path: has_trials or holds(path, Manifest))


def check_unfinished_folders(jobs: Iterable[Job]) -> None:
    """A trial would write through a symbolic link, or replace it."""
    refuse_foreign((job.work / name for job in jobs for name in WORK_FILES), lambda plain: True)
