"""The commands that take a given graph: `compare`, `score` and `fit`."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from islands.api.fitted_network import FittedNetwork
from islands.api.keywords import Location, Pairs, ScoreKeywords, Weights, spelled_out
from islands.api.loading import load
from islands.api.result import Result, load_result
from islands.common.console import warn
from islands.common.errors import InputError, warn_caller
from islands.common.settings import parse_value
from islands.data.schema.arcs import refuse_cycle
from islands.data.schema.description import short_form, warnings_of
from islands.data.schema.timing import split_lag
from islands.data.tables.settings import Reading
from islands.learning.knowledge_options import KnowledgeOptions, graph_source
from islands.learning.options import Options, parse_options
from islands.learning.problem import Problem
from islands.learning.scores.settings import Scoring
from islands.model.graphs import comparison
from islands.model.graphs.pag import Pag
from islands.model.graphs.pag_comparison import as_pag, compare_pags
from islands.model.graphs.structure import Structure
from islands.running.build_problem import read_problem
from islands.running.fitting import fit_record, save_fit, scored_record
from islands.running.given_graphs import read_graph
from islands.running.tasks.given import FitRecord

Graph = FittedNetwork | Pairs


def _structure(
    graph: Graph, role: str, known: Collection[str] = (), **allowed: bool
) -> tuple[Structure, str]:
    """Return a graph, and a name for it in messages. A run stands for its DAG."""
    if isinstance(graph, FittedNetwork):
        return Structure(graph.variables, graph.arcs), f"the {role}"
    source = parse_value(role, graph, graph_source)
    structure = read_graph(source, known, **allowed)
    return structure, source if isinstance(source, str) else f"the {role}"


def _refuse_cycle(structure: Structure, name: str) -> None:
    loops = [(one, other) for one, other in structure.undirected if one == other]
    refuse_cycle([*structure.directed, *loops], name)


def _variables(structure: Structure) -> set[str]:
    names = (*structure.names, *(name for arc in structure.arcs for name in arc))
    return {split_lag(name)[0] for name in names}


def _check_variables(paths: Sequence[str], structures: Sequence[Structure]) -> None:
    """Refuse two graphs that share no variable, and warn if one lacks some of the other's."""
    first, second = map(_variables, structures)
    if first and second and not first & second:
        raise InputError(f"{paths[0]} and {paths[1]} have no variable in common")
    for path, structure, others in zip(paths, structures, (second, first), strict=True):
        if structure.names and (absent := sorted(others - _variables(structure))):
            warn(f"{path} lacks {len(absent):,} of the other's variables, such as {absent[0]!r}")


def _loaded(graph: Graph) -> Graph:
    """Return the result in a run's folder, or any other graph as it is."""
    if isinstance(graph, str | os.PathLike) and Path(graph).is_dir():
        return load_result(graph)
    return graph


def _pag_of(graph: Graph, structure: Structure, name: str) -> Pag[str]:
    """Return the PAG that a graph stands for. A learned network has its own."""
    graph = _loaded(graph)
    if isinstance(graph, Result) and not isinstance(graph.record, FitRecord):
        return Pag(graph.findings.pag_edges)
    if not structure.marks:
        _refuse_cycle(structure, name)
    return as_pag(structure)


def compare(found: Graph, reference: Graph) -> comparison.Comparison:
    """Measure how far one graph is from another, by SHD, precision and recall.

    If either is a partial ancestral graph, both are compared as such.

    Args:
        found: A result, a run's folder, a file, a list of pairs, a frame or a networkx graph.
        reference: The graph that is taken as the truth, in any of the same forms.

    >>> fewer = islands.learn(garden, max_parents=1, epochs=2)
    >>> islands.compare(fewer, result).skeleton.recall
    0.75
    """
    first, name = _structure(found, "graph", may_be_pag=True)
    second, other_name = _structure(reference, "reference", may_be_pag=True)
    if first.marks or second.marks:
        _check_variables([name, other_name], [first, second])
        return compare_pags(_pag_of(found, first, name), _pag_of(reference, second, other_name))
    # Beside a graph with lags, one without is a summary, in which cycles are natural.
    if first.has_lags or not second.has_lags:
        _refuse_cycle(first, name)
    if second.has_lags or not first.has_lags:
        _refuse_cycle(second, other_name)
    _check_variables([name, other_name], [first, second])
    return comparison.compare(first, second)


def _acyclic(graph: Graph, known: Collection[str]) -> tuple[Structure, str]:
    """Return a graph on the `known` variables, and its name, unless it has a cycle."""
    structure, name = _structure(graph, "graph", known, may_be_confounded=True)
    _refuse_cycle(structure, name)
    return structure, name


def _factors_of(graph: Graph) -> tuple[int, set[str]]:
    """Return how many hidden factors a graph's run or model has, and the nodes before them."""
    graph = _loaded(graph)
    if isinstance(graph, Result):
        problem = graph.record.problem
        return problem.factors.number, {problem.dataset.names[n] for n in problem.factors.upstream}
    if isinstance(graph, str | os.PathLike) and str(graph).lower().endswith((".json", ".json.gz")):
        graph = load(graph)
    if not (isinstance(graph, FittedNetwork) and graph.network.n_factors):
        return 0, set()
    network = graph.network
    factor = network.layout.factors.start
    spared = set(network.continuous).difference(network.children[factor], network.identities)
    upstream = {node for node in spared if node < network.n_nodes}.union(network.parents[factor])
    return network.n_factors, {network.names[node] for node in upstream}


def _given_problem(
    table: Any, graph: Graph, knowledge: Mapping[str, Any], options: Mapping[str, Any]
) -> Problem:
    """Read a table with a given graph, which by default has the hidden factors of its run."""
    given = parse_options({k: v for k, v in options.items() if k != "quiet"}, (Reading, Scoring))
    given |= parse_options(knowledge, (KnowledgeOptions,))
    settings = Options.of(**given)
    upstream: set[str] = set()
    if "factors" not in given:
        is_binned = settings.reading.bins or settings.scoring.is_bayesian
        given["factors"], upstream = (0, upstream) if is_binned else _factors_of(graph)
    settings = Options.of(**given, quiet=options.get("quiet", True))
    problem = read_problem(table, settings, read_graph=partial(_acyclic, graph))
    if upstream:
        problem.place_factors(
            [n for n, name in enumerate(problem.dataset.names) if name in upstream]
        )
    for line in warnings_of(problem.dataset, settings.reading.missing):
        warn_caller(line)
    return problem


@dataclass
class GraphScore:
    """The score of a given graph, with the counts of what it was computed from."""

    score: float
    kind: str  # the name of the score, such as "bic"
    arcs: int
    rows: int
    imputed_cells: int
    notes: list[str]  # on how the table was read


@spelled_out
def score(
    table: Any, graph: Graph, *, prior: Weights = None, **options: Unpack[ScoreKeywords]
) -> GraphScore:
    """Score a given graph on a table.

    Args:
        table: A data frame, an array or a file. Missing values are imputed from the graph.
        graph: A graph in any form that `compare` takes. Undirected edges are given a direction.
        prior: As for `learn`. The graph must obey its probabilities of 0 and 1.
        **options: The options of `learn` for reading the table and choosing the score.

    >>> round(islands.score(garden, result).score, 3) == round(result.score, 3)
    True
    """
    problem = _given_problem(table, graph, {"prior": prior}, options)
    record = scored_record(problem)
    assert record.score is not None
    dataset = problem.dataset
    notes = short_form(dataset, problem.options.reading.missing)[1:]
    kind = problem.options.scoring.score
    return GraphScore(
        record.score, kind, len(record.arcs), dataset.n_rows, dataset.n_missing, notes
    )


@spelled_out
def fit(
    table: Any,
    graph: Graph,
    *,
    out: Location | None = None,
    tiers: Pairs = None,
    forbid: Pairs = None,
    **options: Unpack[ScoreKeywords],
) -> Result:
    """Fit a given graph to a table with no search, and test it.

    The result's `tests` say which arcs the data call for, and which they do not support.

    Args:
        table: A data frame, an array or a file. Missing values are imputed from the graph.
        graph: A graph in any form that `compare` takes. The direction of each arc is taken as
            known, and that of an undirected edge as unknown. A dagitty or Tetrad file may have
            hidden nodes, which `effect` allows for.
        out: A folder for the result files, which the other commands take as they do a run's.
        tiers: As for `learn`. No missing arc is proposed that points to an earlier tier.
        forbid: Arcs that are not to be proposed.
        **options: The options of `learn` for reading the table and choosing the score.

    >>> own = islands.fit(garden[["season", "rain", "moisture"]], [("season", "rain")])
    >>> own.tests["verdict"].tolist()[0]
    'missing'
    """
    record = fit_record(_given_problem(table, graph, {"tiers": tiers, "forbid": forbid}, options))
    if out is not None:
        save_fit(record, Path(out))
    return Result(record)
