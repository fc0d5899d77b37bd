"""Graphs with fitted families: fitting, sampling and inference."""
