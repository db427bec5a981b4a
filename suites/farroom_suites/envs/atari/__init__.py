"""Atari 2600 games on ale-py, with rooms, cells and an expert read from RAM."""
