"""Curiosity with no reward from the task (Burda et al., 2019), by ICM."""

from farroom_agents.bonuses.icm import ICM
from farroom_agents.composition import with_bonus
from farroom_agents.learners.ppo import PPO

ICMAlone = with_bonus(PPO, ICM, alone=True)
