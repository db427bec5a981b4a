"""Curiosity with no reward from the task (Burda et al., 2019), by RND."""

from farroom_agents.bonuses.rnd import RND
from farroom_agents.composition import with_bonus
from farroom_agents.learners.ppo import PPO
from farroom_agents.named.ppo_rnd import ON_VECTORS

RNDAlone = with_bonus(PPO, RND, {"vector": ON_VECTORS}, alone=True)
