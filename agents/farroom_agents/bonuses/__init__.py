"""Exploration bonuses. Each works on either learner."""
