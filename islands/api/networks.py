"""Jobs on given networks: comparing, scoring and sampling them."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from islands.api.result import load
from islands.console import warn
from islands.data.arcs import numbered_arcs
from islands.data.description import short_form
from islands.data.limits import MOST_COLUMNS, MOST_ROWS, check_shape
from islands.data.settings import Reading
from islands.errors import InputError
from islands.files import adopt, write_csv
from islands.graphs import comparison
from islands.graphs.structure import Structure
from islands.models.importing import read_model, read_structure
from islands.models.model import Model, random_model
from islands.models.sampling import write_sample
from islands.runs.posing import fit_schema, read_table
from islands.scores import choose_score
from islands.scores.settings import Scoring
from islands.search.imputation import complete_from
from islands.search.warm_up import Compiler
from islands.settings import parse_value, whole
from islands.tasks.options import Options, parse_options


def _structure(path: Path, known: Collection[str] = ()) -> Structure:
    return load(path).structure if path.is_dir() else read_structure(path, known)


def _variables(structure: Structure) -> set[str]:
    return {*structure.names, *(name for arc in structure.arcs for name in arc)}


def _check_variables(paths: list[Path], structures: list[Structure]) -> None:
    first, second = map(_variables, structures)
    if first and second and not first & second:
        raise InputError(f"{paths[0]} and {paths[1]} have no variable in common")
    for path, structure, others in zip(paths, structures, (second, first), strict=True):
        if structure.names and (absent := sorted(others - set(structure.names))):
            warn(f"{path} lacks {len(absent):,} of the other's variables, such as {absent[0]!r}")


def compare(found: Path, reference: Path) -> comparison.Comparison:
    """How far one network is from another."""
    structures = [_structure(found), _structure(reference)]
    _check_variables([found, reference], structures)
    return comparison.compare(*(structure.arcs for structure in structures))


@dataclass
class GraphScore:
    score: float
    kind: str
    arcs: int
    rows: int
    imputed_cells: int
    notes: list[str]  # on how the table was read


def score(table: Any, graph: Path, *, quiet: bool = True, **options: Any) -> GraphScore:
    """Score a given graph on a table, whose missing cells are drawn from that graph."""
    settings = Options.of(**parse_options(options, (Reading, Scoring)), quiet=quiet)
    reading, scoring = settings.reading, settings.scoring
    dataset = fit_schema(read_table(table, settings), settings)
    arcs = numbered_arcs(_structure(graph, dataset.names).arcs, dataset, str(graph))
    chosen, cells = choose_score(scoring, dataset), dataset.cells
    compiler = Compiler(chosen, None if quiet else "islands")
    compiler.scoring()
    if dataset.n_blank:
        compiler.imputing()
        cells = complete_from(chosen, cells, arcs)
    if not math.isfinite(total := chosen.of_graph(cells, arcs)):
        raise InputError(f"a node of {graph} has too many parents to be scored")
    notes = short_form(dataset, reading.missing)[1:]
    return GraphScore(total, scoring.score, len(arcs), dataset.n_rows, dataset.n_blank, notes)


def _model(network: str, rng: np.random.Generator) -> Model:
    if not network.isdecimal():
        return load(network).model if Path(network).is_dir() else read_model(Path(network))
    if not 2 <= int(network) <= MOST_COLUMNS:
        raise InputError(f"a random network has from 2 to {MOST_COLUMNS:,} variables")
    return random_model(int(network), rng)


def sample(network: str, rows: Any, out: Path, seed: Any = 0, force: bool = False) -> Path:
    """Write rows drawn from a network to `out`. Returns the file that has their true arcs."""
    n_rows = parse_value("rows", rows, whole(1, MOST_ROWS))
    rng = np.random.default_rng(parse_value("seed", seed, whole(0)))
    table = Path(out.name.removesuffix(".gz"))
    if table.suffix not in (".csv", ".tsv"):
        raise InputError(f"--out must end in .csv or .tsv, with or without .gz, not {out}")
    arcs_file = out.with_name(table.stem + ".true.csv")
    for path in (out, arcs_file):
        if path.exists() and not force:
            raise InputError(f"{path} exists; choose another --out, or give --force")
    model = _model(network, rng)
    check_shape("the sample", n_rows, len(model.names))
    write_sample(out, model, n_rows, rng)
    adopt(arcs_file)  # if there is one, --force has given it up
    write_csv(arcs_file, ("from", "to"), model.arcs)
    return arcs_file
