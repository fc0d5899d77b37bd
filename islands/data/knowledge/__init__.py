"""Prior knowledge: what is known about the arcs before the search begins.

The main class is `Knowledge`, in `knowledge.py`. It holds the constraints that every graph must
obey, and is all that the search, the CPDAG and the consensus see. The other modules build one.

`checking.py` makes a `Knowledge` from what the user stated by name, and refuses contradictions.
`prior.py` holds the prior probabilities of arcs, and `prior_matching.py` makes them from names.
`identities.py` finds the columns that are related by definition, such as a total and its parts.
`derived_constraints.py` adds to a `Knowledge` the constraints that such columns imply.
"""
