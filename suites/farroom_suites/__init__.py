"""farroom's built-in environments and suites."""

CATALOGUE = {
    "environments": {
        "atari": "farroom_suites.envs.atari.environment:Atari",
        "dungeon": "farroom_suites.envs.dungeon:Dungeon",
        "goal-maze": "farroom_suites.envs.maze.goals:GoalMaze",
        "gym": "farroom_suites.envs.gym_task:GymTask",
        "maze": "farroom_suites.envs.maze.environment:Maze",
        "platformer": "farroom_suites.envs.platformer.environment:Platformer",
    },
    "suites": {
        name: f"farroom_suites:{name}.toml"
        for name in (
            *("montezuma", "montezuma-ram", "noisy-tv"),
            *("platformer", "quick", "regression", "sparse-reward"),
        )
    },
}
