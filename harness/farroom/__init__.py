"""A benchmark and evaluation harness for sparse-reward exploration and imitation learning."""
