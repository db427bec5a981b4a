"""Small tasks, each built around one way in which cloning an expert fails."""
