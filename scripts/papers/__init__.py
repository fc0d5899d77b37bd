"""The experiments of the two papers on which the optimisers are based."""
