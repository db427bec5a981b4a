"""Registers farroom's own environments with Gymnasium when imported, as Gymnasium expects.

`gymnasium.make("farroom_suites.gym:farroom/Maze-v0")` does the importing itself.
"""

import gymnasium

from farroom_suites import CATALOGUE

for _name in ("maze", "platformer"):
    gymnasium.register(
        f"farroom/{_name.title()}-v0",
        entry_point="farroom_suites.envs.gym_wrapper:GymWrapper",
        kwargs={"environment": CATALOGUE["environments"][_name]},
    )
