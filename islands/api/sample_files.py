"""Draw a sample from a model and write it to a file."""

import gzip
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from islands.api.keywords import seeded
from islands.common.files import as_text_cell, csv_writer, replacing
from islands.common.settings import parse_value, whole
from islands.data.schema.dataset import DataMatrix
from islands.data.tables.limits import MAX_ROWS
from islands.inference.series import simulate_series
from islands.model.network import Network

_CELLS_AT_ONCE = 10_000_000

Draw = Callable[[int, np.random.Generator], DataMatrix]  # gives that many rows


def sampling_plan(rows: Any, seed: Any) -> tuple[int, np.random.Generator]:
    """Check the user's number of rows and seed, and return that number and a random generator."""
    n_rows = parse_value("rows", rows, whole(1, MAX_ROWS))
    return n_rows, seeded(seed)


def draw_rows(network: Network, n_rows: int, rng: np.random.Generator) -> DataMatrix:
    """Draw independent rows or, from a network with lags, consecutive steps of one series."""
    if not network.n_lags:
        drawn = network.sample(n_rows, rng)
        return drawn.take_variables(np.arange(network.n_nodes)) if network.n_factors else drawn
    return network.as_data(simulate_series(network, n_rows, rng))


def write_sample(
    path: Path,
    network: Network,
    n_rows: int,
    rng: np.random.Generator,
    draw: Draw | None = None,
    order: list[int] | None = None,
) -> None:
    """Write sampled rows in batches, as CSV or TSV and with gzip, as the file's suffixes say.

    The rows are the network's own, unless `draw` gives others. So is the `order` of the nodes.
    """
    order = order or list(range(network.n_nodes))
    draw = draw or partial(draw_rows, network)
    # All variables' states are in one array, so that a single lookup labels a whole batch. The
    # extra entry keeps the lookup in range for a continuous variable, whose cells are replaced.
    texts = [as_text_cell(state) for states in network.states for state in states]
    labels = np.array([*texts, ""], np.object_)
    first_label = np.cumsum([0, *map(len, network.states[: network.n_nodes - 1])])
    batch = n_rows if network.n_lags else _CELLS_AT_ONCE // len(network.names)
    opener = gzip.open if path.suffix == ".gz" else open
    with replacing(path) as draft, opener(draft, "wt", encoding="utf-8", newline="") as file:
        delimiter = "\t" if ".tsv" in path.suffixes else ","
        writer = csv_writer(file, delimiter)
        writer.writerow(as_text_cell(network.names[node]) for node in order)
        for start in range(0, n_rows, batch):
            cells = draw(min(batch, n_rows - start), rng)
            rows = labels[cells.codes.T + first_label]
            rows[:, cells.continuous] = cells.values.T
            writer.writerows(row[order].tolist() for row in rows)  # Ctrl-C acts between rows
