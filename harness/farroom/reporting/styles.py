"""One colour, marker and dash per agent, the same in every figure and table."""

from collections.abc import Iterable
from dataclasses import dataclass

# Okabe and Ito's colours, then Paul Tol's muted ones. No thirteen colours are all distinct to every
# reader, so each agent also has a marker and a dash.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#222222"),
    *("#882255", "#999933", "#332288", "#888888", "#117733", "#AA4499"),
)
MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼", "P": "✚", "X": "✖"}
DASHES: tuple[tuple[float, ...], ...] = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2))


@dataclass(frozen=True)
class Style:
    colour: str
    marker: str
    dashes: tuple[float, ...]

    @property
    def symbol(self) -> str:
        return MARKERS[self.marker]


def assign_styles(agents: Iterable[str]) -> dict[str, Style]:
    markers = list(MARKERS)
    return {
        agent: Style(
            COLOURS[number % len(COLOURS)],
            markers[number % len(markers)],
            DASHES[number // len(markers) % len(DASHES)],
        )
        for number, agent in enumerate(agents)
    }
