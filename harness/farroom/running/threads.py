"""Keeping torch's idle threads off the cores that a trial's emulators need."""

import os


def openmp_environment() -> dict[str, str]:
    """Variables for a process that has yet to load torch, whose OpenMP reads them as it loads.

    By default an OpenMP thread spins for milliseconds after each parallel operation, which is just
    when the emulator processes run. A policy that the user has set is kept.
    """
    return {"OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "PASSIVE")}
