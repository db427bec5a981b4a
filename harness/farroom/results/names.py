"""Lists of tasks, agents and seeds, as people type them."""

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby


def split_names(given: str | Sequence[str] | None, whole: Collection[str]) -> list[str] | None:
    """Each `a,b` as two names. A name in `whole` keeps the commas of its own."""
    if given is None:
        return None
    names: list[str] = []
    for text in [given] if isinstance(given, str) else given:
        names += [text] if text in whole else filter(None, map(str.strip, text.split(",")))
    return names


def spans(seeds: Iterable[int]) -> str:
    """[0, 1, 2, 5] -> "0-2,5"."""
    numbered = enumerate(sorted(set(seeds)))
    runs = [[seed for _, seed in run] for _, run in groupby(numbered, lambda p: p[1] - p[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
