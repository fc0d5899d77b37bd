"""Jobs on given networks: comparing, scoring and sampling them."""

import math
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

import numpy as np

from islands.api.frames import sampled_frame
from islands.api.keywords import Location, Pairs, ScoreKeywords, spelled_out
from islands.api.result import Result, load
from islands.console import warn
from islands.errors import InputError, warn_caller
from islands.files import adopt, write_csv
from islands.formats.importing import read_model
from islands.graphs import comparison
from islands.graphs.extension import extended, is_extension
from islands.graphs.structure import Arc, Structure
from islands.imputation.completion import complete_from
from islands.models.model import Model, random_model
from islands.models.sampling import sampling_plan, write_sample
from islands.runs.build_problem import fit_schema, read_table
from islands.runs.given_graphs import read_graph
from islands.runtime.memory import refuse_large_table
from islands.schema.arcs import numbered_arcs, refuse_cycle
from islands.schema.dataset import Dataset
from islands.schema.description import short_form, warnings_of
from islands.scores import choose_score
from islands.scores.settings import Scoring
from islands.settings import parse_value
from islands.tables.limits import MAX_COLUMNS, check_shape
from islands.tables.settings import Reading
from islands.tasks.knowledge_options import graph_source
from islands.tasks.options import Options, parse_options
from islands.tasks.warm_up import Compiler

if TYPE_CHECKING:
    from pandas import DataFrame


Graph = Result | Pairs


def _structure(graph: Graph, role: str, known: Collection[str] = ()) -> tuple[Structure, str]:
    """The graph, and what to call it. A run stands for its DAG."""
    if isinstance(graph, Result):
        return Structure(graph.variables, graph.arcs), f"the {role}"
    source = parse_value(role, graph, graph_source)
    structure, name = (
        read_graph(source, known),
        source if isinstance(source, str) else f"the {role}",
    )
    refuse_cycle([*structure.directed, *(e for e in structure.undirected if e[0] == e[1])], name)
    return structure, name


def _variables(structure: Structure) -> set[str]:
    return {*structure.names, *(name for arc in structure.arcs for name in arc)}


def _check_variables(paths: Sequence[str], structures: Sequence[Structure]) -> None:
    first, second = map(_variables, structures)
    if first and second and not first & second:
        raise InputError(f"{paths[0]} and {paths[1]} have no variable in common")
    for path, structure, others in zip(paths, structures, (second, first), strict=True):
        if structure.names and (absent := sorted(others - set(structure.names))):
            warn(f"{path} lacks {len(absent):,} of the other's variables, such as {absent[0]!r}")


def compare(found: Graph, reference: Graph) -> comparison.Comparison:
    """How far one network is from another.

    >>> fewer = islands.learn(garden, max_parents=1, epochs=2)
    >>> islands.compare(fewer, result).skeleton.recall
    0.75
    """
    first, name = _structure(found, "graph")
    second, other_name = _structure(reference, "reference")
    _check_variables([name, other_name], [first, second])
    return comparison.compare(first, second)


def _with_identities_directed(graph: Structure, dataset: Dataset) -> Structure:
    """Point the undirected edges of an identity, as in cpdag.csv, into its derived column."""
    derived = (variable for variable in dataset.variables if not variable.states)
    into = {(source, variable.name) for variable in derived for source in variable.sources}
    arcs = [
        arc[::-1] if arc in graph.undirected and arc[::-1] in into else arc for arc in graph.arcs
    ]
    return Structure(graph.names, arcs, graph.undirected.intersection(arcs) - into)


@dataclass
class GraphScore:
    score: float
    kind: str
    arcs: int
    rows: int
    imputed_cells: int
    notes: list[str]  # on how the table was read


@spelled_out
def score(table: Any, graph: Graph, **options: Unpack[ScoreKeywords]) -> GraphScore:
    """Score a given graph on a table, whose missing cells are drawn from that graph.

    >>> round(islands.score(garden, result).score, 3) == round(result.score, 3)
    True
    """
    quiet = options.pop("quiet", True)
    settings = Options.of(**parse_options(options, (Reading, Scoring)), quiet=quiet)
    reading, scoring = settings.reading, settings.scoring
    dataset = read_table(table, settings)
    refuse_large_table(choose_score(scoring, dataset).table_bytes)
    structure, name = _structure(graph, "graph", dataset.names)
    fit_schema(dataset, settings)
    structure = _with_identities_directed(structure, dataset)
    if not is_extension(dag := extended(structure), structure):
        raise InputError(f"{name} stands for no DAG: to direct its edges would make a new collider")
    arcs = numbered_arcs(dag, dataset, name)
    chosen, cells = choose_score(scoring, dataset), dataset.data
    compiler = Compiler(chosen, None if quiet else "islands")
    compiler.scoring()
    if dataset.n_missing:
        compiler.imputing()
        cells = complete_from(chosen, cells, arcs)
    if not math.isfinite(total := chosen.of_graph(cells, arcs)):
        raise InputError(f"a node of {name} has too many parents to be scored")
    for line in warnings_of(dataset, reading.missing):
        warn_caller(line)
    notes = short_form(dataset, reading.missing)[1:]
    return GraphScore(total, scoring.score, len(arcs), dataset.n_rows, dataset.n_missing, notes)


def _source(network: Result | Location | int, rng: np.random.Generator) -> Result | Model:
    if isinstance(network, Result):
        return network
    if network == "garden" and not Path("garden").exists():
        return read_model(Path(__file__).with_name("garden.json"))
    if not isinstance(network, str | os.PathLike | Integral):
        raise InputError(f"cannot draw rows from {type(network).__name__}: it has no probabilities")
    if isinstance(network, os.PathLike) or (isinstance(network, str) and not network.isdecimal()):
        return load(network) if Path(network).is_dir() else read_model(Path(network))
    if not 2 <= int(network) <= MAX_COLUMNS:
        raise InputError(f"a random network has from 2 to {MAX_COLUMNS:,} variables")
    return random_model(int(network), rng)


@overload
def sample(
    network: Result | Location | int,
    rows: int,
    *,
    seed: int = 0,
    return_arcs: Literal[False] = False,
) -> "DataFrame": ...
@overload
def sample(
    network: Result | Location | int, rows: int, *, seed: int = 0, return_arcs: Literal[True]
) -> tuple["DataFrame", list[Arc]]: ...
def sample(
    network: Result | Location | int, rows: int, *, seed: int = 0, return_arcs: bool = False
) -> "DataFrame | tuple[DataFrame, list[Arc]]":
    """Draw rows from a run, a network's file, or a random network of so many variables.

    "garden" names the tutorial's network, which is invented.

    >>> frame, true_arcs = islands.sample(20, rows=100, return_arcs=True)
    >>> frame.shape
    (100, 20)
    """
    n_rows, rng = sampling_plan(rows, seed)
    source = _source(network, rng)
    model = source.model if isinstance(source, Result) else source
    variables = source.record.problem.dataset.variables if isinstance(source, Result) else []
    frame = sampled_frame(model, n_rows, rng, variables)
    return (frame, model.arcs) if return_arcs else frame


def sample_to_file(network: str, rows: Any, out: Path, seed: Any = 0, force: bool = False) -> Path:
    """Write the rows to `out`, a part at a time. Returns the file that has their true arcs."""
    n_rows, rng = sampling_plan(rows, seed)
    table = Path(out.name.removesuffix(".gz"))
    if table.suffix not in (".csv", ".tsv"):
        raise InputError(f"--out must end in .csv or .tsv, with or without .gz, not {out}")
    arcs_file = out.with_name(table.stem + ".true.csv")
    for path in (out, arcs_file):
        if path.exists() and not force:
            raise InputError(f"{path} exists; choose another --out, or give --force")
    source = _source(network, rng)
    model = source.model if isinstance(source, Result) else source
    check_shape("the sample", n_rows, len(model.names))
    write_sample(out, model, n_rows, rng)
    adopt(arcs_file)  # if there is one, --force has given it up
    write_csv(arcs_file, ("from", "to"), model.arcs)
    return arcs_file
