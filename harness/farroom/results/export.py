"""A run in a few small files, to commit as reference results or as a baseline.

It keeps every record with its protocol, curve and provenance, the final evaluations' episodes and
the visit counts. It leaves out policies, logs, earlier episodes and the agents' diagnostics.
"""

import lzma
from collections import Counter
from functools import partial
from pathlib import Path

import pandas as pd

from farroom.errors import InputError
from farroom.planning.suite_file import Selection, read_suite
from farroom.reporting.outputs import REPORT_INDEX, replace_report
from farroom.reporting.tables import Tables
from farroom.results import sources, store
from farroom.results.joining import joined, shared
from farroom.results.load import Results
from farroom.results.records import TrialRecord
from farroom.results.sources import ExportedRun, ExportIndex, Source, read_source
from farroom.results.staleness import with_outdated_marked
from farroom.writing.atomic import DRAFT_PREFIX
from farroom.writing.guard import checksum, is_plain_file, unchanged_files


def export(
    run: Path,
    out: Path,
    *,
    unfinished: bool = False,
    force: bool = False,
    add: bool = False,
    as_suite: str | None = None,
) -> Source:
    """Write `run` to `out`, replacing an earlier export there, and return what was written.

    `force` allows it to replace an export of another suite or of more trials, or with outdated
    trials. It never allows overwriting a file that farroom did not write. With `add`, the run's
    finished trials join those of the export. With `as_suite`, only those that this suite plans too
    are written, under its names.
    """
    source = own = read_source(run)
    destination = Destination(out)
    if as_suite is not None:
        source = _shared_with(as_suite, source)
    if add:
        source = joined(source, ExportedRun(out) if destination.earlier else None)
    open_trials = [r for r in source.records if r.status in ("failed", "interrupted")]
    if open_trials and not unfinished:
        first = open_trials[0]
        raise InputError(
            f"{run}: {len(open_trials)} trials are not done, such as {first.task}/{first.agent} "
            f"seed {first.seed} ({first.status}). Finish the run, or pass --unfinished."
        )
    if not source.records:
        raise InputError(f"{run}: holds no trials")
    if destination.earlier and not force and (loss := _loss(ExportedRun(out), source, own)):
        raise InputError(f"{loss} To replace the export in {out} all the same, pass --force.")
    destination.write(source)
    return read_source(out)


def _shared_with(name: str, source: Source) -> Source:
    from farroom.planning.plan import make_plan  # It loads torch.

    plan = make_plan(read_suite(name), Selection(), "cpu", 1)
    planned = [store.seed_record(pair.record, seed) for pair in plan.pairs for seed in pair.seeds]
    return shared(source, planned, plan.claims, plan.suite.settings.description)


class Destination:
    """A folder that is new, or holds an earlier export."""

    def __init__(self, out: Path) -> None:
        self._out, self.earlier = out, _earlier_data(out)

    def require_suite(self, suite: str) -> None:
        if self.earlier and (held := ExportedRun(self._out).index.suite) != suite:
            raise InputError(f"{self._out} holds {held!r}, not {suite!r}. Give another --out.")

    def write(self, source: Source) -> Tables:
        tables = Tables.of(Results([source]))
        draw = partial(tables.write, latex_too=False)
        replace_report(self._out, draw, _data_files(source), self.earlier)
        return tables


def _earlier_data(out: Path) -> set[Path]:
    """The index and the undamaged data files of an earlier export in `out`."""
    if (out / store.MANIFEST).exists():
        raise InputError(f"{out} is a run folder. Export to a folder of its own.")
    if is_plain_file(index := out / store.EXPORT_INDEX):
        return {index, *unchanged_files(out, store.read_record(index, ExportIndex).files)}
    names = [path.name for path in out.iterdir()] if out.exists() else []
    if any(not name.startswith(DRAFT_PREFIX) and name != REPORT_INDEX for name in names):
        raise InputError(f"{out} holds other files. Give a new folder or an earlier export.")
    return set()


def _loss(baseline: ExportedRun, new: Source, run: Source) -> str | None:
    """Why `new` would be a worse baseline than the one that it replaces, if it would."""
    if (suite := new.records[0].suite) != baseline.index.suite:
        return f"{new.path} holds the suite {suite!r}, and the export {baseline.index.suite!r}."
    before, after = (
        Counter(f"{r.task}/{r.agent}" for r in each.records if r.status == "done")
        for each in (baseline, new)
    )
    if fewer := [pair for pair in before if after[pair] < before[pair]]:
        return (
            f"{new.path} has fewer finished seeds than the export in {len(fewer)} of its "
            f"{len(before)} task-agent pairs, such as {fewer[0]} "
            f"({after[fewer[0]]} against {before[fewer[0]]})."
        )
    if outdated := [record for record in with_outdated_marked(run) if record.outdated]:
        first = outdated[0]
        return (
            f"{new.path}: {len(outdated)} trials are outdated, such as {first.task}/{first.agent} "
            f"({first.outdated}). Run the suite again."
        )
    return None


def _data_files(source: Source) -> dict[str, bytes]:
    """An export's index, and then the files that it lists."""
    lines = "".join(_without_diagnostics(r).model_dump_json() + "\n" for r in source.records)
    files = {
        sources.EXPORT_RECORDS: lzma.compress(lines.encode()),
        sources.EXPORT_EPISODES: _parquet(_final_episodes(source.episodes())),
        sources.EXPORT_VISITS: _parquet(source.visits()),
    }
    atlases = {}
    for task in dict.fromkeys(record.task for record in source.records):
        if picture := source.atlas(task):
            atlases[task] = f"atlas-{checksum(picture)[:12]}.png"
            files[atlases[task]] = picture
    index = ExportIndex(
        suite=source.records[0].suite,
        description=source.description,
        claims=source.claims,
        atlases=atlases,
        files={name: checksum(content) for name, content in files.items()},
    )
    return {store.EXPORT_INDEX: (index.model_dump_json(indent=2) + "\n").encode(), **files}


def _without_diagnostics(record: TrialRecord) -> TrialRecord:
    curve = [point.model_copy(update={"diagnostics": {}}) for point in record.curve]
    return record.model_copy(update={"curve": curve})


def _final_episodes(episodes: pd.DataFrame) -> pd.DataFrame:
    evaluated = episodes[episodes["phase"] == "evaluation"]
    return evaluated[evaluated["step"] == evaluated.groupby("trial")["step"].transform("max")]


def _parquet(frame: pd.DataFrame) -> bytes:
    return frame.to_parquet(index=False, compression="zstd", compression_level=15)
