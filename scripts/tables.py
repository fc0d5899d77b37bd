"""The benchmarks' tables: samples of the standard networks that pgmpy ships, and users' own."""

import argparse
import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from islands.common.files import write_csv
from islands.data.schema.arcs import Arc
from islands.formats.arc_lists import read_pairs
from islands.formats.importing import read_model
from islands.model.network import Network, random_network

FOLDER = Path("bench")
ROWS = 5000
NETWORKS = "insurance,alarm,hailfinder,hepar2,win95pts,andes,pigs,link,munin"


class BenchTable(NamedTuple):
    """A benchmark's data file, which may have its true arcs in a file beside it."""

    name: str
    path: Path

    @classmethod
    def generated(cls, name: str) -> Self:
        """Return the table of this name among those that the benchmarks draw themselves."""
        return cls(name, FOLDER / "tables" / f"{name}.csv")

    def write(self, frame: pd.DataFrame, arcs: Iterable[Arc]) -> None:
        """Write the rows and then the true arcs, whose file thus shows that both are there."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        frame.to_csv(self.path, index=False, float_format="%.7g")
        write_csv(self.true_file, ("from", "to"), arcs)

    @property
    def true_file(self) -> Path:
        """The path at which the true arcs would be."""
        return self.path.with_name(f"{self.name}.true.csv")

    @property
    def true_arcs(self) -> list[Arc] | None:
        """The true arcs, or None if they are not known."""
        return read_pairs(str(self.true_file)) if self.true_file.exists() else None

    def frame(self) -> pd.DataFrame:
        """Read the whole table."""
        return pd.read_csv(self.path, keep_default_na=False)

    @property
    def has_continuous(self) -> bool:
        """Whether any column has floating-point values in the first 100 rows."""
        return any(dtype.kind == "f" for dtype in pd.read_csv(self.path, nrows=100).dtypes)

    @property
    def n_variables(self) -> int:
        """The number of columns."""
        return len(pd.read_csv(self.path, nrows=0).columns)


def standard_file(name: str) -> Path:
    """Return the BIF file of one of the standard networks that pgmpy ships."""
    package = importlib.util.find_spec("pgmpy")
    assert package and package.origin, "the benchmarks need `pip install '.[bench]'`"
    return Path(package.origin).parent / "utils/example_models" / f"{name}.bif.gz"


def standard_network(name: str) -> Network:
    """Read one of the standard networks."""
    return read_model(standard_file(name))


def copies(network: Network, n_copies: int) -> Network:
    """Return a network that consists of independent copies of another."""
    size = len(network.names)
    numbers = range(n_copies)
    return Network.of_tables(
        [f"{name}_{copy}" for copy in numbers for name in network.names],
        network.states * n_copies,
        [[copy * size + parent for parent in row] for copy in numbers for row in network.parents],
        network.tables * n_copies,
    )


def sampled(name: str, network: Network | None = None, n_rows: int = ROWS) -> BenchTable:
    """Return a sample of a network, writing it and its true arcs on first use.

    States are written as integer codes, and the columns are shuffled. Constant columns are left
    out, because the peers refuse them.
    """
    table = BenchTable.generated(name)
    if not table.true_file.exists():
        table.path.parent.mkdir(parents=True, exist_ok=True)
        network = network or standard_network(name)
        rng = np.random.default_rng(1)
        codes = network.sample(n_rows, rng).codes
        kept = rng.permutation(np.flatnonzero(np.ptp(codes, axis=1)))
        names = [network.names[node] for node in kept]
        with table.path.open("w") as file:
            file.write(",".join(names) + "\n")
            file.writelines(",".join(map(str, row.tolist())) + "\n" for row in codes[kept].T)
        present = set(names)
        write_csv(table.true_file, ("from", "to"), (a for a in network.arcs if present >= set(a)))
    return table


def random_table(n_variables: int, n_rows: int) -> BenchTable:
    """Return a sample of a random categorical network."""
    network = random_network(n_variables, np.random.default_rng(0))
    return sampled(f"random-{n_variables}-{n_rows}", network, n_rows)


def tables_in(folder: Path | None) -> list[BenchTable]:
    """Return a folder's tables, which are named NAME.csv or NAME.csv.gz."""
    paths = sorted([*folder.glob("*.csv"), *folder.glob("*.csv.gz")]) if folder else []
    return [BenchTable(p.name.partition(".csv")[0], p) for p in paths if ".true." not in p.name]


def chosen(given: argparse.Namespace, default: str = NETWORKS) -> list[BenchTable]:
    """Return the tables that `--names` lists, or else the `default` networks and all in `--tables`.

    A name that is not in `--tables` is that of a standard network, which is sampled.
    """
    own = {table.name: table for table in tables_in(given.tables)}
    names = given.names.split(",") if given.names else dict.fromkeys([*default.split(","), *own])
    return sorted((own.get(name) or sampled(name) for name in names), key=lambda t: t.n_variables)


def table_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options that choose tables, which all the benchmarks share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--tables", type=Path, help="a folder of further tables")
    parser.add_argument("--names", help="use only these tables or standard networks")
    parser.add_argument("--jobs", type=int, default=1, help="one-core runs at a time")
    return parser
