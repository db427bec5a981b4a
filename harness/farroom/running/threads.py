"""Keeping torch's idle threads off the cores that a trial's emulators need."""

import os


def openmp_environment() -> dict[str, str]:
    """Variables for a process that has yet to load torch, whose OpenMP reads them as it loads.

    By default an OpenMP thread spins for milliseconds after each parallel operation, which is just
    when the emulator processes run. It now spins only long enough to catch the next operation of an
    update. A policy that the user has set is kept.
    """
    if "OMP_WAIT_POLICY" in os.environ:
        return {"OMP_WAIT_POLICY": os.environ["OMP_WAIT_POLICY"]}
    return {
        "OMP_WAIT_POLICY": "PASSIVE",
        "GOMP_SPINCOUNT": os.environ.get("GOMP_SPINCOUNT", "5000"),
    }
