"""`--device` on simulated GPUs that torch lists, but cannot all use."""

import os

import pytest
import torch

from farroom.planning.plan import Selection, make_plan
from farroom.planning.suite_file import read_suite
from farroom.running import sweep
from farroom.running.machine import Capacity, local_capacity
from tests.harness.results.synthetic import farroom as command

GB = 10**9
FAULTS = {
    "old driver": "The NVIDIA driver on your system is too old",
    "old architecture": "no kernel image is available",
    "full": "it has 0.3 GB free, and a trial needs 2.0 GB",
    "no room for a context": "out of memory",
    "crash": "the process that tried it crashed",
}


@pytest.fixture
def install(monkeypatch):
    """Call with each GPU's fault, or None for a sound one."""
    ones = torch.ones

    def simulate(*faults):
        def mem_get_info(index):
            if faults[index] in ("old driver", "no room for a context"):
                raise RuntimeError(f"{FAULTS[faults[index]]}\nAdvice on debugging.")
            return 3 * GB // 10 if faults[index] == "full" else 10 * GB, 10 * GB

        def ones_on(*shape, device=None, **options):
            fault = faults[device.index] if getattr(device, "type", "") == "cuda" else None
            if fault == "crash":
                os._exit(1)
            if fault == "old architecture":
                raise RuntimeError(f"CUDA error: {FAULTS[fault]} for execution on the device")
            return ones(*shape, **options)

        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(faults))
        monkeypatch.setattr(torch.cuda, "mem_get_info", mem_get_info)
        monkeypatch.setattr(torch, "ones", ones_on)

    return simulate


@pytest.mark.parametrize("fault", FAULTS)
def test_auto_says_why_it_takes_the_cpu_and_cuda_is_refused(install, tmp_path, capsys, fault):
    install(fault)
    words = ("run", "quick", "--dry-run", "--out", tmp_path)
    assert command(*words) == 0
    output = capsys.readouterr().out
    assert FAULTS[fault] in output
    assert "to run on cpu" in output
    assert command(*words, "--device", "cuda") == 2
    assert FAULTS[fault] in capsys.readouterr().err


def test_a_sound_gpu_is_used_beside_faulty_ones(install):
    install("crash", None, "old architecture")
    capacity = local_capacity(look_for_gpus=True)
    assert (capacity.device("auto"), capacity.gpus) == ("auto", (0, 10 * GB, 0))
    assert [problem[:5] for problem in capacity.gpu_problems] == ["GPU 0", "GPU 2"]


MIXED = """
steps = 10_000
[tasks.vector]
env = "maze"
[tasks.pixels]
env = "maze"
observation = "pixels"
[tasks.gymnasium]
env = "gym:CartPole-v1"
agents = ["crowd"]
[agents.ppo]
[agents.wide]
use = "ppo"
copies = 16
batch_size = [2047, 2048]
[agents.crowd]
use = "random"
copies = [1023, 1024]
"""
EXPECTED = {
    "vector/ppo": "cpu",
    "vector/wide[batch_size=2047]": "cpu",
    "vector/wide[batch_size=2048]": "cuda",
    "vector/crowd[copies=1023]": "cpu",
    "vector/crowd[copies=1024]": "cuda",
    "pixels/ppo": "cuda",
    "gymnasium/crowd[copies=1024]": "cpu",
}


@pytest.fixture
def mixed(tmp_path):
    (path := tmp_path / "mixed.toml").write_text(MIXED)
    return path


@pytest.mark.parametrize("device", ["auto", "cpu", "cuda"])
def test_a_dry_run_shows_each_pairs_device(install, mixed, capsys, device):
    install(None)
    assert command("run", mixed, "--dry-run", "--device", device, "--out", mixed.parent / "o") == 0
    output = capsys.readouterr().out
    rows = [line.split() for line in output.splitlines()]
    shown = {f"{row[0]}/{row[1]}": row[2] for row in rows}
    expected = EXPECTED if device == "auto" else dict.fromkeys(EXPECTED, device)
    assert {pair: shown[pair] for pair in EXPECTED} == expected
    assert f"to run on {device.replace('auto', 'cpu and cuda')}," in output


def test_an_automatic_choice_has_the_run_key_of_that_device_whatever_else_is_planned(mixed):
    def keys(device, *changes, **selection):
        pairs = make_plan(read_suite(mixed, changes), Selection(**selection), device, 1).pairs
        return {f"{p.record.task}/{p.record.agent}": p.record.run_key for p in pairs}

    forced = {device: keys(device) for device in ("cpu", "cuda")}
    automatic = keys("auto")
    for pair, device in EXPECTED.items():
        assert forced["cpu"][pair] != forced["cuda"][pair]
        assert automatic[pair] == forced[device][pair]
    smaller = keys("auto", (("tasks", "pixels", "agents"), []), seeds=1, agents=["ppo"])
    assert len(smaller) < len(automatic)
    assert smaller.items() <= automatic.items()


def test_a_gpus_memory_does_not_count_for_a_trial_on_the_cpu(mixed, monkeypatch, capsys):
    monkeypatch.setattr(sweep, "local_capacity", lambda **_: Capacity(1, GB // 10, (80 * GB,)))
    words = ("run", mixed, "--dry-run", "--out", mixed.parent / "o", "--agents", "ppo", "--tasks")
    assert command(*words, "pixels") == 0
    assert command(*words, "vector") == 2
    assert "there is 0.1 GB" in capsys.readouterr().err
