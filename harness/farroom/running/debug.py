"""`--debug`: one trial in the caller's own process, where a debugger and a profiler can see it."""

from contextlib import closing
from dataclasses import replace
from time import monotonic

import torch

from farroom.errors import InputError
from farroom.measuring.diagnostics import POSITION, Row
from farroom.measuring.trial import Trial
from farroom.planning.plan import make_plan
from farroom.results import store
from farroom.results.records import TrialRecord
from farroom.running.machine import local_capacity
from farroom.running.progress import figures_text
from farroom.running.request import Request

SECONDS_BETWEEN_LINES = 2


def debug(request: Request) -> TrialRecord:
    """Run the first chosen trial eagerly, and store nothing. Its exceptions are not caught."""
    capacity = local_capacity(look_for_gpus=request.device != "cpu")
    plan = make_plan(request.suite, request, capacity.device(request.device), capacity.cores)
    chosen = [pair for pair in plan.pairs if pair.selected]
    pair = next((pair for pair in chosen if not pair.resolved.unsuitable), chosen[0])
    seed, name = pair.seeds[0], f"{pair.record.task}/{pair.record.agent}"
    if pair.resolved.unsuitable:
        raise InputError(f"--debug: {name} is not applicable: {pair.resolved.unsuitable}.")
    others = " --tasks, --agents and --first-seed choose another." * (len(chosen) > 1)
    print(f"Debugging {name} seed {seed}. Nothing is stored.{others}", flush=True)
    shown = -float(SECONDS_BETWEEN_LINES)

    def show(row: Row) -> None:
        nonlocal shown
        if monotonic() - shown >= SECONDS_BETWEEN_LINES:
            values = (f"{key} {value:.3g}" for key, value in row.items() if key not in POSITION)
            print(f"step {row['step']:,}: {', '.join(values)}", flush=True)
            shown = monotonic()

    spec = replace(pair.spec(seed, torch.device(pair.record.device)), backend="eager")
    with closing(Trial(spec)) as trial:
        trial.log.listeners.append(show)
        while trial.advance():
            pass
        outcome = trial.finish()
    print(f"{name} seed {seed}: {figures_text(outcome.figures)}")
    done = {"status": "done", "figures": outcome.figures, "curve": outcome.curve}
    return store.seed_record(pair.record, seed).model_copy(update=done)
