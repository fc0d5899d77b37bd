"""Run DirectLiNGAM with its defaults: direct_lingam.py TABLE OUT.

It writes the arcs to OUT, and prints the seconds that the search took.
"""

import sys
import time

import numpy as np
import pandas as pd
from lingam import DirectLiNGAM

if __name__ == "__main__":
    table, out = sys.argv[1:]
    frame = pd.read_csv(table)
    started = time.perf_counter()
    children, parents = np.nonzero(DirectLiNGAM().fit(frame).adjacency_matrix_)
    print(time.perf_counter() - started)
    ends = {"from": frame.columns[parents], "to": frame.columns[children]}
    pd.DataFrame(ends).to_csv(out, index=False)
