"""A run across all its jobs: its folder, its checkpoints and its result files."""
