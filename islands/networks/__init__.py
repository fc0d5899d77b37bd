"""Learned and given networks: equivalence, comparison, probabilities and file formats."""
