"""The distribution of one variable given its parents. `family.py` has the interface."""
