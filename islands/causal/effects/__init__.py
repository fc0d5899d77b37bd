"""Total effects: the graph says what to adjust for, and the rows give the estimate."""
