"""Searching with Optuna's TPE, in rounds that are each one sweep.

The sampler is seeded and is told the results in a fixed order. So a search that is run again asks
for the same trials, finds them stored, and goes on where it stopped.
"""

import math
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import optuna
import pandas as pd
import tomli_w

from farroom.planning.agents import AgentTable, read_agent, resolve_agents
from farroom.planning.plan import make_plan
from farroom.planning.suite_file import Suite, Table, written
from farroom.planning.tasks import Task
from farroom.results.load import load
from farroom.results.records import Tuning
from farroom.running.request import DONE, FAILED, INTERRUPTED, Request
from farroom.running.sweep import sweep
from farroom.tuning import suites
from farroom.tuning.space import extremes, read_space, suggested
from farroom.writing.signed import TOML

TUNED_SUITE = "tuned.toml"
ROUND = 4
"""Candidates for each agent in one sweep. It is fixed, so that workers change no result."""
DEFAULT_SEEDS = 3
ROOMS_WEIGHT = 1e-4


def objective(trials: pd.DataFrame) -> float:
    """The mean of the final score and the curve's area, normalised. Rooms break ties."""
    if (trials["status"] != "done").any():
        return -math.inf
    low, high = trials["score_low"].fillna(0), trials["score_high"].fillna(1)
    scores = (trials["score"] + trials["auc"].fillna(trials["score"])) / 2
    return float(((scores - low) / (high - low) + ROOMS_WEIGHT * trials["rooms"].fillna(0)).mean())


class Search:
    """One agent's search. Its candidate 0 has the suite's own settings."""

    def __init__(self, suite: Suite, table: AgentTable, tasks: Sequence[Task]) -> None:
        self.name = table.name
        self.tasks = [task for task in tasks if suites.agents_of(task, [table.name])]
        self._use = suite.settings.agents[table.name].get("use", table.name)
        self._by_task = suites.standalone(suite, table, [task.name for task in self.tasks])
        fixed = [key[-1] for key in suite.origin.changes if key[:2] == table.key]
        self._space = read_space(suite, table, list(map(str, fixed)))
        self._check(suite, table)
        sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=2 * ROUND - 1)
        self._study = optuna.create_study(sampler=sampler, direction="maximize")
        self._asked: dict[int, optuna.Trial] = {}
        self.changes: list[Table] = []
        self.values: list[float] = []

    def _check(self, suite: Suite, table: AgentTable) -> None:
        key = (*table.key, "search_space")
        if len(self.tasks) > 1 and (raw := [t.name for t in self.tasks if not t.score_range]):
            problem = "it needs `low` and `high`, for its score to be averaged with other tasks'."
            raise suite.origin.error(("tasks", raw[0]), problem)
        for task in self.tasks:
            for name, value in extremes(self._space):
                inherited = [(table.key, self._by_task[task.name]), (key, {name: value})]
                tried = resolve_agents(
                    suite, replace(table, settings={}, by_task={}), task, inherited
                )
                if reason := next(filter(None, (each.unsuitable for each in tried)), None):
                    where = f"with {written(value)}, on {task.name}"
                    raise suite.origin.error((*key, name), f"{where}, the agent {reason}.")

    def table(self, number: int) -> Table:
        return suites.agent_table(self._use, self._by_task, self.changes[number])

    def tables(self) -> dict[str, Table]:
        return {
            suites.candidate_name(self.name, n): self.table(n) for n in range(len(self.changes))
        }

    def ask(self) -> str:
        """Add a candidate, and return its name."""
        if number := len(self.changes):
            self._asked[number] = self._study.ask()
        self.changes.append(suggested(self._asked[number], self._space) if number else {})
        return suites.candidate_name(self.name, number)

    def tell(self, trials: pd.DataFrame) -> None:
        for number in range(len(self.values), len(self.changes)):
            own = trials[trials["agent"] == suites.candidate_name(self.name, number)]
            self.values.append(objective(own))
            if number:
                self._study.tell(self._asked.pop(number), self.values[-1])

    @property
    def best(self) -> int:
        return self.values.index(max(self.values))


def tune(request: Request, trials: int) -> int:
    """Try `trials` sets of settings for each chosen agent, and return the exit status."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    suite, out = request.suite, request.folder
    plan = make_plan(suite, replace(request, seeds=None), "cpu", 1)
    pairs = [pair for pair in plan.pairs if pair.selected]
    for pair in pairs:
        record, key = pair.record, ("agents", pair.resolved.table_name)
        if record.agent != pair.resolved.table_name:
            raise suite.origin.error(key, "it has a list to sweep. Move that to `search_space`.")
        if record.reason:
            problem = f"it cannot run on {record.task}: {record.reason}. Choose other --tasks."
            raise suite.origin.error(key, problem)
    tasks = list({pair.task.name: pair.task for pair in pairs}.values())
    names = dict.fromkeys(pair.record.agent for pair in pairs)
    searches = [Search(suite, read_agent(suite, name), tasks) for name in names]
    TOML.check(out / TUNED_SUITE)

    first_seed = suites.offset_above(pair.seeds[-1] for pair in plan.pairs)
    used = (own[-1] for pair in plan.pairs for own in suites.layouts(pair.task).values())
    offset, seeds = suites.offset_above(used), request.seeds or DEFAULT_SEEDS
    moved = f", with layouts moved up by {offset}" * any(map(suites.layouts, tasks))
    print(f"Tuning on seeds {first_seed} to {first_seed + seeds - 1}{moved}.", flush=True)
    for done in range(0, trials, ROUND):
        count = min(ROUND, trials - done)
        new = [search.ask() for search in searches for _ in range(count)]
        candidates = {search.name: search.tables() for search in searches}
        print(f"Trials {done} to {done + count - 1} of {trials}:", flush=True)
        round_ = replace(
            request,
            suite=suites.with_candidates(suite, tasks, candidates, offset),
            out=out,
            tasks=None,
            agents=new,
            seeds=seeds,
            first_seed=first_seed,
            report=False,
            quiet=True,
        )
        if sweep(round_) == INTERRUPTED:
            return INTERRUPTED
        results = load(out).trials
        if (results["status"] == "interrupted").any():
            return FAILED
        for search in searches:
            search.tell(results)
    return _conclude(suite, tasks, searches, range(first_seed, first_seed + seeds), out)


def _conclude(
    suite: Suite, tasks: Sequence[Task], searches: Sequence[Search], seeds: range, out: Path
) -> int:
    winners = {}
    for search in searches:
        best, values = search.best, search.values
        if values[best] == -math.inf:
            print(f"Every trial of {search.name} had a failed seed, so there is no winner.")
            return FAILED
        steps = len(values) * len(seeds) * sum(task.steps or 0 for task in search.tasks)
        budget = Tuning(trials=len(values), first_seed=seeds[0], seeds=len(seeds), steps=steps)
        winners[search.name] = search.table(best) | {"tuning": budget.model_dump()}
        changes = ", ".join(f"{k} = {written(v)}" for k, v in search.changes[best].items())
        gain = f"against {values[0]:.3g} untuned: {changes}" if best else "the suite's own settings"
        print(f"{search.name}: trial {best} wins with {values[best]:.3g}, {gain}")
    content = tomli_w.dumps(suites.with_winners(suite, tasks, winners, out))
    TOML.write(out / TUNED_SUITE, content.encode())
    print(f"Next, on held-out seeds: farroom run {shlex.quote(str(out / TUNED_SUITE))}")
    return DONE
