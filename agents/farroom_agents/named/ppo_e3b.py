"""PPO with elliptical episodic bonuses."""

from farroom_agents.bonuses.e3b import E3B
from farroom_agents.composition import with_bonus
from farroom_agents.learners.ppo import PPO

PPOE3B = with_bonus(PPO, E3B)
