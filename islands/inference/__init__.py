"""Answer questions about the cells that some rows lack. `posterior.py` is the entry."""
