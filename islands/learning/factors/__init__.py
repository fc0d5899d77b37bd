"""Hidden factors: unmeasured roots, such as a batch or a cell's state, that act on many columns.

`stages/factors.py` is the entry. It alternates short searches with the decisions of `selection.py`,
through the phases of `position.py`. `choice.py` says how many factors a table may get, and where.
`screening.py` tells whether a table may have factors, and `low_rank.py` gives their first values.
`analysis.py` fits them given a graph, with the measured causes that `causes.py` chooses.
`rotation.py` chooses among their directions, and `posterior.py` draws their values.
`columns.py` lays the table out for those, and `extension.py` adds the values to it.

The search knows nothing of factors. To it, each is an exogenous column and a required parent.
"""
