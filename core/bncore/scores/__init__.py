"""Local scores: one module for each kind, behind one interface."""
