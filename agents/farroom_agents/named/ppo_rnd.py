"""PPO with random network distillation.

Unlike the paper, on a tensor program's vectors the bonus is normalised by its recent returns only.
The predictor's error falls a thousandfold on so small a world, and dividing by the deviation of all
returns would sink the bonus below the noise of the values.
"""

from farroom_agents.bonuses.rnd import RND
from farroom_agents.composition import with_bonus
from farroom_agents.learners.ppo import PPO

ON_VECTORS = {
    "bonus_memory": 8192,
    "bonus_weight": 0.2,
    "bonus_share": 0.5,
    "bonus_learning_rate": 1e-3,
}

PPORND = with_bonus(PPO, RND, {"vector": ON_VECTORS})
