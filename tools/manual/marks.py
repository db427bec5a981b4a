"""Marks in Markdown that say where a figure or a table comes from.

    <!--= mean noisy-tv quiet-0 ppo-rnd success -->21%<!--/-->

The first word names a function below, and the others are its arguments. Its result replaces what
stands between the two comments. A mark that begins a line must hold a table or a list.
"""

import re

from tools.manual import figures, protocols

MARK = re.compile(r"(<!--= (.+?) -->).*?(<!--/-->)", re.DOTALL)
WRITERS = {
    writer.__name__: writer
    for writer in (
        figures.mean,
        figures.each,
        figures.grid,
        figures.table,
        figures.seeds,
        figures.outcomes,
        figures.leaderboard,
        figures.verdicts,
        figures.doubts,
        figures.run,
        figures.speed,
        protocols.tasks,
    )
}


def filled(page: str) -> str:
    def fill(mark: re.Match[str]) -> str:
        name, *arguments = mark[2].split()
        written = WRITERS[name](*arguments)
        return mark[1] + (f"\n\n{written}\n\n" if "\n" in written else written) + mark[3]

    return MARK.sub(fill, page)


def unmarked(page: str) -> str:
    return MARK.sub("", page)
