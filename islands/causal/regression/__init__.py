"""Cross-fitted predictions from a stack of models, on which the estimates of total effects rest."""
