"""A side-scrolling platformer whose only reward is at the flag."""
