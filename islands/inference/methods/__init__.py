"""The methods that answer a `Query`. `choice.py` picks the most exact one that applies."""
