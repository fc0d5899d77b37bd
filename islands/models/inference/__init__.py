"""Inference: distributions and likelihoods given the observed values in each row.

`evidence.py` completes the rows by the model's identities, and `query.py` groups the rows that pose
the same problem. `methods.py` answers each query by variable elimination, in closed form, by
quadrature or by importance sampling. Every answer is a set of weighted `Particles`.
Each method can also draw a query's unknowns together, from which `drawing.py` completes whole rows.
`table_network.py` is the compiled shortcut for a single question about probability tables.

In these modules a cell is one variable's value in one row. An unknown is a variable that has to be
summed or integrated over: the target, or one whose value is missing.
"""
