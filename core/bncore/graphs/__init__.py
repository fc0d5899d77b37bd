"""Graphs stored as arrays, and the constraints on their arcs."""
