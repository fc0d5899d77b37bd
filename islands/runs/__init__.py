"""A run across its jobs: its folder, its checkpoints and its results."""
