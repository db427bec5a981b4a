"""DQN with a count bonus."""

from farroom_agents.bonuses.counts import Counts
from farroom_agents.composition import with_bonus
from farroom_agents.learners.dqn import DQN

DQNCount = with_bonus(DQN, Counts)
