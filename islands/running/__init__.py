"""Carry out a run across its jobs and ranks, and keep its folder."""
