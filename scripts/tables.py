"""The benchmarks' tables: samples of the standard networks that pgmpy ships, and users' own."""

import importlib.util
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from islands.files import write_csv
from islands.networks.importing import read_network
from islands.networks.network import Network
from islands.tables.arcs import Arc, read_pairs

FOLDER = Path("bench")
ROWS = 5000


class BenchTable(NamedTuple):
    name: str
    path: Path

    @property
    def true_file(self) -> Path:
        return self.path.with_name(f"{self.name}.true.csv")

    @property
    def true_arcs(self) -> list[Arc] | None:
        return read_pairs(str(self.true_file)) if self.true_file.exists() else None

    @property
    def n_variables(self) -> int:
        return len(pd.read_csv(self.path, nrows=0).columns)


def standard_network(name: str) -> Network:
    package = importlib.util.find_spec("pgmpy")
    assert package and package.origin, "the benchmarks need `pip install '.[bench]'`"
    return read_network(Path(package.origin).parent / "utils/example_models" / f"{name}.bif.gz")


def copies(network: Network, n_copies: int) -> Network:
    """Independent copies side by side."""
    size, numbers = len(network.names), range(n_copies)
    return Network(
        [f"{name}_{copy}" for copy in numbers for name in network.names],
        network.states * n_copies,
        [[copy * size + parent for parent in row] for copy in numbers for row in network.parents],
        network.tables * n_copies,
    )


def sampled(name: str, network: Network | None = None, n_rows: int = ROWS) -> BenchTable:
    """Integer codes in shuffled columns, without the constant ones, which the peers refuse."""
    table = BenchTable(name, FOLDER / "tables" / f"{name}.csv")
    if not table.true_file.exists():
        table.path.parent.mkdir(parents=True, exist_ok=True)
        network, rng = network or standard_network(name), np.random.default_rng(1)
        codes = network.sample(n_rows, rng)
        kept = rng.permutation(np.flatnonzero(np.ptp(codes, axis=1)))
        names = [network.names[node] for node in kept]
        with table.path.open("w") as file:
            file.write(",".join(names) + "\n")
            file.writelines(",".join(map(str, row.tolist())) + "\n" for row in codes[kept].T)
        present = set(names)
        write_csv(table.true_file, ("from", "to"), (a for a in network.arcs if present >= set(a)))
    return table


def tables_in(folder: Path | None) -> list[BenchTable]:
    """NAME.csv or NAME.csv.gz, each with NAME.true.csv where the true arcs are known."""
    paths = sorted([*folder.glob("*.csv"), *folder.glob("*.csv.gz")]) if folder else []
    return [BenchTable(p.name.partition(".csv")[0], p) for p in paths if ".true." not in p.name]


def named(name: str, folder: Path | None) -> BenchTable:
    """The user's table of that name, or else a sample of the standard network."""
    return next((table for table in tables_in(folder) if table.name == name), None) or sampled(name)
