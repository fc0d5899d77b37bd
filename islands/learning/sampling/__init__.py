"""Learn from a tall table on samples of its rows, which grow as the graph settles."""
