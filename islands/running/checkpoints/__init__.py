"""A run's checkpoints: their format, their files and their folder."""
