"""A run from its first epoch to its results, across any number of jobs."""
