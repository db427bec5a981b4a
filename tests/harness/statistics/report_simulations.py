"""Seeded simulations of a report's intervals, ranks and bound claims.

The tests run them small. `python -m tests.harness.statistics.report_simulations` prints the tables
of docs/statistics.md.
"""

from functools import cache
from itertools import product

import numpy as np

from farroom.results.scales import SUCCESS, scale_of
from farroom.statistics.aggregates import (
    aggregate,
    mean_interval,
    point_aggregates,
    probability_of_improvement,
)
from farroom.statistics.intervals import binomial
from farroom.statistics.ranks import separation
from farroom.statistics.samples import Sample
from tools.manual.markdown import pipe_table

FIGURES = ("mean", "median", "iqm", "optimality_gap", "improvement")
SEEDS, TASKS = (3, 5, 10), (1, 3, 10)


def coin(rng, chance, shape):
    return 1.0 * (rng.random(shape) < chance)


def noisy_coin(rng, chance, shape):
    """Seeds that learn succeed in about 97% of 64 episodes, and the others in none."""
    return coin(rng, chance, shape) * rng.binomial(64, 0.97, shape) / 64


SCORES = {
    "0 or 1": coin,
    "0 or about 0.97": noisy_coin,
    "Normal": lambda rng, level, shape: level + 0.2 * rng.standard_normal(shape),
    "Log-normal": lambda rng, level, shape: level * np.exp(0.5 * rng.standard_normal(shape)),
}
BOUNDED = ("0 or 1", "0 or about 0.97")


def chances(tasks):
    """Each task's chance of success, in every pattern that is tried."""
    alike = [(chance,) * tasks for chance in (0.02, 0.1, 0.3, 0.5, 0.75, 0.9, 0.98)]
    spread = [np.linspace(0.05, 0.95, tasks), np.resize([0.98, 0.5, 0.02], tasks)]
    return alike + [tuple(each) for each in (*spread, np.geomspace(0.6, 0.01, tasks)) if tasks > 1]


def graded_levels(tasks):
    return tuple(np.geomspace(0.1, 3, tasks)) if tasks > 1 else (0.7,)


@cache
def _aggregates(bounded, tasks):
    scores = [np.array(each) for each in tasks]
    return aggregate([Sample(x, SUCCESS if bounded else scale_of(x)) for x in scores])


def coverage(kind, levels, seeds, repeats):
    """For each figure, the share of 95% intervals that hold its true value.

    A bounded figure that has no interval counts as a miss.
    """
    rng, draw, bounded = np.random.default_rng(0), SCORES[kind], kind in BOUNDED
    everything = [draw(rng, level, 100_000) for level in levels]
    rivals = [draw(rng, 0.8 * level, 100_000) for level in levels]
    truth = point_aggregates(everything) | {"mean": np.mean(everything)}
    truth["improvement"] = (np.sign(np.subtract(everything, rivals)).mean() + 1) / 2
    scores = [draw(rng, level, (repeats, seeds)) for level in levels]
    others = [draw(rng, 0.8 * level, (repeats, seeds)) for level in levels]
    studies = np.sort(np.stack(scores, axis=1)).tolist()
    found = [_aggregates(bounded, tuple(sorted(map(tuple, study)))) for study in studies]
    limits = {name: np.array([each[name][1:] for each in found]).T for name in found[0]}
    limits["improvement"] = probability_of_improvement(list(zip(scores, others, strict=True)))[1:]
    if bounded:
        truth["successful_seeds"] = np.mean(np.array(everything) >= 0.5)
        counts = (np.array(scores) >= 0.5).sum((0, 2))
        limits["successful_seeds"] = np.array(
            [binomial(count, seeds * len(levels))[1:] for count in counts]
        ).T
    return {
        name: float(((low <= truth[name]) & (truth[name] <= high))[bounded | (low < high)].mean())
        for name, (low, high) in limits.items()
    }


def separations(kind, first, second, seeds, repeats):
    """The share of pairs of agents, with these levels on each task, that get a sole leader."""
    rng, draw = np.random.default_rng(0), SCORES[kind]
    ours, theirs = (
        np.sort(np.stack([draw(rng, level, (repeats, seeds)) for level in levels], axis=1)).tolist()
        for levels in (first, second)
    )
    studies = (
        tuple(sorted((tuple(x), tuple(y)) for x, y in zip(*pair, strict=True)))
        for pair in zip(ours, theirs, strict=True)
    )
    return float(np.mean([_separated(study) for study in studies]))


@cache
def _separated(study):
    return separation(*([np.array(task[side]) for task in study] for side in (0, 1))) != 0


def bounds_held(kind, level, seeds, repeats):
    """The share of studies in which `at_least` holds, when it is set at the true mean."""
    rng, draw = np.random.default_rng(0), SCORES[kind]
    truth = draw(rng, level, 1_000_000).mean()
    samples = (
        Sample(x, SUCCESS if kind in BOUNDED else scale_of(x))
        for x in draw(rng, level, (repeats, seeds))
    )
    return float(np.mean([mean_interval([sample]).low >= truth for sample in samples]))


def _print(header, rows):
    texts = [[f"{x:.1%}" if isinstance(x, float) else str(x) for x in row] for row in rows]
    print(pipe_table(header, texts), end="\n\n", flush=True)


def _patterns(kind, tasks):
    return chances(tasks) if kind in BOUNDED else [graded_levels(tasks)]


def _least_coverage(kind, seeds, tasks):
    repeats = 400 if kind == "0 or about 0.97" else 1000
    found = [coverage(kind, levels, seeds, repeats) for levels in _patterns(kind, tasks)]
    names = (*FIGURES, "successful_seeds")
    return [min(each[name] for each in found) if name in found[0] else "" for name in names]


def _false_leaders(kind, seeds, tasks):
    patterns = _patterns(kind, tasks)
    if kind in BOUNDED:
        patterns = [(0.5,) * tasks, (0.9,) * tasks, patterns[-1]]
    return max(separations(kind, levels, levels, seeds, 1000) for levels in patterns)


def print_coverage():
    names = ["Mean", "Median", "IQM", "Gap", "Improvement", "Successful seeds"]
    designs = [("0 or 1", *design) for design in product(SEEDS, TASKS)]
    designs += [(kind, 5, tasks) for kind in list(SCORES)[1:] for tasks in TASKS]
    _print(["Scores", "Seeds", "Tasks", *names], ([*d, *_least_coverage(*d)] for d in designs))


def print_separations():
    header = ["1 task", "3 tasks", "10 tasks"]
    designs = [("0 or 1", seeds) for seeds in SEEDS] + [("0 or about 0.97", 5), ("Normal", 5)]
    _print(
        ["Scores", "Seeds", *header],
        ([*design, *(_false_leaders(*design, tasks) for tasks in TASKS)] for design in designs),
    )
    _print(
        ["Chances of success", *header],
        (
            [
                f"{a} against {b}",
                *(separations("0 or 1", (a,) * n, (b,) * n, 5, 500) for n in TASKS),
            ]
            for a, b in ((1, 0), (0.9, 0.1), (0.8, 0.3))
        ),
    )


def print_bounds():
    _print(
        ["Scores", *(f"{seeds} seeds" for seeds in SEEDS)],
        ([kind, *(bounds_held(kind, 0.7, seeds, 4000) for seeds in SEEDS)] for kind in SCORES),
    )


if __name__ == "__main__":
    print_coverage()
    print_separations()
    print_bounds()
