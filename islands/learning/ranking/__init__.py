"""Rank arcs for follow-up, the weak ones included.

`ranks.py` combines a bootstrap's votes with each arc's posterior probability. `candidates.py` picks
the pairs that get one, and `posterior.py` computes it.
"""
