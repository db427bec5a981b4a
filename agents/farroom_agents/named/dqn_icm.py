"""DQN with the intrinsic curiosity module."""

from farroom_agents.bonuses.icm import ICM
from farroom_agents.composition import with_bonus
from farroom_agents.learners.dqn import DQN

DQNICM = with_bonus(DQN, ICM)
