"""PPO with NovelD."""

from farroom_agents.bonuses.noveld import NovelD
from farroom_agents.composition import with_bonus
from farroom_agents.learners.ppo import PPO

PPONovelD = with_bonus(PPO, NovelD)
