"""Our Atari learning curves beside published ones, against frames."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

import pandas as pd

from farroom.reporting import plots
from farroom.reporting.charts import Chart, Line, Panel, numbers
from farroom.reporting.styles import grey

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
LABEL = "{}: published, from pixels"
STYLES = {LABEL.format("DreamerV3"): grey((4, 2), "o"), LABEL.format("PPO"): grey((1, 2), "s")}


def chart(task: str, protocol: Mapping[str, Any], points: pd.DataFrame) -> Chart | None:
    """One task's curves, if its game has published ones."""
    game, skip = str(protocol.get("env.game")), protocol.get("env.frame_skip")
    if not skip or (game, "DreamerV3") not in CURVES or not points["step"].any():
        return None
    frames = points.assign(step=points["step"] * skip, training_s=math.nan)
    (ours,) = plots.curves(task, frames, ["score"]).panels
    marks = [million * 1e6 for million in MILLION_FRAMES]
    shown = bisect_left(marks, frames["step"].max()) + 1
    theirs = [
        Line(LABEL.format(agent), numbers(marks[:shown]), numbers(scores[:shown]))
        for (played, agent), scores in CURVES.items()
        if played == game
    ]
    return Chart("frames", [task], [Panel("Score", "Frames", ours.lines + theirs)])
