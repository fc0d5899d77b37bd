"""What a run is about, what it has found, and the tasks that find it."""
