"""Learn a graph and its families from a table. `problem.py` says what is to be solved."""
