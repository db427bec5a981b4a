"""PPO with random network distillation."""

from farroom_agents.bonuses.rnd import RND
from farroom_agents.composition import with_bonus
from farroom_agents.learners.ppo import PPO

PPORND = with_bonus(PPO, RND)
