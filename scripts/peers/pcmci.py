"""Run PCMCI+ with partial correlations, three lags and α = 0.01: pcmci.py TABLE OUT.

It writes the summary graph to OUT, and prints the seconds that the search took.
"""

import sys
import time

import numpy as np
import pandas as pd
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

if __name__ == "__main__":
    table, out = sys.argv[1:]
    frame = pd.read_csv(table)
    started = time.perf_counter()
    solver = PCMCI(DataFrame(frame.to_numpy(float)), ParCorr())
    marks = solver.run_pcmciplus(tau_max=3, pc_alpha=0.01)["graph"]
    print(time.perf_counter() - started)
    is_arc = (marks == "-->").any(axis=2)
    is_undirected = np.isin(marks, ["o-o", "x-x"]).any(axis=2) & ~(is_arc | is_arc.T)
    parents, children = np.nonzero(is_arc | np.triu(is_undirected))
    ends = {"from": frame.columns[parents], "to": frame.columns[children]}
    pd.DataFrame(ends | {"directed": is_arc[parents, children]}).to_csv(out, index=False)
