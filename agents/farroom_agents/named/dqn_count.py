"""DQN with a count bonus."""

from farroom_agents.bonuses.counts import Counts
from farroom_agents.composition import with_bonus
from farroom_agents.learners.dqn import DQN
from farroom_agents.parts.kinds import KINDS

DQNCount = with_bonus(DQN, Counts, {kind: {"bonus_scaling": "raw"} for kind in KINDS})
