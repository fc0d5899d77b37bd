"""Run a peer's hill climbing under BIC: climb.py LIBRARY TABLE OUT.

It writes the arcs to OUT, and prints the seconds that the search took.
"""

import sys
import time
from collections.abc import Callable, Iterable

import pandas as pd

Search = Callable[[], Iterable[tuple[str, str]]]


def with_pyagrum(rows: pd.DataFrame) -> Search:
    """Prepare pyAgrum's search, and return a function that runs it."""
    import pyagrum

    learner = pyagrum.BNLearner(rows)
    learner.setNumberOfThreads(1)
    learner.useScoreBIC()
    learner.useNoPrior()
    learner.useGreedyHillClimbing()
    name = learner.nameFromId
    return lambda: [(name(parent), name(child)) for parent, child in learner.learnDAG().arcs()]


def with_pgmpy(rows: pd.DataFrame) -> Search:
    """Prepare pgmpy's search, and return a function that runs it."""
    from pgmpy.estimators import HillClimbSearch

    search = HillClimbSearch(rows)
    return lambda: search.estimate(scoring_method="bic-d", show_progress=False).edges()


if __name__ == "__main__":
    library, table, out = sys.argv[1:]
    frame = pd.read_csv(table, dtype=str, keep_default_na=False)
    run = {"pyagrum": with_pyagrum, "pgmpy": with_pgmpy}[library](frame)
    started = time.perf_counter()
    arcs = list(run())
    print(time.perf_counter() - started)
    pd.DataFrame(arcs, columns=["from", "to"]).to_csv(out, index=False)
