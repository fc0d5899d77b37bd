"""Read the graphs and tiers that options name, from files, runs' folders or Python objects."""

import io
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from bncore.arrays import Ints
from islands.common.errors import InputError
from islands.common.units import some
from islands.data.knowledge.checking import NamedKnowledge, tier_numbers
from islands.data.knowledge.knowledge import Knowledge
from islands.data.knowledge.prior import Prior
from islands.data.schema.arcs import node_numbers, numbered_arcs, refuse_cycle
from islands.data.schema.dataset import Dataset
from islands.data.tables.limits import MAX_PARENTS
from islands.data.tables.loading import read_stream
from islands.data.tables.names import normalised
from islands.data.tables.sources import as_text, read_bytes
from islands.formats.arc_lists import sheet_pairs
from islands.formats.edges import TIER_HEADERS
from islands.formats.importing import parsing, read_structure
from islands.formats.priors import read_prior
from islands.formats.tetrad import KNOWLEDGE_SIGNATURE, parse_knowledge
from islands.learning.knowledge_options import KnowledgeOptions, Source
from islands.model.graphs.extension import extended, is_extension
from islands.model.graphs.reachability import reached
from islands.model.graphs.structure import Structure
from islands.running.checkpoints.folder import RunFolder


def read_graph(
    source: Source,
    known: Collection[str] = (),
    may_be_pag: bool = False,
    may_be_confounded: bool = False,
) -> Structure:
    """Read a graph. A run's folder gives its DAG, as in its arcs.csv.

    `known` are names that the graph may use, which help to tell a header from an arc.
    """
    if not isinstance(source, str):
        graph = Structure.of([], (tuple(map(normalised, edge)) for edge in source or ()))
        if not may_be_pag:
            graph.refuse_marks("the graph")
        return graph
    if not Path(source).is_dir():
        graph = read_structure(Path(source), known, may_be_pag)
        if graph.bidirected and not may_be_confounded:
            edge = " <-> ".join(graph.bidirected[0])
            raise InputError(f"{source} has the edge {edge}, which only `fit` and `score` read")
        return graph
    graph = RunFolder(Path(source)).load().structure()
    return Structure(graph.names, graph.arcs)


def _read_tiers(source: Source, known: Collection[str]) -> NamedKnowledge:
    if not isinstance(source, str):
        return NamedKnowledge(tiers=[(normalised(name), tier) for name, tier in source or ()])
    path = Path(source)
    content = read_bytes(path)
    text = as_text(content, path)
    if KNOWLEDGE_SIGNATURE.match(text):
        with parsing(path, "Tetrad knowledge"):
            return parse_knowledge(text, known)
    return NamedKnowledge(
        tiers=sheet_pairs(read_stream(io.BytesIO(content), path), known, TIER_HEADERS)
    )


def without_hidden_nodes(graph: Structure, name: str) -> tuple[Structure, list[list[str]]]:
    """Return a graph's latent projection (Verma and Pearl 1990).

    A directed path through hidden nodes becomes an arc. The second item has the observed variables
    that each hidden cause acts on.
    """
    for one, other in sorted(graph.undirected):
        if graph.hidden & {one, other}:
            raise InputError(f"{name} has {one} -- {other}, but a hidden node needs directed arcs")
    children = defaultdict(list)
    for parent, child in graph.arcs:
        children[parent].append(child)

    def observed(starts: Iterable[str]) -> list[str]:
        found = reached(starts, lambda node: children[node] if node in graph.hidden else ())
        return [node for node in found if node not in graph.hidden]

    arcs = (
        (parent, end)
        for parent, child in graph.arcs
        if parent not in graph.hidden
        for end in observed([child])
    )
    groups = map(observed, (*([node] for node in sorted(graph.hidden)), *graph.bidirected))
    projected = Structure([], list(dict.fromkeys(arcs)), graph.undirected)
    return projected, [group for group in groups if len(group) > 1]


def with_hidden_causes(
    knowledge: Knowledge, groups: list[list[str]], dataset: Dataset, name: str
) -> Knowledge:
    """Return the knowledge that each group has a hidden cause, and warn of what ignores that."""
    if not groups:
        return knowledge
    listed = some([f"({some(group, 4)})" for group in groups])
    dataset.warnings.append(
        f"The graph has hidden causes of {listed}. `effect` allows for them. The fitted network "
        "leaves them out, so its queries, its arcs' sizes and its tests do not."
    )
    rows = [
        (number, column)
        for number, group in enumerate(groups)
        for column in node_numbers(group, dataset, name).tolist()
    ]
    return replace(knowledge, confounded=np.array(rows, np.int64))


def with_known_directions(graph: Structure, stated: NamedKnowledge, name: str) -> Structure:
    """Return a graph with its undirected edges oriented as far as the constraints demand."""
    required = set(stated.required)
    forbidden = set(stated.forbidden)
    tiers = tier_numbers(stated.tiers)
    settled = []
    for edge in sorted(graph.undirected):
        for parent, child in (edge, edge[::-1]):
            is_later = parent in tiers and child in tiers and tiers[parent] < tiers[child]
            if (parent, child) in required or (child, parent) in forbidden or is_later:
                settled.append((parent, child))
    undirected = graph.undirected - {*settled, *(arc[::-1] for arc in settled)}
    directed = [*graph.directed, *settled]
    refuse_cycle(directed, name)
    return Structure([], [*directed, *sorted(undirected)], undirected)


def _with_identities_directed(graph: Structure, dataset: Dataset) -> Structure:
    """Direct the edges between a derived column and its sources, which cpdag.csv leaves open."""
    derived = (variable for variable in dataset.variables if not variable.states)
    into = {(source, variable.name) for variable in derived for source in variable.sources}
    arcs = [
        arc[::-1] if arc in graph.undirected and arc[::-1] in into else arc for arc in graph.arcs
    ]
    return Structure(graph.names, arcs, graph.undirected.intersection(arcs) - into)


def numbered_dag(graph: Structure, dataset: Dataset, name: str) -> Ints:
    """Return the arcs of a DAG that the graph stands for, or raise InputError if there is none."""
    graph = _with_identities_directed(graph, dataset)
    dag = extended(graph)
    if not is_extension(dag, graph):
        raise InputError(f"{name} stands for no DAG: to direct its edges would make a new collider")
    arcs = numbered_arcs(dag, dataset, name)
    if (arcs[:, 1] >= dataset.n_nodes).any():
        raise InputError(f"{name} has an arc into a lagged copy, but the past has no parents")
    return arcs


def read_named_knowledge(
    options: KnowledgeOptions, known: Collection[str], saved_prior: Prior | None = None
) -> NamedKnowledge:
    """Read `--require`, `--forbid`, `--tiers`, `--start` and `--prior`, in the user's names.

    `known` are the table's columns, including those that were left out. A `saved_prior` takes the
    place of the one that the options name.
    """
    stated = _read_tiers(options.tiers, known)
    if saved_prior is not None:
        stated.prior = saved_prior
    elif (prior := options.prior) is not None:
        stated.prior = read_prior(prior, known) if isinstance(prior, str) else prior
    required = read_graph(options.require, known)
    forbidden = read_graph(options.forbid, known)
    if required.undirected:
        one, other = min(required.undirected)
        raise InputError(
            f"--require has the undirected edge {one} -- {other}, but only an arc can be required. "
            "Give it a direction, or give the graph to --start"
        )
    stated.required += required.arcs
    stated.forbidden += [*forbidden.arcs, *(edge[::-1] for edge in forbidden.undirected)]
    start = read_graph(options.start, known)
    stated.start = extended(with_known_directions(start, stated, "--start"))
    return stated


def _refuse_against_prior(arcs: Ints, prior: Prior, names: list[str], name: str) -> None:
    """Refuse a graph to which the prior gives no probability."""
    for parent, child in arcs[prior.of_arcs(arcs) == 0].tolist():
        raise InputError(f"{name} has {names[parent]} -> {names[child]}, which --prior forbids")
    present = set(map(tuple, arcs.tolist()))
    required = set(map(tuple, prior.required.tolist()))
    for parent, child in sorted(required - present):
        if (child, parent) not in required & present:  # a pair may be required with no direction
            raise InputError(
                f"{name} lacks {names[parent]} -> {names[child]}, which --prior requires"
            )


def with_graph(knowledge: Knowledge, arcs: Ints, dataset: Dataset, name: str) -> Knowledge:
    """Return the knowledge with a starting graph, which must obey it."""
    names = dataset.names
    _refuse_against_prior(arcs, knowledge.prior, names, name)
    for parent, child in arcs.tolist():
        if knowledge.forbids(parent, child):
            arc = f"{name} has {names[parent]} -> {names[child]}"
            if child in dataset.always_set:
                raise InputError(f"{arc}, but {names[child]!r} is set in every row")
            raise InputError(f"{arc}, which --tiers or --forbid rules out")
    n_parents = np.bincount(arcs[:, 1], minlength=1)
    if n_parents.max() > MAX_PARENTS:
        raise InputError(
            f"{name} gives {names[n_parents.argmax()]!r} {n_parents.max()} parents, and the limit "
            f"is {MAX_PARENTS}"
        )
    return replace(
        knowledge, start=arcs, max_parents=max(knowledge.max_parents, n_parents.max().item())
    )
