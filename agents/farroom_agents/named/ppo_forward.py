"""PPO with a bonus for mispredicting the raw next observation."""

from farroom_agents.bonuses.forward import ForwardPrediction
from farroom_agents.composition import with_bonus
from farroom_agents.learners.ppo import PPO

PPOForward = with_bonus(PPO, ForwardPrediction)
