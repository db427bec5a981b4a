"""A run in a few small files, to commit as reference results or as a baseline.

It keeps every record with its protocol, curve and provenance, the final evaluations' episodes and
the visit counts. It leaves out policies, logs, earlier episodes and the agents' diagnostics.
"""

import hashlib
import lzma
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from farroom.errors import InputError
from farroom.results import sources
from farroom.results.records import TrialRecord
from farroom.results.sources import ExportIndex, Source, read_source
from farroom.results.store import MANIFEST


def export(run: Path, out: Path, *, unfinished: bool = False) -> Source:
    """Write `run` to `out`, replacing an earlier export there, and return what was written."""
    source = read_source(run)
    _check_target(out)
    open_trials = [r for r in source.records if r.status in ("failed", "interrupted")]
    if open_trials and not unfinished:
        first = open_trials[0]
        raise InputError(
            f"{run}: {len(open_trials)} trials are not done, such as {first.task}/{first.agent} "
            f"seed {first.seed} ({first.status}). Finish the run, or pass --unfinished."
        )
    if not source.records:
        raise InputError(f"{run}: holds no trials")

    lines = "".join(_without_diagnostics(r).model_dump_json() + "\n" for r in source.records)
    files = {
        sources.EXPORT_RECORDS: lzma.compress(lines.encode()),
        sources.EXPORT_EPISODES: _parquet(_final_episodes(source.episodes())),
        sources.EXPORT_VISITS: _parquet(source.visits()),
    }
    atlases = {}
    for task in dict.fromkeys(record.task for record in source.records):
        if picture := source.atlas(task):
            atlases[task] = f"atlas-{hashlib.sha256(picture).hexdigest()[:12]}.png"
            files[atlases[task]] = picture
    index = ExportIndex(
        suite=source.records[0].suite,
        description=source.description,
        claims=source.claims,
        atlases=atlases,
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    )
    files[sources.EXPORT_INDEX] = (index.model_dump_json(indent=2) + "\n").encode()
    _replace(out, files)
    return read_source(out)


def _check_target(out: Path) -> None:
    if (out / MANIFEST).exists():
        raise InputError(f"{out} is a run folder. Export to a folder of its own.")
    empty = not out.exists() or (out.is_dir() and not any(out.iterdir()))
    if not empty and not (out / sources.EXPORT_INDEX).is_file():
        raise InputError(f"{out} holds other files. Give a new folder or an earlier export.")


def _without_diagnostics(record: TrialRecord) -> TrialRecord:
    curve = [point.model_copy(update={"diagnostics": {}}) for point in record.curve]
    return record.model_copy(update={"curve": curve})


def _final_episodes(episodes: pd.DataFrame) -> pd.DataFrame:
    evaluated = episodes[episodes["phase"] == "evaluation"]
    return evaluated[evaluated["step"] == evaluated.groupby("trial")["step"].transform("max")]


def _parquet(frame: pd.DataFrame) -> bytes:
    return frame.to_parquet(index=False, compression="zstd", compression_level=15)


def _replace(out: Path, files: dict[str, bytes]) -> None:
    """Nothing is replaced until everything is on disk, so a full disk keeps the old export."""
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out) as staging:
        for name, content in files.items():
            Path(staging, name).write_bytes(content)
        for name in files:
            Path(staging, name).replace(out / name)
    for picture in out.glob("atlas-????????????.png"):
        if picture.name not in files:
            picture.unlink()
