"""Graphs with fitted families: fitting, sampling and network files."""
