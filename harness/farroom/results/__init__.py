"""Stored results, and the DataFrames made of them. Nothing here loads torch."""
