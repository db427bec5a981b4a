"""Keeping torch's idle threads off the cores that a trial's emulators need."""

import os


def openmp_environment() -> dict[str, str]:
    """Variables for a process that has yet to load torch, whose OpenMP reads them as it loads.

    By default an OpenMP thread spins for milliseconds after each parallel operation, which is just
    when the emulator processes run. These let it spin only long enough to catch an update's next
    operation. A policy that the user has set is kept.
    """
    ours = {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "5000"}
    given = {name: os.environ[name] for name in ours if name in os.environ}
    return given if "OMP_WAIT_POLICY" in given else ours | given
