"""Draw a table from a network, and write its true arcs beside it."""

import csv
import gzip
from pathlib import Path

import numpy as np

from islands.cli.parsing import Parser
from islands.console import say
from islands.data.limits import MOST_COLUMNS, MOST_ROWS, check_shape
from islands.errors import InputError
from islands.files import as_text_cell, replacing, write_csv
from islands.models.importing import read_network
from islands.models.network import Network, random_network
from islands.settings import parse_value, whole

_CELLS_AT_ONCE = 10_000_000


def write_sample(path: Path, network: Network, n_rows: int, rng: np.random.Generator) -> None:
    labels = np.array([as_text_cell(s) for states in network.states for s in states], np.object_)
    first_label = np.cumsum([0, *map(len, network.states[:-1])])
    batch = _CELLS_AT_ONCE // len(network.names)
    opener = gzip.open if path.suffix == ".gz" else open
    with replacing(path) as draft, opener(draft, "wt", encoding="utf-8", newline="") as file:
        delimiter = "\t" if ".tsv" in path.suffixes else ","
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        writer.writerow(map(as_text_cell, network.names))
        for start in range(0, n_rows, batch):
            codes = network.sample(min(batch, n_rows - start), rng)
            writer.writerows(labels[codes.T + first_label].tolist())


def main(arguments: list[str]) -> None:
    parser = Parser("sample", __doc__)
    parser.add_argument(
        "network", metavar="NETWORK", help="a network file, a run, or a number of random variables"
    )
    parser.add_argument("--rows", metavar="N", required=True)
    parser.add_argument("--seed", metavar="N", default=0)
    parser.add_argument(
        "--out", metavar="FILE", type=Path, default="sample.csv",
        help=".csv, .tsv or either with .gz (default: sample.csv); the arcs go to NAME.true.csv",
    )  # fmt: skip
    parser.add_argument("--force", action="store_true", help="overwrite those files")
    parsed, _ = parser.read(arguments)
    n_rows = parse_value("rows", parsed.rows, whole(1, MOST_ROWS))
    rng = np.random.default_rng(parse_value("seed", parsed.seed, whole(0)))
    table = Path(parsed.out.name.removesuffix(".gz"))
    if table.suffix not in (".csv", ".tsv"):
        raise InputError(f"--out must end in .csv or .tsv, with or without .gz, not {parsed.out}")
    arcs_file = parsed.out.with_name(table.stem + ".true.csv")
    for path in (parsed.out, arcs_file):
        if path.exists() and not parsed.force:
            raise InputError(f"{path} exists; choose another --out, or give --force")
    if parsed.network.isdecimal():
        if not 2 <= int(parsed.network) <= MOST_COLUMNS:
            raise InputError(f"a random network has from 2 to {MOST_COLUMNS:,} variables")
        network = random_network(int(parsed.network), rng)
    else:
        network = read_network(Path(parsed.network))
    check_shape("the sample", n_rows, len(network.names))
    write_sample(parsed.out, network, n_rows, rng)
    write_csv(arcs_file, ("from", "to"), network.arcs)
    say(f"Wrote {n_rows:,} rows to {parsed.out}, and their true arcs to {arcs_file}.")
