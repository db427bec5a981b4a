"""`farroom evaluate`: scoring a run's policies again, without training."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from farroom.api import Setup
from farroom.errors import InputError, require_known
from farroom.experts.saved_policy import SavedPolicy, find_policy
from farroom.measuring.evaluation import evaluate
from farroom.measuring.generators import own_streams
from farroom.planning.suite_file import Key, Suite, Table, read_suite, written
from farroom.planning.tasks import Task, resolve_task
from farroom.results import store
from farroom.results.choice import Choice
from farroom.results.records import Figures, TrialRecord
from farroom.results.sources import Source, read_source

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Target:
    """What to evaluate on: the task `on`, or else each policy's own, with these changes."""

    on: str | None = None
    suite: Suite | None = None
    """Where `on` is from, if not from the run."""
    changes: Mapping[Key, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        changed = [f"{'.'.join(map(str, k))}={written(v)}" for k, v in self.changes.items()]
        return " ".join([f"on {self.on}"] * bool(self.on) + changed).replace('"', "") or "again"


@dataclass
class Evaluated(Source):
    played: list[pd.DataFrame] = field(default_factory=list)

    def episodes(self) -> pd.DataFrame:
        return pd.concat(self.played, ignore_index=True)


class Evaluations:
    """Loads every policy and checks that it fits its new task, before any is played."""

    def __init__(
        self,
        run: Path,
        target: Target,
        tasks: Sequence[str] | None,
        agents: Sequence[str] | None,
        seeds: str | None,
    ) -> None:
        store.read_manifest(run)  # An export has no policies.
        source = read_source(run, earlier_seeds=seeds is not None)
        chosen = Choice.of([source], tasks, agents, seeds).entries([source])
        records = [entry.record for entry in chosen if entry.record.status != "not_applicable"]
        done = [record for record in records if record.status == "done"]
        if not done:
            raise InputError(f"{run}: none of the chosen trials has finished.")
        self._run, self._target, self._records = run, target, records
        self.suite = f"{done[0].suite}, evaluated {target.label}"
        self._tasks: dict[str, Task] = {}
        for record in {(record.task, record.agent): record for record in done}.values():
            policy = self._policy(record)
            if record.task not in self._tasks:
                self._tasks[record.task] = _task(policy, target, source.records)
            policy.require_fit(self._tasks[record.task].blueprint)

    def _policy(self, record: TrialRecord) -> SavedPolicy:
        return find_policy(self._run, record.task, record.agent, record.seed)

    def play(self, progress: Callable[[TrialRecord], None]) -> Evaluated:
        """A trial that failed or did not finish keeps that status."""
        torch.set_num_threads(1)
        result = Evaluated(
            self._run, [], description=f"Policies of {self._run.name}, not retrained"
        )
        for record in (record for record in self._records if record.task in self._tasks):
            task, figures = self._tasks[record.task], record.figures
            if record.status == "done":
                figures, episodes = _score(self._policy(record), task)
                result.played.append(episodes.assign(trial=len(result.records)))
            # No trial that trained on this task has such a protocol, so none is pooled with it.
            protocol = task.protocol | {"steps": record.protocol["steps"]}
            protocol["trained_on"] = record.protocol_id
            update: dict[str, Any] = {
                "suite": self.suite,
                "task": f"{record.task} ({self._target.label})",
                "protocol": protocol,
                "protocol_id": store.digest(protocol),
                "run_key": store.digest([record.run_key, protocol]),
                "score_range": task.score_range,
                "score_bounds": task.blueprint.score_bounds,
                "figures": figures,
                "curve": [],
            }
            result.records.append(record.model_copy(update=update))
            if record.status == "done":
                progress(result.records[-1])
        return result


def _task(policy: SavedPolicy, target: Target, records: Sequence[TrialRecord]) -> Task:
    name = target.on or policy.record.task
    if suite := target.suite:
        require_known(f"--on: {suite.origin.file} has no task", [name], suite.settings.tasks)
        table = {k: v for k, v in suite.settings.tasks[name].items() if k != "agents"}
        folders = suite.folder, suite.code_folder
    else:
        known = {record.task: record for record in records if record.recipe}
        require_known("--on (--suite takes it from a suite): the run has no task", [name], known)
        table, folders = _table(known[name]), (Path.cwd(), policy.code_folder or Path.cwd())
    changes = [(("tasks", name, *key), value) for key, value in target.changes.items()]
    alone = read_suite({"tasks": {name: table}}, changes)
    origin = replace(alone.origin, file="evaluate")
    return resolve_task(
        replace(alone, origin=origin, folder=folders[0], code_folder=folders[1]), name
    )


def _table(record: TrialRecord) -> Table:
    """The task's table, as its record tells it."""
    assert record.recipe is not None
    own = {"env": record.protocol["environment"], **record.recipe.environment_settings}
    scale = dict(zip(("low", "high"), record.score_range or (), strict=False))
    return own | scale | {"evaluation_episodes": record.protocol["evaluation_episodes"]}


def _score(policy: SavedPolicy, task: Task) -> tuple[Figures, pd.DataFrame]:
    record, count = policy.record, task.evaluation.evaluation_episodes
    setup = Setup(1, record.seed, CPU, cores=task.settings.cores, statistics=policy.statistics)
    with own_streams(record.seed):
        act = policy.policy_on(task.blueprint, CPU)
    played = evaluate(task.environment, task.config, lambda: act, count, setup)
    episodes = pd.DataFrame(played.episodes()).assign(phase="evaluation", step=record.figures.steps)
    figures = Figures(
        steps=record.figures.steps,
        score=episodes["score"].mean(),
        success=episodes["success"].mean() if played.has_success else None,
        episodes=count,
        rooms=played.rooms and played.rooms.entered_by(played.steps),
        cells=played.cells and played.cells.entered_by(played.steps),
        metrics=played.metrics(),
    )
    return figures, episodes if played.has_success else episodes.drop(columns="success")
