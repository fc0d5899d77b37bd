"""A Bayesian network: its graph, and the family of each variable."""
