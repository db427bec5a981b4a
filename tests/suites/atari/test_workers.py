import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from farroom.api import Setup
from farroom_suites.envs.atari.environment import Atari, AtariConfig

# The fork keeps the workers' sockets open after the trainer has gone.
TRAINER = """
import os, sys, torch
from farroom.api import Setup
from farroom_suites.envs.atari.environment import Atari, AtariConfig

env = Atari(AtariConfig(), Setup(2, 0, torch.device("cpu"), cores=2))
env.reset()
if fork := os.fork():
    print(fork, flush=True)
sys.stdin.read()
"""


def make(copies, cores):
    config = AtariConfig(max_frames=100, start_noops=5)
    return Atari(config, Setup(copies, 0, torch.device("cpu"), cores=cores))


@contextlib.contextmanager
def with_workers(copies, cores):
    others = set(psutil.Process().children())
    with contextlib.closing(make(copies, cores)) as env:
        yield env, sorted(set(psutil.Process().children()) - others, key=lambda child: child.pid)


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_workers_give_the_same_steps_screens_and_states_as_one_process():
    alone = make(3, cores=1)
    actions = torch.randint(18, (60, 3), generator=torch.Generator().manual_seed(0))
    with with_workers(3, cores=2) as (shared, workers):
        assert len(workers) == 1
        assert torch.equal(alone.reset(), shared.reset())
        for index, action in enumerate(actions):
            if index == 10:
                states = alone.state_dict(), shared.state_dict()
            if index == 40:
                shared.load_state_dict(states[0])
                alone.load_state_dict(states[1])
            ours, theirs = alone.step(action), shared.step(action)
            assert all(
                map(torch.equal, (*ours[:5], *ours.facts[:3]), (*theirs[:5], *theirs.facts[:3]))
            )
        assert all(np.array_equal(alone.render(copy), shared.render(copy)) for copy in range(3))
    assert all(map(has_ended, workers))


def test_workers_step_while_the_caller_is_not_waiting():
    with with_workers(2, cores=2) as (env, (worker,)):
        env.reset()
        worker.suspend()
        wait = env.step_later(torch.tensor([0, 0]))
        worker.resume()
        assert eventually(lambda: env._buffer["final_ram"].any())
        assert wait().facts.room.tolist() == [1, 1]


def test_a_worker_outlasts_sigterm_but_its_death_is_a_clear_error():
    with with_workers(2, cores=2) as (env, (worker,)):
        env.reset()
        worker.terminate()
        assert env.state_dict()["counters"].tolist() == [[0, 0, 0]] * 2
        worker.kill()
        with pytest.raises(RuntimeError, match="worker for copies 1 to 1 was killed by signal 9"):
            env.step(torch.tensor([0, 0]))


def test_workers_end_and_leave_no_shared_file_when_their_parent_is_killed():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", TRAINER], **pipes) as trainer:
        fork = int(trainer.stdout.readline())
        workers = [child for child in psutil.Process(trainer.pid).children() if child.pid != fork]
        assert len(workers) == 1
        if sys.platform == "linux":
            maps = Path(f"/proc/{workers[0].pid}/maps").read_text().splitlines()
            writable = [line for line in maps if " rw-s " in line]
            assert writable
            assert all(line.endswith("(deleted)") for line in writable)
        os.kill(trainer.pid, signal.SIGKILL)
        assert eventually(lambda: all(map(has_ended, workers)))
