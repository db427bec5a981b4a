"""Agents that learn from an expert and never see the task's reward."""
