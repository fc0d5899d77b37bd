"""Graphs in their own right: equivalence classes, distances and consensus."""
