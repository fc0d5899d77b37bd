"""What carries a task: the ranks, the clock, signals and progress."""
