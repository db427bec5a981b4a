"""Scripted experts for two Gymnasium tasks: one observation to one action, in the task's units."""

import numpy as np


def balance(seen):
    return int(np.dot(seen, [0.05, 0.2, 3.0, 1.0]) > 0)


def swing_up(seen):
    """Pumps in the energy of standing upright, then holds the pendulum there."""
    cos, sin, spin = seen
    missing = 15 * (1 - cos) - spin**2 / 2
    torque = -10 * sin - 2 * spin if cos > 0.85 else spin * missing
    return np.clip([torque], -2, 2).astype(np.float32)


CONTROLLERS = {"CartPole-v1": balance, "Pendulum-v1": swing_up}
