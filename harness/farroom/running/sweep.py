"""A whole sweep. The process that runs it is the server from which trials are forked."""

import importlib.util
import os
from contextlib import ExitStack, closing
from pathlib import Path

import torch
from rich.console import Console

from farroom.errors import InputError
from farroom.planning.plan import Plan, make_plan
from farroom.reporting.outputs import refuse_to_overwrite
from farroom.running import folder, summary
from farroom.running.estimates import estimate
from farroom.running.local import LocalPool, preload
from farroom.running.loggers import require_loggers
from farroom.running.machine import Capacity, local_capacity, size
from farroom.running.pool import Pool
from farroom.running.progress import Progress, plain_console
from farroom.running.provenance import commit_of
from farroom.running.request import DONE, FAILED, INTERRUPTED, Request
from farroom.running.scheduler import Scheduler
from farroom.running.worker import TrialOptions

TERMINAL_COLUMNS = ("Agent", "Seeds", "Score", "Success", "Rooms", "Cells", "Curve area", "Steps/s")


def sweep(request: Request, parent: int | None = None) -> int:
    """Run what the folder lacks, write the report, and return the exit status."""
    # Neither a thread pool nor CUDA survives a fork, so this process starts neither.
    torch.set_num_threads(1)
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    console, run, settings = plain_console(), request.folder, request.suite.settings
    require_loggers(request.suite)
    if request.ray is not None and not importlib.util.find_spec("ray"):
        raise InputError("--ray: Ray is not installed. Run: pip install ray")
    with ExitStack() as stack:
        gpus_wanted = request.device != "cpu"
        if request.ray is None:
            capacity = local_capacity(look_for_gpus=gpus_wanted)
        else:
            from farroom.running import cluster

            stack.enter_context(cluster.connected(request.ray))
            capacity = nodes = cluster.capacity(look_for_gpus=gpus_wanted)
        device = capacity.device(request.device)
        for problem in capacity.gpu_problems:
            console.print(problem)
        if capacity.gpu_problems and device == "cpu":
            console.print("The trials run on the CPU.")
        plan = make_plan(request.suite, request, device, capacity.cores)
        _require_memory(plan, capacity)
        folder.check_run_folder(run)
        if request.report:
            refuse_to_overwrite(run, (pair.record for pair in plan.pairs))
        if request.dry_run:
            found = folder.survey(plan, run)
            pairs = [job.pair for job in found.jobs]
            preload(pairs, TrialOptions(0))
            seconds = estimate(pairs, local_capacity(look_for_gpus=False).cores)
            summary.print_plan(console, plan, found, capacity, request, seconds)
            return DONE

        stack.enter_context(folder.locked(run))
        found = folder.survey(plan, run)
        folder.check_unfinished_folders(found.jobs)
        if not request.quiet:
            summary.print_start(console, plan, found, run)
        try:
            folder.adopt(found, run)
        except OSError as error:
            return _disk_failure(console, f"{run}: {error.strerror}")
        status = DONE
        if found.jobs:
            code = plan.suite.code_folder if folder.own_files(plan) else plan.suite.folder
            project = "farroom" if settings.wandb is True else settings.wandb or None
            options = TrialOptions(
                settings.checkpoint_interval, commit_of(code), settings.tensorboard, project
            )
            pool: Pool
            if request.ray is None:
                preload([job.pair for job in found.jobs], options)
                pool = LocalPool(capacity, request.workers, options)
            else:
                pool = cluster.RayPool(plan, found.jobs, nodes, request.workers, options)
            with closing(pool), closing(Progress(console, found.jobs)) as progress:
                scheduler = Scheduler(pool, progress, settings.hang_timeout, parent)
                scheduler.run(found.jobs)
            if scheduler.disk_error:
                return _disk_failure(console, scheduler.disk_error)
            status = INTERRUPTED if scheduler.interrupted else FAILED if scheduler.failed else DONE
        if request.report and parent in (None, os.getppid()):
            try:
                _report(console, plan, run, show=status != INTERRUPTED)
            except OSError as error:
                return _disk_failure(console, f"the report in {run}: {error.strerror}")
            except InputError as error:
                raise InputError(f"The trials are stored, but not their report: {error}") from None
        if status == INTERRUPTED:
            console.print("Interrupted. The same command continues from the checkpoints.")
        elif status == FAILED:
            console.print(f"{scheduler.failed} failed. The same command tries them again.")
        return status


def _require_memory(plan: Plan, capacity: Capacity) -> None:
    for pair in plan.pairs:
        room = max(
            (capacity.memory_bytes, *(capacity.gpus if pair.record.device == "cuda" else ()))
        )
        if pair.selected and pair.memory_bytes > room:
            raise InputError(
                f"{plan.suite.origin.file}: one trial of {pair.record.task}/{pair.record.agent} "
                f"needs about {size(pair.memory_bytes)} of memory, and there is {size(room)}. "
                "Give the agent smaller buffers, or leave it out with --agents."
            )


def _report(console: Console, plan: Plan, run: Path, *, show: bool) -> None:
    # Imported after the trials, so that their forks do not inherit these libraries' memory.
    from farroom.reporting.formats import plain
    from farroom.reporting.write import write_report

    tables = write_report([run], run)
    if not show:
        return
    chosen = [pair.record for pair in plan.pairs if pair.selected]
    names, tasks = {f"{r.task}/{r.agent}" for r in chosen}, {record.task for record in chosen}
    claims = {claim.text for claim in plan.claims if names.issuperset(claim.pairs)}
    for sheet in tables.summary(claims):
        console.print(f"\n{plain(sheet)}", end="")
    console.print(f"\nReport: {run / 'report.html'}")
    if len(tasks) == 1 and (own := tables.task_sheets.get(tasks.pop())) and own.rows:
        console.print(f"\n{plain(own.with_columns(TERMINAL_COLUMNS))}", end="")


def _disk_failure(console: Console, problem: str) -> int:
    console.print(
        f"Could not write: {problem}. Finished trials and earlier checkpoints are unharmed; "
        "once that is fixed, the same command continues."
    )
    return FAILED
