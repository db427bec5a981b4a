"""Environments, each with its expert and its renderer."""
