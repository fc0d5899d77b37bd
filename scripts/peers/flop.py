"""Run FLOP at its recommended penalty: flop.py TABLE OUT RESTARTS.

It writes the CPDAG to OUT, and prints the seconds that the search took.
"""

import sys
import time

import flopsearch
import numpy as np
import pandas as pd

if __name__ == "__main__":
    table, out, restarts = sys.argv[1:]
    frame = pd.read_csv(table)
    values = np.ascontiguousarray(frame.to_numpy(float))
    started = time.perf_counter()
    marks = flopsearch.flop(values, 2.0, restarts=int(restarts))
    print(time.perf_counter() - started)
    parents, children = np.nonzero((marks == 1) | np.triu(marks == 2))
    ends = {"from": frame.columns[parents], "to": frame.columns[children]}
    pd.DataFrame(ends | {"directed": marks[parents, children] == 1}).to_csv(out, index=False)
