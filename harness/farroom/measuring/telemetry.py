"""A GPU's utilisation, energy and peak memory over a trial."""

import threading
from collections.abc import Callable
from typing import Any

import pynvml
import torch

from farroom.api import Stateful

SAMPLE_INTERVAL_S = 0.2


class Telemetry(Stateful):
    """Utilisation and energy are NVML's, for the whole GPU; memory is this process's tensors."""

    saved = ("_utilisation_sum", "_samples", "_millijoules", "_peak_bytes")

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._utilisation_sum = 0
        self._samples = 0
        self._millijoules = 0
        self._peak_bytes = 0
        self._last_energy: int | None = None
        self._gpu = _supported(self._open)
        torch.cuda.reset_peak_memory_stats(device)
        self._sample()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def _open(self) -> Any:
        pynvml.nvmlInit()
        # NVML's numbering ignores CUDA_VISIBLE_DEVICES, so the GPU is found by its identity.
        uuid = torch.cuda.get_device_properties(self._device).uuid
        return pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")

    def _watch(self) -> None:
        while not self._stop.wait(SAMPLE_INTERVAL_S):
            self._sample()

    def _sample(self) -> None:
        self._peak_bytes = max(self._peak_bytes, torch.cuda.max_memory_allocated(self._device))
        if self._gpu is None:
            return
        rates = _supported(lambda: pynvml.nvmlDeviceGetUtilizationRates(self._gpu))
        if rates is not None:
            self._utilisation_sum += rates.gpu
            self._samples += 1
        energy = _supported(lambda: pynvml.nvmlDeviceGetTotalEnergyConsumption(self._gpu))
        if energy is not None:
            if self._last_energy is not None:
                self._millijoules += energy - self._last_energy
            self._last_energy = energy

    def stop(self) -> dict[str, float | None]:
        """The figures, by their columns' names. What the GPU does not report is None."""
        self._stop.set()
        self._thread.join()
        self._sample()
        return {
            "gpu_util": self._utilisation_sum / self._samples if self._samples else None,
            "gpu_energy_j": self._millijoules / 1000 or None,
            "gpu_memory_mb": self._peak_bytes / 2**20,
        }


def _supported(query: Callable[[], Any]) -> Any:
    """NVML raises for what a GPU or a MIG slice does not report."""
    try:
        return query()
    except pynvml.NVMLError:
        return None
