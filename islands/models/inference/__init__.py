"""Distributions and likelihoods given the cells of each row that are known."""
