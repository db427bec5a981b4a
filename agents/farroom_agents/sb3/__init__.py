"""Stable-Baselines3's learners on farroom's meter. They need the extra `sb3`."""
