"""Rows drawn from a model, as a file."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np

from islands.files import as_text_cell, csv_writer, replacing
from islands.models.model import Model
from islands.settings import parse_value, whole
from islands.tables.limits import MAX_ROWS

_CELLS_AT_ONCE = 10_000_000


def sampling_plan(rows: Any, seed: Any) -> tuple[int, np.random.Generator]:
    n_rows = parse_value("rows", rows, whole(1, MAX_ROWS))
    return n_rows, np.random.default_rng(parse_value("seed", seed, whole(0)))


def write_sample(path: Path, network: Model, n_rows: int, rng: np.random.Generator) -> None:
    labels = np.array(
        [as_text_cell(s) for states in network.states for s in states] + [""], np.object_
    )
    first_label = np.cumsum([0, *map(len, network.states[:-1])])
    batch = _CELLS_AT_ONCE // len(network.names)
    opener = gzip.open if path.suffix == ".gz" else open
    with replacing(path) as draft, opener(draft, "wt", encoding="utf-8", newline="") as file:
        delimiter = "\t" if ".tsv" in path.suffixes else ","
        writer = csv_writer(file, delimiter)
        writer.writerow(map(as_text_cell, network.names))
        for start in range(0, n_rows, batch):
            cells = network.sample(min(batch, n_rows - start), rng)
            rows = labels[cells.codes.T + first_label]
            rows[:, cells.continuous] = cells.values.T
            writer.writerows(row.tolist() for row in rows)  # Ctrl-C is heard between rows
