"""Measure accuracy against the true graph, for bootstrap strengths and large continuous tables."""

from argparse import Namespace

import numpy as np
import pandas as pd

import islands
from scripts.linear_tables import linear_table
from scripts.measuring import markdown, run_islands
from scripts.tables import sampled, standard_network

_BANDS = (0.5, 0.7, 0.9, 1.0)
_REPLICATES = 50


def confidence(_: Namespace) -> str:
    """Count how many of the pairs in each band of strength are adjacent in the true graph."""
    rows: list[list[object]] = []
    totals = np.zeros((2, len(_BANDS) - 1), np.int64)
    for name in ("alarm", "insurance", "hepar2", "win95pts", "andes"):
        for n_rows in (500, 5000):
            table = sampled(f"{name}-{n_rows}", standard_network(name), n_rows)
            found = islands.bootstrap(table.path, replicates=_REPLICATES).strength
            found = found[found["from"] < found["to"]]
            true = set(map(frozenset, table.true_arcs or ()))
            is_true = [
                frozenset(pair) in true for pair in zip(found["from"], found["to"], strict=True)
            ]
            bands = pd.Series(is_true, found.index).groupby(
                pd.cut(found.strength, _BANDS), observed=False
            )
            counts = np.array([bands.sum(), bands.count()])
            totals += counts
            rows.append([name, n_rows, *(f"{right} of {n}" for right, n in counts.T)])
    rows.append(["all", None, *(f"{right / n:.0%}" for right, n in totals.T)])
    return markdown(["network", "rows", "0.5 to 0.7", "0.7 to 0.9", "above 0.9"], rows)


def knock_outs(_: Namespace) -> str:
    """Learn 1,000 continuous variables, each knocked out in 20 rows, with 2,000 control rows."""
    table = linear_table(1000, 3, 2000, rows_per_knock_out=20)
    result, measured = run_islands(table.path, "--interventions", "set", "--time-limit", 10)
    found = islands.compare(result.arcs, table.true_file)
    right = found.arcs.precision / found.skeleton.precision
    row = [f"{measured.seconds:.0f}", f"{found.skeleton.f:.3f}", f"{right:.1%}"]
    return markdown(["whole command, s", "skeleton F", "the right way round"], [row])


def wide(_: Namespace) -> str:
    """Learn 20,000 continuous variables of mean degree 2 from 500 rows, on two ranks."""
    table = linear_table(20_000, 2, 500)
    result, measured = run_islands(table.path, "--time-limit", 20, ranks=2)
    found = islands.compare(result.arcs, table.true_file)
    row = [f"{measured.seconds:.0f}", f"{found.skeleton.f:.3f}", measured.megabytes]
    return markdown(["whole command, s", "skeleton F", "peak MB, rank 0"], [row])
