"""A folder with a suite in it, and the real command line run on it in a real process.

Each command is forked from one server that has torch loaded, which saves seconds apiece.
"""

import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil

from farroom.results import store

PATIENCE = 300
"""Seconds until a test gives up waiting. Nothing is asserted about speed."""

TOY_SUITE = """
name = "toy"
seeds = 2
steps = 320

[tasks.walk]
env = "toys:Corridor"
evaluation_episodes = 8
evaluation_marks = 4

[agents.drifter]
use = "toys:Drifter"
"""

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [__name__, "farroom.cli", "farroom.running.sweep", "farroom.reporting.write", "torch._dynamo"]
)


@dataclass
class Finished:
    status: int
    output: str


class Command:
    def __init__(self, folder, words, environment):
        self._output = tempfile.NamedTemporaryFile()  # noqa: SIM115
        arguments = (folder, [str(word) for word in words], environment, self._output.name)
        self.process = _PROCESSES.Process(target=_main, args=arguments)
        self.process.start()

    @property
    def output(self):
        return Path(self._output.name).read_text(errors="replace")

    @property
    def ended(self):
        return not self.process.is_alive()

    def signal(self, number):
        os.kill(self.process.pid, number)

    def wait(self):
        self.process.join(PATIENCE)
        self.process.kill()
        with self._output:
            return Finished(self.process.exitcode, self.output)


def _main(folder, words, environment, output):
    os.chdir(folder)
    os.environ.update({name: str(value) for name, value in environment.items()})
    if "PYTHONPATH" in environment:
        sys.path.append(os.environ["PYTHONPATH"])
    sys.dont_write_bytecode = True  # Python would miss an edit made within the same second.
    file = os.open(output, os.O_WRONLY | os.O_APPEND)
    os.dup2(file, 1)
    os.dup2(file, 2)
    from farroom.cli import main

    main(words)


class Study:
    def __init__(self, folder, suite=TOY_SUITE):
        self.folder = folder
        self.out = folder / "out"
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(__file__).with_name("toys.py"), folder)
        self.write(suite)

    def write(self, suite):
        (self.folder / "suite.toml").write_text(suite, encoding="utf-8")

    def command(self, *words, **environment):
        return Command(self.folder, words, environment).wait()

    def start(self, *options, report=False, **environment):
        words = ["run", "suite.toml", "--out", "out", "--device", "cpu", *options]
        return Command(self.folder, words + ["--no-report"] * (not report), environment)

    def run(self, *options, status=0, **keywords):
        finished = self.start(*options, **keywords).wait()
        assert finished.status == status, finished.output
        assert "Traceback" not in finished.output
        return finished.output

    def hold(self, *options, trials=1, **environment):
        """Start a sweep of drifters. Returns it, and the processes of the trials that now wait."""
        markers = Path(tempfile.mkdtemp(dir=self.folder))
        sweep = self.start(*options, HOLD=markers, **environment)
        until(lambda: len(list(markers.iterdir())) >= trials)
        return sweep, held(markers)

    def trials(self):
        found = store.read_run(self.out).trials
        return {(t.record.task, t.record.agent, t.record.seed): t for t in found}

    def statuses(self):
        return [trial.record.status for trial in self.trials().values()]

    def results(self):
        """All that a trial leaves, apart from its timings and its provenance."""
        return {key: _result(trial) for key, trial in self.trials().items()}


def held(markers):
    ids = [int(part) for marker in markers.iterdir() for part in marker.name.split("-")[1:]]
    return [psutil.Process(pid) for pid in ids]


def _result(trial):
    import torch

    def untimed(record):
        return {k: v for k, v in record.model_dump().items() if not k.endswith("_s")}

    def plain(state):
        if isinstance(state, dict):
            return {key: plain(value) for key, value in state.items()}
        if isinstance(state, list | tuple):
            return [plain(value) for value in state]
        return hash(state.numpy().tobytes()) if isinstance(state, torch.Tensor) else state

    return {
        "run_key": trial.record.run_key,
        "figures": untimed(trial.record.figures),
        "curve": [untimed(point) for point in trial.record.curve],
        "episodes": pd.read_parquet(trial.folder / store.EPISODES).to_dict("list"),
        "policy": plain(torch.load(trial.folder / store.POLICY, weights_only=True)),
    }


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)


def gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
