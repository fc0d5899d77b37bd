"""Causal questions about a graph and its table: its tests, the sizes of effects, and its PAG."""
