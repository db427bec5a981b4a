"""A real two-node Ray cluster on loopback."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import torch

from farroom.results import store
from tests.harness.studies import TOY_SUITE, Study, gone, held, until

pytest.importorskip("ray")


# `ray start` would look for the machine's outward address. Ray's test cluster stays on loopback.
CLUSTER = """
import json, os, sys
from ray.cluster_utils import Cluster

cluster = Cluster()
small = dict(num_cpus=1, object_store_memory=100_000_000, include_dashboard=False)
cluster.add_node(**small, num_gpus=1)
# Drifters on the second node stand still, so it is sure to die in the middle of a trial.
os.environ["HOLD"] = sys.argv[1]
second = cluster.add_node(**small).all_processes.values()
print(json.dumps([cluster.address, [info.process.pid for (info,) in second]]), flush=True)
sys.stdin.read()
"""


def kill_tree(root):
    for process in [root, *root.children(recursive=True)] if not gone(root) else ():
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture
def on_loopback():
    # A short path, since Ray keeps sockets in it.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        # Without this file Ray asks cloud metadata services where it is, even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        yield {
            "HOME": home,
            "TMPDIR": home,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }


@contextmanager
def two_nodes(environment, markers):
    """The cluster's address, and the processes of its second node."""
    with subprocess.Popen(
        [sys.executable, "-c", CLUSTER, markers],
        cwd=environment["HOME"],
        env=os.environ | environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as owner:
        try:
            address, pids = json.loads(next(line for line in owner.stdout if line[:2] == b'["'))
            yield address, [psutil.Process(pid) for pid in pids]
        finally:
            kill_tree(psutil.Process(owner.pid))


@pytest.mark.slow
def test_a_cluster_that_loses_a_node_gives_the_local_results(tmp_path, on_loopback):
    suite = TOY_SUITE + "[agents.ppo-rnd]\ncopies = 4\nwidth = 16\nrollout = 8\n"
    local, remote = Study(tmp_path / "local", suite), Study(tmp_path / "remote", suite)
    local.run()
    markers = tmp_path / "markers"
    markers.mkdir()
    with two_nodes(on_loopback, markers) as (address, doomed):
        assert address.startswith("127.0.0.1:")
        options = ("--ray", address, "--set", "checkpoint_interval=0")
        sweep = remote.start(*options, "--agents", "drifter", **on_loopback)
        until(lambda: held(markers) or sweep.ended)
        until(lambda: "[1/2]" in sweep.output or sweep.ended)
        until(lambda: list(remote.out.rglob(store.CHECKPOINT)) or sweep.ended)
        for process in doomed + held(markers):
            kill_tree(process)
        finished = sweep.wait()
        assert finished.status == 0, finished.output
        assert "continues from its last checkpoint" in finished.output
        assert sorted(t.record.provenance.resumes for t in remote.trials().values()) == [0, 1]
        assert "2 to run on cpu, 2 reused" in remote.run(*options, **on_loopback)
        assert remote.results() == local.results()

        without_token = {k: v for k, v in on_loopback.items() if k != "RAY_AUTH_TOKEN"}
        assert "token" in remote.run(*options, status=2, **without_token)

        failing = ("--agents", "drifter", "--seeds", 1, "--set", "agents.drifter.fault=raise")
        assert "ZeroDivisionError" in remote.run(*options, *failing, status=1, **on_loopback)
        log = remote.trials()["walk", "drifter", 0].folder / store.LOG
        assert "about to divide" in log.read_text()


@pytest.mark.slow
def test_a_search_on_a_cluster_finds_what_a_local_one_does(tmp_path, on_loopback):
    suite = TOY_SUITE + "[agents.ppo]\ncopies = 4\nwidth = 16\nrollout = 8\n"
    local, remote = Study(tmp_path / "local", suite), Study(tmp_path / "remote", suite)
    words = ["tune", "suite.toml", "--agents=ppo", "--trials=5", "--seeds=1", "--out=out"]
    assert local.command(*words, "--device=cpu").status == 0
    with two_nodes(on_loopback, tmp_path) as (address, _):
        finished = remote.command(*words, "--device=cpu", "--ray", address, **on_loopback)
    assert finished.status == 0, finished.output
    assert remote.results() == local.results()
    assert (remote.out / "tuned.toml").read_text() == (local.out / "tuned.toml").read_text()


REPORTER = """
import os, pathlib
from toys import Drifter

class Reporter(Drifter):
    def __init__(self, config, context):
        super().__init__(config, context)
        os.environ.pop("HOLD", None)  # It runs through on either node.
        started_with = pathlib.Path("/proc/self/environ").read_text().split("\\0")
        print([entry for entry in started_with if entry.startswith("OMP_WAIT")])
"""


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="the first node's GPU must be unusable")
def test_a_node_runs_on_the_cpu_without_spinning_if_its_gpu_fails(study, on_loopback, monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    (study.folder / "reporter.py").write_text(REPORTER)
    study.write(TOY_SUITE.replace("toys:Drifter", "reporter:Reporter"))
    with two_nodes(on_loopback | {"SPT_NOENV": "1"}, "") as (address, _):
        output = study.run("--ray", address, "--seeds", 1, "--device", "auto", **on_loopback)
    assert "its GPU 0 cannot be used" in output
    (trial,) = study.trials().values()
    assert trial.record.device == "cpu"
    assert "OMP_WAIT_POLICY=PASSIVE" in (trial.folder / store.LOG).read_text()


def test_an_address_where_no_cluster_answers_exits_2(study):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        output = study.run("--ray", f"127.0.0.1:{deaf.getsockname()[1]}", status=2)
    assert "could not join a cluster" in output
