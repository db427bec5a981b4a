from types import SimpleNamespace

import pynvml
import pytest
import torch

from farroom.measuring import telemetry


@pytest.fixture
def card(monkeypatch):
    """A card whose readings the test sets. It is sampled at the start and at the stop."""
    card = SimpleNamespace(busy=20, millijoules=5_000_000)

    def rates(handle):
        assert handle == "GPU-abc"
        if card.busy is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return SimpleNamespace(gpu=card.busy)

    monkeypatch.setattr(telemetry, "SAMPLE_INTERVAL_S", 3600)
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", str)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUtilizationRates", rates)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetTotalEnergyConsumption", lambda _: card.millijoules)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(uuid="abc"))
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", lambda _: None)
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda _: 3 * 2**20)
    return card


def test_energy_is_the_rise_of_the_cards_counter_in_joules(card):
    watch = telemetry.Telemetry(torch.device("cuda"))
    card.busy, card.millijoules = 60, 5_002_500
    assert watch.stop() == {"gpu_util": 40, "gpu_energy_j": 2.5, "gpu_memory_mb": 3}


def test_utilisation_is_empty_where_the_card_does_not_report_it(card):
    card.busy = None
    assert telemetry.Telemetry(torch.device("cuda")).stop()["gpu_util"] is None
