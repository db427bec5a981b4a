"""Agents that learn to reach goals."""
