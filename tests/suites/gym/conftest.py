import itertools

import gymnasium
import pytest

_numbers = itertools.count()


@pytest.fixture
def register(monkeypatch):
    def register(entry_point, **details):
        name = f"Test{next(_numbers)}-v0"
        spec = gymnasium.envs.registration.EnvSpec(name, entry_point, **details)
        monkeypatch.setitem(gymnasium.registry, name, spec)
        return name

    return register
