"""Algorithms on graphs that need no data: equivalence classes, distances and consensus."""
