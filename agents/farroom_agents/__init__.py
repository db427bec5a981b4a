"""farroom's built-in agents."""

CATALOGUE = {
    "agents": {
        "random": "farroom_agents.random_agent:RandomAgent",
        "dqn": "farroom_agents.named:DQNAgent",
        "dqn-count": "farroom_agents.named:DQNCount",
        "dqn-icm": "farroom_agents.named:DQNICM",
        "dqn-rnd": "farroom_agents.named:DQNRND",
        "ppo": "farroom_agents.named:PPOAgent",
        "ppo-count": "farroom_agents.named:PPOCount",
        "ppo-icm": "farroom_agents.named:PPOICM",
        "ppo-rnd": "farroom_agents.named:PPORND",
        "ppo-forward": "farroom_agents.named:PPOForward",
        "bc": "farroom_agents.imitation.bc:BC",
        "dagger": "farroom_agents.imitation.dagger:DAgger",
        "gail": "farroom_agents.imitation.gail:GAIL",
    },
}
