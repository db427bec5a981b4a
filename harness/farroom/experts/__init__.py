"""Experts from outside the environment: action files, Minari data sets and saved policies."""
