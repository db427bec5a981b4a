"""Where results come from: a run folder, an exported run or a CSV of scores."""

import io
import lzma
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from farroom.errors import InputError
from farroom.results import store
from farroom.results.records import FORMAT_VERSION, Claim, Record, TrialRecord, Visits
from farroom.results.score_files import read_scores
from farroom.results.store import EXPORT_INDEX
from farroom.writing.guard import checksum

EXPORT_RECORDS = "records.jsonl.xz"
EXPORT_EPISODES = "episodes.parquet"
EXPORT_VISITS = "visits.parquet"

BOX = ["left", "top", "width", "height"]


class ExportIndex(Record):
    format: int = FORMAT_VERSION
    suite: str
    description: str
    claims: list[Claim]
    atlases: dict[str, str]
    """The picture's file for each task that has one."""
    files: dict[str, str]
    """The SHA-256 of each file that holds data."""


@dataclass
class Source:
    """Trial records. In the tables below, `trial` is a position in `records`."""

    path: Path
    records: list[TrialRecord]
    claims: list[Claim] = field(default_factory=list)
    description: str = ""

    def episodes(self) -> pd.DataFrame:
        """trial, phase, step, score, length and, where it is defined, success."""
        return pd.DataFrame(columns=["trial", "phase", "step", "score", "length"])

    def diagnostics(self) -> pd.DataFrame:
        """trial, step, iteration, and each diagnostic."""
        return pd.DataFrame(columns=["trial", "step", "iteration"])

    def visits(self) -> pd.DataFrame:
        """trial, cell, count, any recovered reward, first_step, and the cell's box in the atlas."""
        return pd.DataFrame(columns=["trial", "cell", "count", "reward", "first_step", *BOX])

    def atlas(self, task: str) -> bytes | None:
        """The task's picture, as a PNG."""
        return None


@dataclass
class RunFolder(Source):
    folders: list[Path] = field(default_factory=list)

    def _files(self, name: str) -> list[tuple[int, Path]]:
        done = [trial for trial, record in enumerate(self.records) if record.status == "done"]
        return [(trial, file) for trial in done if (file := self.folders[trial] / name).exists()]

    def episodes(self) -> pd.DataFrame:
        return self._joined(store.EPISODES, super().episodes())

    def diagnostics(self) -> pd.DataFrame:
        return self._joined(store.DIAGNOSTICS, super().diagnostics())

    def _joined(self, name: str, otherwise: pd.DataFrame) -> pd.DataFrame:
        frames = []
        for trial, file in self._files(name):
            try:
                frame = pd.read_parquet(file).rename(columns=_unlike_labels)
                frames.append(frame.assign(trial=trial))
            except (OSError, ValueError) as error:
                raise store.DamagedError(f"{file}: damaged ({error})") from None
        return pd.concat(frames, ignore_index=True) if frames else otherwise

    def visits(self) -> pd.DataFrame:
        rows = []
        for trial, file in self._files(store.VISITS):
            visits = store.read_record(file, Visits)
            unknown = [math.nan] * len(visits.cells)
            fields = visits.cells, visits.counts, visits.rewards or unknown
            entries = zip(*fields, visits.first_steps or unknown, visits.boxes, strict=True)
            rows += [(trial, *entry, *box) for *entry, box in entries]
        return pd.DataFrame(rows, columns=super().visits().columns)

    @cached_property
    def _atlases(self) -> dict[str, Path]:
        return {self.records[trial].task: file for trial, file in self._files(store.ATLAS)}

    def atlas(self, task: str) -> bytes | None:
        return self._atlases[task].read_bytes() if task in self._atlases else None


def _unlike_labels(column: str) -> str:
    return "agent_" * (column in ("trial", "task", "agent", "seed")) + column


class ExportedRun(Source):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.index = store.read_record(path / EXPORT_INDEX, ExportIndex)
        for name in self.index.files:
            self._read(name)
        lines = lzma.decompress(self._read(EXPORT_RECORDS)).splitlines()
        records = [TrialRecord.model_validate_json(line) for line in lines]
        super().__init__(path, records, self.index.claims, self.index.description)

    def _read(self, name: str) -> bytes:
        file = self.path / name
        content = file.read_bytes() if file.is_file() else b""
        if checksum(content) != self.index.files.get(name):
            raise store.DamagedError(
                f"{file}: missing, or not the file that {EXPORT_INDEX} lists. "
                "Restore it, or remove it and write the folder again with `farroom export --force`."
            )
        return content

    def episodes(self) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(self._read(EXPORT_EPISODES)))

    def visits(self) -> pd.DataFrame:
        visits = pd.read_parquet(io.BytesIO(self._read(EXPORT_VISITS)))
        return visits.reindex(columns=super().visits().columns)

    def atlas(self, task: str) -> bytes | None:
        return self._read(self.index.atlases[task]) if task in self.index.atlases else None


def read_source(path: Path | str, *, earlier_seeds: bool = False) -> Source:
    """With `earlier_seeds`, a run folder gives the seeds of its earlier sweeps too."""
    path = Path(path)
    if (path / store.MANIFEST).is_file():
        run = store.read_run(path, earlier_seeds=earlier_seeds)
        records, folders = [t.record for t in run.trials], [t.folder for t in run.trials]
        return RunFolder(path, records, run.claims, run.description, folders)
    if (path / EXPORT_INDEX).is_file():
        return ExportedRun(path)
    if path.exists() and not path.is_dir():
        return Source(path, read_scores(path))
    found = (
        f"has neither {store.MANIFEST} nor {EXPORT_INDEX}" if path.is_dir() else "does not exist"
    )
    raise InputError(f"{path} {found}. Expected a run folder, an exported run or a CSV of scores.")


def read_sources(paths: Iterable[Path | str], *, earlier_seeds: bool = False) -> list[Source]:
    """Each once, however often and in whatever way its path is written."""
    distinct = {Path(path).resolve(): path for path in paths}
    return [read_source(path, earlier_seeds=earlier_seeds) for path in distinct.values()]
