"""DQN with random network distillation."""

from farroom_agents.bonuses.rnd import RND
from farroom_agents.composition import with_bonus
from farroom_agents.learners.dqn import DQN

DQNRND = with_bonus(DQN, RND, {"vector": {"bonus_weight": 0.5}})
