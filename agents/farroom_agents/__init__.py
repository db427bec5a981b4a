"""farroom's built-in agents."""

CATALOGUE = {
    "agents": {
        "random": "farroom_agents.random_agent:RandomAgent",
        "dqn": "farroom_agents.learners.dqn:DQN",
        "dqn-count": "farroom_agents.named.dqn_count:DQNCount",
        "dqn-icm": "farroom_agents.named.dqn_icm:DQNICM",
        "dqn-rnd": "farroom_agents.named.dqn_rnd:DQNRND",
        "ppo": "farroom_agents.learners.ppo:PPO",
        "ppo-count": "farroom_agents.named.ppo_count:PPOCount",
        "ppo-icm": "farroom_agents.named.ppo_icm:PPOICM",
        "ppo-rnd": "farroom_agents.named.ppo_rnd:PPORND",
        "ppo-forward": "farroom_agents.named.ppo_forward:PPOForward",
        "bc": "farroom_agents.imitation.bc:BC",
        "dagger": "farroom_agents.imitation.dagger:DAgger",
        "gail": "farroom_agents.imitation.gail:GAIL",
        "sb3-dqn": "farroom_agents.sb3.dqn:SB3DQN",
        "sb3-ppo": "farroom_agents.sb3.ppo:SB3PPO",
    },
}
