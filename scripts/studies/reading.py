"""Measure the time and memory needed to read a continuous table, against pandas.read_csv."""

import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np

from scripts.measuring import markdown, measure

_SHAPES = ((2000, 2000), (200_000, 50), (500, 20_000))  # rows, columns
_REPEATS = 2
_PROGRAM = """
import sys, time, pandas
from islands.data.schema.reading import read_dataset
from islands.data.tables.settings import Reading
path = sys.argv[1]
started = time.perf_counter()
{}
print(time.perf_counter() - started)
"""


def _cost(statement: str, path: Path) -> tuple[float, float]:
    """Return the minimum seconds and the peak MB of new processes that run the statement."""
    command = [sys.executable, "-c", _PROGRAM.format(statement), path]
    runs = [run for _ in range(_REPEATS) if (run := measure(command))]
    return min(float(run.output) for run in runs), max(run.megabytes for run in runs)


def reading(_: Namespace) -> str:
    """Read normal values with nine digits. Memory is counted above that of the imports."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        imports = _cost("pass", path)[1]
        for shape in _SHAPES:
            values = np.random.default_rng(0).normal(size=shape)
            header = ",".join(f"v{column}" for column in range(shape[1]))
            np.savetxt(path, values, "%.9g", ",", header=header, comments="")
            bare = _cost("pandas.read_csv(path)", path)[0]
            seconds, peak = _cost("read_dataset(path, Reading(bins=None))", path)
            name = f"{shape[0]:,} × {shape[1]:,}"
            rows.append(
                [name, f"{seconds:.2f}", f"{bare:.2f}", peak - imports, values.nbytes / 2**20]
            )
    return markdown(["rows × columns", "seconds", "`read_csv`", "MB", "the array's MB"], rows)
