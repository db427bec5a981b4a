"""Our Atari learning curves beside published ones, against frames."""

import pandas as pd
from matplotlib import ticker
from matplotlib.figure import Figure

from farroom.reporting import figures
from farroom.results.records import TrialRecord

MILLION_FRAMES = (1, 2, 4, 6, 8, 10, 20, 50, 100, 200)
CURVES = {
    ("gravitar", "DreamerV3"): (272, 346, 549, 618, 776, 831, 2219, 4460, 6844, 12560),
    ("gravitar", "PPO"): (230, 308, 400, 514, 647, 800, 1642, 2422, 2875, 3420),
    ("montezuma_revenge", "DreamerV3"): (11, 27, 233, 312, 659, 1311, 1815, 1820, 1811, 1865),
    ("montezuma_revenge", "PPO"): (0, 0, 0, 0, 1, 24, 80, 107, 1390, 2480),
    ("pitfall", "DreamerV3"): (-100, -61, 0, 0, 0, 0, 0, 0, -1, 0),
    ("pitfall", "PPO"): (-25, -10, -16, -5, -5, -2, 0, -1, -1, -3),
    ("private_eye", "DreamerV3"): (120, 799, 882, 2473, 3404, 3398, 7752, 13871, 19701, 22987),
    ("private_eye", "PPO"): (56, 79, 94, 78, 93, 64, 79, 94, 87, 92),
    ("solaris", "DreamerV3"): (1589, 2054, 2406, 2722, 2094, 2340, 2310, 4328, 5099, 4579),
    ("solaris", "PPO"): (2376, 2358, 2196, 2177, 2471, 2515, 2358, 2559, 2333, 2372),
    ("venture", "DreamerV3"): (0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
    ("venture", "PPO"): (0, 0, 0, 0, 8, 36, 305, 758, 882, 940),
}
"""Training scores from pixels with sticky actions, as means over seeds, interpolated at those
frames. They are computed from the curves in github.com/danijar/dreamerv3 (Hafner et al., MIT)."""
DASHES = {"DreamerV3": "--", "PPO": ":"}


def figure(record: TrialRecord, points: pd.DataFrame, styles: figures.Styles) -> Figure | None:
    """One task's curves, if its game has published ones. `record` is any of its trials."""
    game, skip = str(record.protocol.get("env.game")), record.protocol.get("env.frame_skip")
    if not skip or (game, "DreamerV3") not in CURVES or not points["step"].any():
        return None
    frames = points.assign(step=points["step"] * skip)
    drawn = figures.curves(frames, ["score"], styles)
    (axes,) = drawn.axes
    marks = [0, *(million * 1e6 for million in MILLION_FRAMES)]
    last = next((mark for mark in marks if mark >= frames["step"].max()), marks[-1])
    for agent, dashes in DASHES.items():
        shown = [
            pair for pair in zip(marks[1:], CURVES[game, agent], strict=True) if pair[0] <= last
        ]
        label = f"{agent}: published, from pixels"
        axes.plot(*zip(*shown, strict=True), f".{dashes}", color="#555555", label=label)
    axes.set(xlabel="Frames", xlim=(0, 1.02 * max(last, frames["step"].max())))
    axes.autoscale(axis="y")
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5))
    axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)
    return drawn
