"""Run a search of Andrey with its defaults: andrey_search.py TABLE OUT METHOD.

It writes the CPDAG to OUT, and prints the seconds that the search took.
"""

import sys
import time

import andrey
import pandas as pd

if __name__ == "__main__":
    table, out, method = sys.argv[1:]
    frame = pd.read_csv(table)
    search = getattr(andrey, method)
    started = time.perf_counter()
    graph = search(frame).structure
    print(time.perf_counter() - started)
    edges = [(start, end, kind == "directed") for start, end, kind in graph.oriented_edges()]
    pd.DataFrame(edges, columns=["from", "to", "directed"]).to_csv(out, index=False)
