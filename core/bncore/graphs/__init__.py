"""Graphs as arrays, and the rules that they must keep."""
