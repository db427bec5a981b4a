import sys

import pytest
import torch

torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    """Planning a suite puts its folder on the path, where later tests' processes would find it."""
    monkeypatch.setattr(sys, "path", list(sys.path))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
