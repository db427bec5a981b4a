"""Comparing a run folder with a plan: which trials are reused, which must run, and why."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from os.path import relpath
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from farroom.errors import InputError, differences, listed
from farroom.planning.modules import module_file
from farroom.planning.plan import Plan, PlannedPair
from farroom.planning.releases import is_built_in
from farroom.planning.suite_file import pair_digest, written
from farroom.reporting.outputs import refuse_to_overwrite
from farroom.results import store
from farroom.results.names import spans
from farroom.results.records import Location, Manifest, Pair, TrialRecord
from farroom.results.staleness import CurrentCode
from farroom.running import files
from farroom.writing.guard import refuse_foreign

LOCK = "sweep.lock"


@dataclass(frozen=True)
class Job:
    """A trial that has yet to finish."""

    pair: PlannedPair
    seed: int
    folder: Path

    @property
    def name(self) -> str:
        return f"{self.pair.record.task}/{self.pair.record.agent} seed {self.seed}"

    @property
    def device(self) -> str:
        return self.pair.record.device

    @property
    def work(self) -> Path:
        return store.unfinished_folder(self.folder)


@dataclass
class Survey:
    manifest: Manifest
    """The manifest to write to the run folder."""
    jobs: list[Job] = field(default_factory=list)
    reused: list[Job] = field(default_factory=list)
    damaged: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check_run_folder(run: Path) -> None:
    """Refuse to overwrite a user's file. Call it before `locked`, which empties one."""
    refuse_foreign([run / LOCK], lambda lock: not lock.stat().st_size)
    # Beside trials, a manifest that cannot be read is a damaged one, which the sweep sets aside.
    has_trials = store.has_trials(run)
    refuse_foreign([run / store.MANIFEST], lambda path: has_trials or files.holds(path, Manifest))


def check_unfinished_folders(jobs: Iterable[Job]) -> None:
    """Refuse symbolic links where trials write, since a trial would follow or replace them."""
    paths = (job.work / name for job in jobs for name in files.WORK_FILES)
    refuse_foreign(paths, lambda plain: True)


@contextmanager
def locked(run: Path) -> Iterator[None]:
    """Hold a run folder for one sweep. The system frees the lock when its holder dies."""
    lock = FileLock(run / LOCK, timeout=0.5)  # The trials of a killed sweep take a moment to die.
    try:
        run.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{run}: another sweep is running in this folder. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise InputError(f"{run}: cannot be used as a run folder ({error.strerror}).") from None
    try:
        yield
    finally:
        lock.release()


def survey(plan: Plan, run: Path) -> Survey:
    """Compare the plan with the folder, changing nothing."""
    settings = plan.suite.settings
    found = Survey(
        Manifest(
            suite=settings.name,
            description=settings.description,
            claims=plan.claims,
            code_folder=_code_folder(plan, run),
        )
    )
    earlier = _earlier_pairs(plan, run, found)
    left_out: dict[str, None] = {}
    for pair in plan.pairs:
        record, label = pair.record, f"{pair.record.task}/{pair.record.agent}"
        before = earlier.pop((record.task, record.agent), None)
        change = (
            before and before.record.run_key != record.run_key and _why_rerun(before.record, record)
        )
        if not pair.selected:
            if before:
                kept = _kept(before, record, change or None)
                if not change:  # It may have moved, or its table may have been reworded.
                    kept = kept.model_copy(update=_locations(plan, pair, run))
                found.manifest.pairs.append(kept)
            if change:
                found.notes.append(f"{label} was not chosen, and keeps earlier results: {change}")
            continue
        jobs = len(found.jobs)
        if record.status != "not_applicable":
            for seed in pair.seeds:
                _reuse_or_queue(Job(pair, seed, store.trial_folder(run, record, seed)), found)
        if change and len(found.jobs) > jobs:
            found.notes.append(f"{label} runs again, and its old results are kept: {change}")
        others = [seed for seed in _started_seeds(run, record) if seed not in pair.seeds]
        for seed in others:
            _set_aside_if_damaged(store.trial_folder(run, record, seed), found)
        if others:
            left_out[spans(others)] = None
        seeds = {"seeds": list(pair.seeds), "earlier_seeds": others}
        found.manifest.pairs.append(Pair(record=record, **seeds, **_locations(plan, pair, run)))
    if left_out:
        found.notes.append(
            f"Seeds {'; '.join(left_out)} of earlier runs stay in the folder, outside this run's "
            "figures. `farroom report --seeds all` includes them"
        )
    _keep_guests(plan, run, earlier.values(), found)
    return found


def _kept(pair: Pair, planned: TrialRecord, outdated: str | None) -> Pair:
    """An earlier pair that this sweep leaves out, with its task's present score range."""
    since: dict[str, Any] = {"outdated": outdated}
    if pair.record.protocol_id == planned.protocol_id:
        since |= {"score_range": planned.score_range, "score_bounds": planned.score_bounds}
    return pair.model_copy(update={"record": pair.record.model_copy(update=since)})


def _locations(plan: Plan, pair: PlannedPair, run: Path) -> dict[str, Any]:
    """The fields of `Pair` with which `check` later finds the user's files."""
    suite, table = plan.suite, pair.resolved.table_name

    def location(path: Path, *, beside: bool) -> Location:
        path = path.resolve()
        return Location(
            relative=relpath(path, run.resolve()), absolute=str(path), beside_suite=beside
        )

    files = {
        module: location(path, beside=_is_beside(module, path, suite.code_folder))
        for module in pair.record.sources
        if not is_built_in(module) and (path := module_file(module))
    }
    return {
        "files": files,
        "suite_file": suite.file and location(suite.file, beside=True),
        "agent_table": table,
        "suite_digest": pair_digest(suite.as_written, pair.record.task, table),
    }


def _keep_guests(plan: Plan, run: Path, unplanned: Iterable[Pair], found: Survey) -> None:
    """Keep in the report the agents that earlier sweeps added as `module:Class`."""
    tasks = {pair.record.task: pair.record for pair in plan.pairs}
    current = CurrentCode(run)
    for pair in unplanned:
        record, now = pair.record, tasks.get(pair.record.task)
        if now is None or record.recipe is None or record.recipe.agent != record.agent:
            found.notes.append(
                f"{record.task}/{record.agent} is no longer in the suite; "
                "its results stay on disk, outside the report"
            )
            continue
        folder = store.read_manifest(run).code_folder
        same_task = record.protocol_id == now.protocol_id
        outdated = current.change_in(pair, folder) if same_task else "its task changed"
        found.manifest.pairs.append(_kept(pair, now, outdated))
        if found.manifest.code_folder is None:
            found.manifest = found.manifest.model_copy(update={"code_folder": folder})


def adopt(found: Survey, run: Path) -> None:
    """Set damaged files aside, and write the new manifest."""
    for path in found.damaged:
        files.set_aside(path)
    files.write_record(run / store.MANIFEST, found.manifest)


def _why_rerun(old: TrialRecord, new: TrialRecord) -> str:
    """The changes of settings and code that make two run keys differ."""
    changes = differences(_settings(old), _settings(new), "{} went from {} to {}")
    modules = [name for name in new.sources if old.sources.get(name) != new.sources[name]]
    modules += [name for name in old.sources if name not in new.sources]
    if modules:
        changes.append(f"the source of {listed(modules, 4)} changed")
    return "; ".join(changes) or "the run key changed"


def _settings(record: TrialRecord) -> dict[str, Any]:
    recipe = {"use": record.recipe.agent, **record.recipe.execution} if record.recipe else {}
    versions = {f"{name}'s version": version for name, version in record.libraries.items()}
    task = {f"the task's {name}": value for name, value in record.protocol.items()}
    every = task | record.agent_settings | recipe | versions | {"device": record.device}
    return {name: written(value) for name, value in every.items() if value is not None}


def _earlier_pairs(plan: Plan, run: Path, found: Survey) -> dict[tuple[str, str], Pair]:
    if not (run / store.MANIFEST).exists():
        if not store.has_trials(run):
            refuse_to_overwrite(run)
        return {}
    try:
        manifest = store.read_manifest(run)
    except store.DamagedError as error:
        found.notes.append(f"{error}. It is set aside and rebuilt; finished trials are reused")
        found.damaged.append(run / store.MANIFEST)
        return {
            (pair.record.task, pair.record.agent): Pair(record=pair.record, seeds=seeds)
            for pair in plan.pairs
            if (seeds := _started_seeds(run, pair.record))
        }
    if manifest.suite != plan.suite.settings.name:
        raise InputError(
            f"{run}: holds the suite {manifest.suite!r}, not {plan.suite.settings.name!r}. "
            "Choose another --out."
        )
    return {(pair.record.task, pair.record.agent): pair for pair in manifest.pairs}


def _reuse_or_queue(job: Job, found: Survey) -> None:
    whole = job.folder.exists() and not _set_aside_if_damaged(job.folder, found)
    (found.reused if whole else found.jobs).append(job)


def _set_aside_if_damaged(folder: Path, found: Survey) -> bool:
    if damaged := folder.exists() and store.damage(folder):
        found.notes.append(f"{damaged} is damaged, so its trial is set aside and must run again")
        found.damaged.append(folder)
    return bool(damaged)


def _started_seeds(run: Path, record: TrialRecord) -> list[int]:
    """The seeds that any sweep has begun with these settings and this code."""
    folders = store.trial_folder(run, record, 0).parent.glob("seed-*")
    numbers = (folder.name.removeprefix("seed-").removesuffix(".unfinished") for folder in folders)
    return sorted({int(number) for number in numbers if number.isdecimal()})


def own_files(plan: Plan) -> dict[Path, Path]:
    """The user's source files that are beside the suite, by their path from there."""
    folder, beside = plan.suite.code_folder, {}
    for module in {module for pair in plan.pairs for module in pair.record.sources}:
        if (path := module_file(module)) and _is_beside(module, path, folder):
            beside[path.relative_to(folder)] = path
    return beside


def _is_beside(module: str, path: Path, folder: Path) -> bool:
    top = module.partition(".")[0]
    return path == folder / f"{top}.py" or path.is_relative_to(folder / top)


def _code_folder(plan: Plan, run: Path) -> str | None:
    return relpath(plan.suite.code_folder, run.resolve()) if own_files(plan) else None
