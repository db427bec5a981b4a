"""Each learner with each bonus."""

from farroom_agents.bonuses.counts import Counts
from farroom_agents.bonuses.e3b import E3B
from farroom_agents.bonuses.forward import ForwardPrediction
from farroom_agents.bonuses.icm import ICM
from farroom_agents.bonuses.noveld import NovelD
from farroom_agents.bonuses.rnd import RND
from farroom_agents.bonuses.subspace import SubspaceCounts
from farroom_agents.composition import with_bonus
from farroom_agents.learners.dqn import DQN
from farroom_agents.learners.ppo import PPO
from farroom_agents.presets import PRESETS

DQNCount = with_bonus(DQN, Counts, PRESETS["dqn-count"])
DQNICM = with_bonus(DQN, ICM, PRESETS["dqn-icm"])
DQNRND = with_bonus(DQN, RND, PRESETS["dqn-rnd"])
PPOCount = with_bonus(PPO, Counts)
PPOICM = with_bonus(PPO, ICM, PRESETS["ppo-icm"])
PPORND = with_bonus(PPO, RND, PRESETS["ppo-rnd"])
PPOForward = with_bonus(PPO, ForwardPrediction)
PPONovelD = with_bonus(PPO, NovelD)
PPOE3B = with_bonus(PPO, E3B)
PPOSubspace = with_bonus(PPO, SubspaceCounts)

# Curiosity with no reward from the task (Burda et al., 2019).
ICMAlone = with_bonus(PPO, ICM, {**PRESETS["ppo-icm"], **PRESETS["icm-alone"]}, alone=True)
RNDAlone = with_bonus(PPO, RND, {**PRESETS["ppo-rnd"], **PRESETS["rnd-alone"]}, alone=True)
