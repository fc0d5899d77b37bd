"""Missing values, filled in by stochastic structural EM before the search."""
