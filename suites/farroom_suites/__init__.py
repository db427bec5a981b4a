"""farroom's built-in environments and suites."""

_ENVIRONMENTS = {
    "atari": "atari.environment:Atari",
    "beacon": "lessons.beacon:Beacon",
    "courtyard": "lessons.courtyard:Courtyard",
    "cue": "lessons.cue:Cue",
    "dungeon": "dungeon:Dungeon",
    "goal-maze": "maze.goals:GoalMaze",
    "gym": "gym_task:GymTask",
    "lane": "lessons.lane:Lane",
    "maze": "maze.environment:Maze",
    "minigrid": "minigrid:MiniGrid",
    "obstacle": "lessons.obstacle:Obstacle",
    "platformer": "platformer.environment:Platformer",
    "sentences": "sentences.environment:Sentences",
}
_SUITES = (
    *("atari-hard", "atari-hard-ram", "core", "gpu", "imitation", "minigrid", "montezuma"),
    *("montezuma-ablation", "montezuma-ram", "noisy-tv", "platformer", "quick", "regression"),
    "sparse-reward",
)

CATALOGUE = {
    "environments": {name: f"farroom_suites.envs.{at}" for name, at in _ENVIRONMENTS.items()},
    "suites": {name: f"farroom_suites:{name}.toml" for name in _SUITES},
}
