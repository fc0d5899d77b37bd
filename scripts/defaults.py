"""Compare solvers at their defaults, by distance from the true graph and held-out likelihood."""

import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

import islands
from islands.data.schema.arcs import Arc, numbered_arcs
from islands.model.graphs.extension import extended
from islands.running.given_graphs import read_graph
from scripts.flop_race import FLOP_RESTARTS, run_flop
from scripts.measuring import markdown, measure
from scripts.solvers import PEER_FOLDER
from scripts.tables import FOLDER, BenchTable

_HELD_OUT = 0.2


def _run_peer(peer: str, rows: pd.DataFrame, table: Path, arcs: Path, patience: float) -> bool:
    """Run a peer, and return whether it accepts such a table and finishes in time."""
    is_continuous = [dtype.kind == "f" for dtype in rows.dtypes]
    if peer == "flop":
        is_fit = all(is_continuous) and len(rows) > len(rows.columns)
        return is_fit and run_flop(table, arcs, FLOP_RESTARTS, patience) is not None
    if peer == "bnlearn":
        return bool(
            measure(["Rscript", PEER_FOLDER / "tabu.R", table, arcs, "default", 0], patience)
        )
    command = [sys.executable, PEER_FOLDER / "climb.py", peer, table, arcs]
    return not any(is_continuous) and measure(command, patience) is not None


def _likelihood(ours: islands.Result, graph: list[Arc], unseen: pd.DataFrame) -> float:
    """Return the held-out log-likelihood of a graph, fitted as islands fits its own."""
    arcs = numbered_arcs(graph, ours.record.problem.dataset, "a peer's graph")
    return islands.Result(replace(ours.record, arcs=arcs)).evaluate(unseen).log_likelihood


def _row(table: BenchTable, peers: list[str], seconds: float, patience: float) -> list[object]:
    frame = table.frame()
    file = FOLDER / "learned-from.csv"
    arcs = FOLDER / "peer-arcs.csv"
    unseen = frame.sample(frac=_HELD_OUT, random_state=0)
    rows = frame.drop(unseen.index)
    rows = rows.loc[:, rows.nunique() > 1]  # the peers refuse constants
    rows.to_csv(file, index=False)
    ours = islands.learn(file, time_limit=seconds)
    graphs: list[list[Arc] | None] = [ours.arcs]
    for peer in peers:
        has_ended = _run_peer(peer, rows, file, arcs, patience)
        graphs.append(extended(read_graph(str(arcs))) if has_ended else None)
    truth = table.true_arcs
    distances = [
        None if g is None or truth is None else islands.compare(g, truth).shd for g in graphs
    ]
    likelihoods = [None if g is None else f"{_likelihood(ours, g, unseen):.2f}" for g in graphs]
    return [table.name, *distances, *likelihoods]


def defaults(tables: list[BenchTable], peers: list[str], seconds: float, patience: float) -> str:
    """Run the comparison on each table, and return a Markdown table."""
    columns = [f"{fact}: {s}" for fact in ("distance", "likelihood") for s in ("islands", *peers)]
    return markdown(
        ["table", *columns], [_row(table, peers, seconds, patience) for table in tables]
    )
