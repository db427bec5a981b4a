"""The gates: whether a change made scores worse, and whether it made training slower."""
