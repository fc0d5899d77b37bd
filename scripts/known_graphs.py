"""Compare solvers at their defaults on tables whose true graphs are known, and may have cycles."""

import subprocess
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable
from fnmatch import fnmatch
from typing import NamedTuple

import pandas as pd

import islands
from islands.data.schema.arcs import Arc
from scripts.flop_race import FLOP_RESTARTS
from scripts.measuring import markdown, measure
from scripts.solvers import PEER_FOLDER, has_bnlearn
from scripts.tables import FOLDER, BenchTable

_SAME_SCORE = 1.0  # nats
_TABLE = FOLDER / "complete.csv"
_ARCS = FOLDER / "peer-arcs.csv"
_SERIES_PEER = "PCMCI+"
# What the peers that run under `--peer-python` import.
_PACKAGES = {
    "DirectLiNGAM": "lingam",
    "Andrey BOSS": "andrey",
    "Andrey tabu": "andrey",
    _SERIES_PEER: "tigramite",
}


class Found(NamedTuple):
    """A solver's graph, without lags or arcs from a variable to itself, and its search time."""

    arcs: set[Arc]
    undirected: set[Arc]
    seconds: float

    def directed_f(self, true: Iterable[Arc]) -> float:
        """Return the F score of the arcs. An undirected edge on a true arc counts as half right."""
        true = set(true)
        n_half_right = sum(not true.isdisjoint((edge, edge[::-1])) for edge in self.undirected)
        n_right = len(self.arcs & true) + n_half_right / 2
        return 2 * n_right / (len(self.arcs) + len(self.undirected) + len(true))

    def distance(self, true: Iterable[Arc]) -> int:
        """Count the pairs of variables that are joined otherwise than in the true graph."""
        return len(set(map(frozenset, (self.arcs ^ set(true)) | self.undirected)))


def found_by(result: islands.Result) -> Found:
    """Return a run's arcs, and the time at which it came within a nat of its final score."""
    arcs = {(parent, child) for parent, child, _ in result.lagged_arcs if parent != child}
    goal = result.history[-1][2] - _SAME_SCORE
    return Found(arcs, set(), next(row[0] for row in result.history if row[2] >= goal))


def _installed_peers(python: str) -> dict[str, list[object]]:
    """Return the command of each peer that can be run, and name those that cannot."""
    files = [_TABLE, _ARCS]
    peers: dict[str, list[object]] = {
        "bnlearn": ["Rscript", PEER_FOLDER / "tabu.R", *files, "default", 0],
        "FLOP": [sys.executable, PEER_FOLDER / "flop.py", *files, FLOP_RESTARTS],
        "DirectLiNGAM": [python, PEER_FOLDER / "direct_lingam.py", *files],
        "Andrey BOSS": [python, PEER_FOLDER / "andrey_search.py", *files, "boss"],
        "Andrey tabu": [python, PEER_FOLDER / "andrey_search.py", *files, "tabu"],
        _SERIES_PEER: [python, PEER_FOLDER / "pcmci.py", *files],
    }
    if not has_bnlearn():
        del peers["bnlearn"]
    for peer, package in _PACKAGES.items():
        if subprocess.run([python, "-c", f"import {package}"], capture_output=True).returncode:
            print(f"Skipping {peer}: {python} cannot import {package} (see --peer-python).")
            del peers[peer]
    return peers


def _run_peer(command: list[object], patience: float) -> Found | str:
    """Return a peer's graph, or a word for why it has none."""
    try:
        measured = measure(command, patience)
    except RuntimeError:  # most refuse a table with no more rows than columns
        return "fails"
    if measured is None:
        return "unfinished"
    edges = pd.read_csv(_ARCS, dtype={"from": str, "to": str})
    edges = edges[edges["from"] != edges["to"]]
    is_arc = edges.get("directed", pd.Series(True, edges.index)).astype(bool)
    arcs, undirected = (
        set(zip(part["from"], part["to"], strict=True)) for part in (edges[is_arc], edges[~is_arc])
    )
    return Found(arcs, undirected, float(measured.output.split()[-1]))


def _cell(found: Found | str | None, true: list[Arc]) -> str | None:
    if not isinstance(found, Found):
        return found
    return f"{found.directed_f(true):.2f}; {found.distance(true)}; {found.seconds:.2f} s"


def _row(table: BenchTable, peers: dict[str, list[object]], given: Namespace) -> list[object]:
    is_series = any(fnmatch(table.name, pattern) for pattern in given.series.split(","))
    with warnings.catch_warnings(action="ignore", category=islands.InputWarning):
        result = islands.learn(
            table.path, time_limit=given.seconds, lags="auto" if is_series else None
        )
    # The peers take no missing values, constants or time column.
    frame = pd.read_csv(table.path)[result.variables].dropna()
    frame.loc[:, frame.nunique() > 1].to_csv(_TABLE, index=False)
    graphs: list[Found | str | None] = [found_by(result)]
    for peer, command in peers.items():
        is_suited = is_series == (peer == _SERIES_PEER) or peer == "FLOP"
        graphs.append(_run_peer(command, given.patience) if is_suited else None)
    true = table.true_arcs or []
    row: list[object] = [table.name, len(true), *(_cell(found, true) for found in graphs)]
    print(*row, sep=" | ", flush=True)
    return row


def known_graphs(tables: list[BenchTable], given: Namespace) -> str:
    """Return a Markdown table of each solver's directed F, distance and time."""
    peers = _installed_peers(given.peer_python)
    rows = [_row(table, peers, given) for table in tables]
    return markdown(["table", "true arcs", "islands", *peers], rows)
