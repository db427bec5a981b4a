"""`--device` on simulated GPUs that torch lists, but cannot all use."""

import os

import pytest
import torch

from farroom.running.machine import local_capacity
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
    assert (capacity.device("auto"), capacity.gpus) == ("cuda", (0, 10 * GB, 0))
    assert [problem[:5] for problem in capacity.gpu_problems] == ["GPU 0", "GPU 2"]
