"""Impute missing values by stochastic structural EM, before the main search."""
