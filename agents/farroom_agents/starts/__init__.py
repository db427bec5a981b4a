"""Agents that choose where their episodes begin."""
