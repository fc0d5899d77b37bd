"""Measure accuracy on continuous tables with known graphs, which `--tables` supplies."""

import time
from argparse import Namespace
from collections.abc import Iterable
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

import islands
from islands.schema.arcs import Arc
from scripts.measuring import markdown
from scripts.tables import BenchTable, tables_in

_SAME_SCORE = 1.0  # nats


def _chosen(given: Namespace) -> list[BenchTable]:
    tables = [table for table in tables_in(given.tables) if table.true_file.exists()]
    return [table for table in tables if not given.names or table.name in given.names.split(",")]


def _distance(arcs: Iterable[Arc], table: BenchTable) -> int:
    """Count the pairs of variables whose arcs differ from the true ones, which may have cycles."""
    return len(set(map(frozenset, set(arcs) ^ set(table.true_arcs or ()))))


def _learned(table: BenchTable, given: Namespace) -> list[str]:
    """Return the medians, over the seeds, of the distance and of the time to the final score."""
    distances = []
    seconds = []
    for seed in range(given.seeds):
        result = islands.learn(table.path, seed=seed, time_limit=given.seconds)
        goal = result.history[-1][2] - _SAME_SCORE
        distances.append(_distance(result.arcs, table))
        seconds.append(next(row[0] for row in result.history if row[2] >= goal))
    return [f"{median(distances):g}", f"{median(seconds):.3f}"]


def known(given: Namespace) -> str:
    """Give the distance of each table's learned DAG from its true graph."""
    rows = [[t.name, len(t.true_arcs or ()), *_learned(t, given)] for t in _chosen(given)]
    return markdown(["table", "true arcs", "distance", "s"], rows)


def direct_lingam(given: Namespace) -> str:
    """Compare with DirectLiNGAM, on one core."""
    from lingam import DirectLiNGAM  # no other study needs it installed

    rows = []
    for table in _chosen(given):
        frame = table.frame()
        started = time.perf_counter()
        with threadpool_limits(1):
            children, parents = np.nonzero(DirectLiNGAM().fit(frame).adjacency_matrix_)
        seconds = time.perf_counter() - started
        distance = _distance(
            zip(frame.columns[parents], frame.columns[children], strict=True), table
        )
        rows.append([table.name, distance, f"{seconds:.1f}", *_learned(table, given)])
    return markdown(["table", "DirectLiNGAM: distance", "s", "islands: distance", "s"], rows)
