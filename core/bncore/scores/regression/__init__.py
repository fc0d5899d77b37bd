"""Regressions that pass over a family's rows: additive models, and logistic ones."""
