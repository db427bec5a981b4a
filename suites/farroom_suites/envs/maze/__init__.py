"""The noisy-TV maze."""
