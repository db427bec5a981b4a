"""PPO with a count bonus."""

from farroom_agents.bonuses.counts import Counts
from farroom_agents.composition import with_bonus
from farroom_agents.learners.ppo import PPO

PPOCount = with_bonus(PPO, Counts)
