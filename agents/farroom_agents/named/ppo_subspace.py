"""PPO with counts in random subspaces."""

from farroom_agents.bonuses.subspace import SubspaceCounts
from farroom_agents.composition import with_bonus
from farroom_agents.learners.ppo import PPO

PPOSubspace = with_bonus(PPO, SubspaceCounts)
