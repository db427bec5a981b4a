"""PPO with random network distillation.

Unlike the paper, the bonus is clipped rather than normalised on a tensor program's vectors.
"""

from farroom_agents.bonuses.rnd import RND
from farroom_agents.composition import with_bonus
from farroom_agents.learners.ppo import PPO

# On small tasks the first rollouts' large errors set the return's deviation for good, and dividing
# by it sinks the later bonus below the noise of the values.
PPORND = with_bonus(PPO, RND, {"vector": {"bonus_scaling": "clipped"}})
