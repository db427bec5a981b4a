"""Estimates, intervals and tests on arrays. Seeds lie along an axis; nothing here reads a file."""
