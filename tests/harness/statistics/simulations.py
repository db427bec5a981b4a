"""Seeded simulations of the gates.

The tests run them small. `python -m tests.harness.statistics.simulations` prints the figures of
docs/gates.md.
"""

import numpy as np

from farroom.statistics.permutation import p_of_drop
from farroom.statistics.regression import pair_level
from farroom.statistics.slowdown import FEWEST_ROUNDS, judge_speed

SCORES = {
    "normal": lambda rng, level, shape: level + 0.2 * rng.standard_normal(shape),
    "log-normal": lambda rng, level, shape: level * np.exp(0.5 * rng.standard_normal(shape)),
    "all or nothing": lambda rng, level, shape: 1.0 * (rng.random(shape) < min(level, 0.9)),
}


def three_metrics(rng, score):
    """Score, curve area and rooms, which move together but each have noise of their own."""
    noise = rng.standard_normal((2, *score.shape))
    return np.stack([score, 0.5 * score + 0.3 * noise[0], np.round(5 + score + noise[1])], axis=-1)


def fails(before, after, pairs=12):
    """[repeats, seeds, metrics] twice -> whether the gate fails each."""
    level = pair_level(pairs)
    p = [p_of_drop(before[i : i + 8], after[i : i + 8], level) for i in range(0, len(before), 8)]
    return np.concatenate(p).min(axis=-1) <= level


def false_alarms(kind, repeats):
    """The share of unchanged comparisons of 12 pairs, at 10 seeds a side, that fail."""
    rng = np.random.default_rng(0)
    before, after = three_metrics(rng, SCORES[kind](rng, 0.7, (2, repeats * 12, 10)))
    return float(fails(before, after).reshape(repeats, 12).any(axis=1).mean())


def detection(change, repeats):
    """The share of comparisons that fail the one pair of 12 whose score alone got worse."""
    rng = np.random.default_rng(0)
    shape = (2, repeats, 10)
    score = rng.standard_normal(shape) if change == "drop" else 1.0 * (rng.random(shape) < 0.9)
    before, after = three_metrics(rng, score)
    after[..., 0] = after[..., 0] - 2.5 if change == "drop" else 0
    return float(fails(before, after).mean())


def speed_gate(slowdown, repeats, pairs=4, noise=0.1, rounds=60):
    """The shares of (failed, undecided) gates where the first pair takes `slowdown` times as long.

    Each timing has its own log-normal noise, and one in ten meets a load that halves its speed.
    """
    rng = np.random.default_rng(0)
    shape = (2, repeats, pairs, rounds)
    old, new = np.exp(noise * rng.standard_normal(shape)) / np.where(rng.random(shape) < 0.1, 2, 1)
    new[:, 0] /= slowdown
    failed, decided = np.zeros((2, repeats, pairs), dtype=bool)
    for seen in range(FEWEST_ROUNDS, rounds + 1):
        slower, no_slower = judge_speed((new / old)[..., :seen], pairs)
        failed |= slower & ~decided
        decided |= slower | no_slower
    failed, decided = failed.any(axis=1), decided.all(axis=1)
    return float(failed.mean()), float((~failed & ~decided).mean())


if __name__ == "__main__":
    for kind in SCORES:
        print("false alarms", kind, false_alarms(kind, 10_000))
    for change in ("drop", "collapse"):
        print("detection", change, detection(change, 5000))
    for slowdown in (1.0, 1.3):
        print("speed gate", slowdown, speed_gate(slowdown, 5000))
