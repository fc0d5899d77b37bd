"""Collect everything that the report shows, as plain data that can be written as JSON."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from islands.common.units import counted
from islands.data.schema.arcs import Arc
from islands.data.schema.dataset import Dataset, Variable
from islands.data.schema.description import (
    STATES_NAMED,
    column_readings,
    describe_variable,
    short_form,
)
from islands.learning.factors.extension import hidden_variable
from islands.learning.scores.settings import SCORE_NAMES
from islands.model.graphs.structure import Structure
from islands.model.network import Network
from islands.model.standalone import simulated_columns
from islands.reporting.arcs import describe_arcs
from islands.reporting.checks import check_of
from islands.reporting.dependence import Dependence
from islands.reporting.directions import (
    MIN_SHAPE_LEAD,
    bases_of,
    hidden_cause_verdicts,
    known_directions,
)
from islands.reporting.labels import POINTS_PER_CELL, box_width, label_of
from islands.reporting.placement import NODE_HEIGHT, laying_out
from islands.reporting.searching import describe_search
from islands.reporting.subject import FittedRows, Subject, chart_rows, detail_for
from islands.running.results.findings import Findings, loadings
from islands.running.results.outputs import closing_lines, is_pag_quick
from islands.running.tasks.bootstrap import BootstrapRecord
from islands.running.tasks.given import FitRecord
from islands.running.tasks.record import Record

_TOO_LARGE = "Its table of probabilities is too large to be computed."


def _node(variable: Variable, subject: Subject | None) -> dict[str, Any]:
    """Describe a variable and its model. Without a subject, its family was too large to fit."""
    node: dict[str, Any] = {"name": variable.name}
    if len(variable.states) > STATES_NAMED:
        node["states"] = variable.states
    if not subject:
        return node | {"dependence": {"notes": [_TOO_LARGE], "tables": [], "charts": []}}
    if subject.has_factors:
        node["hasFactors"] = True
    return node | {"dependence": Dependence(subject).describe(), "check": check_of(subject)}


def _network(
    dataset: Dataset,
    graph: Structure,
    bases: Mapping[Arc, str],
    subject_of: Callable[[int], Subject | None],
) -> dict[str, Any]:
    """Return the nodes, the arcs of `graph.facts`, and the links that draw those.

    The picture has a box for each variable, and one link for a pair's arcs at all lags above 0.
    """
    variables = dataset.variables[: dataset.n_nodes]
    arcs, csv = describe_arcs(dataset.variables, dataset.layout, graph, bases)
    number_of = {variable.name: number for number, variable in enumerate(variables)}
    links = defaultdict(list)
    for place, arc in enumerate(arcs):
        if arc["from"] != arc["to"]:
            links[arc["lag"] > 0, number_of[arc["from"]], number_of[arc["to"]]].append(place)
    ends = sorted(links)
    labels = [label_of(variable.name) for variable in variables]
    widths = list(map(box_width, labels))
    with laying_out(widths, [link[1:] for link in ends]) as await_layout:
        nodes = [_node(variable, subject_of(node)) for node, variable in enumerate(variables)]
        centres, paths = await_layout()
    for node, label, width, (x, y) in zip(nodes, labels, widths, centres, strict=True):
        node |= {"label": label, "width": width, "x": x, "y": y}
    return {
        "nodeHeight": NODE_HEIGHT,
        "letterWidth": POINTS_PER_CELL,
        "shapeLead": MIN_SHAPE_LEAD,
        "nodes": nodes,
        "arcs": arcs,
        "links": [
            {"arcs": links[own], "path": path} for own, path in zip(ends, paths, strict=True)
        ],
        "csv": csv,
    }


def _about_lags(n_lags: int) -> list[str]:
    text = (
        f"This is a dynamic network: a parent may be up to {counted(n_lags, 'step')} earlier. "
        "The whole picture has one box for each variable, so it may have cycles."
    )
    return [text] if n_lags else []


def _about_factors(n_factors: int) -> list[str]:
    text = (
        f"The model has {counted(n_factors, 'hidden factor')}, for unmeasured causes of many "
        "variables at once. The picture has only the arcs that remain beside those."
    )
    return [text] if n_factors else []


def _factors(record: Record) -> dict[str, Any]:
    (_, *names), rows = loadings(record)
    rounded = [[name, *(round(loading, 2) + 0.0 for loading in own)] for name, *own in rows]
    return {"names": names, "loadings": rounded}


def _objections(record: Record) -> list[dict[str, Any]]:
    """Return the tests of a given graph that speak against it."""
    tests = record.tests if isinstance(record, FitRecord) else []
    return [test._asdict() for test in tests if test.is_objection]


def _about_bootstrap(record: Record, resampled: Record) -> list[str]:
    if not isinstance(resampled, BootstrapRecord):
        return []
    drawn = f"a bootstrap of {counted(resampled.work_done, 'replicate')}"
    source = f"The strengths come from {drawn}"
    if resampled is record:
        source = f"These are the arcs with a strength above {resampled.threshold:g} in {drawn}"
    return [
        f"{source}, each a network learned from three quarters of the rows. An arc's strength is "
        "the share of them that have it, and a weaker arc is drawn thinner."
    ]


def _about_sample(n_fitted: int, n_rows: int) -> list[str]:
    if n_fitted == n_rows:
        return []
    return [f"The variables' tables and charts are fitted to a random {n_fitted:,} of the rows."]


def content_of(record: Record, findings: Findings, resampled: Record) -> dict[str, Any]:
    """Return the page's data. The arcs' strengths come from `resampled`, if it is a bootstrap."""
    problem = record.problem
    dataset = problem.dataset
    names = dataset.names
    title = Path(dataset.source).name
    detail = detail_for(dataset.n_nodes)
    fitted = findings.described
    n_fitted = fitted.tables.score.n_rows
    rows = chart_rows(dataset.n_nodes, n_fitted)

    def subject_of(node: int) -> Subject | None:
        fitter = fitted.fitter
        if not (family := fitted.families[node]):
            return None
        uncertainty = partial(fitted.uncertainty, node)
        training = FittedRows(fitter.rows, rows, uncertainty)
        return Subject(dataset.variables, node, family, fitter.columns, detail, training)

    graph = replace(record.structure(), facts=findings.arc_facts(resampled))
    was_learned = record.score is not None and not isinstance(record, FitRecord)
    has_pag = was_learned and is_pag_quick(record)
    if has_pag:
        for arc, verdict in hidden_cause_verdicts(graph.arcs, findings.pag_edges).items():
            graph.facts[arc]["hidden_causes"] = verdict
    identities = {(names[one], names[other]) for one, other in problem.identities.pairs}
    known = known_directions(problem, record.arcs.tolist())
    bases = bases_of(graph, known, identities, "replicates")
    notes = short_form(dataset, problem.options.reading.missing)
    return _network(dataset, graph, bases, subject_of) | {
        "title": title,
        "outcome": [
            " ".join(closing_lines(record, None)),
            *_about_lags(dataset.timing.n_lags),
            *_about_factors(problem.factors.number),
            *_about_bootstrap(record, resampled),
            *_about_sample(n_fitted, dataset.n_rows),
        ],
        "scoreName": SCORE_NAMES[problem.options.scoring.score],
        "hasStrengths": isinstance(resampled, BootstrapRecord),
        "isGiven": isinstance(record, FitRecord),
        "lacksPag": was_learned and not has_pag,
        "objections": _objections(record),
        "nRows": dataset.n_rows,
        "factors": _factors(record),
        "search": describe_search(record),
        "notes": [note.replace(dataset.source, title) for note in notes],
        "columns": column_readings(dataset),
    }


def content_of_model(
    title: str, network: Network, schema: Dataset, graph: Structure
) -> dict[str, Any]:
    """Return the data of a page about a model file, which has neither scores nor a search."""
    columns = simulated_columns(network)
    detail = detail_for(network.n_nodes)
    factors = [hidden_variable(network.names[factor]) for factor in network.layout.factors]
    variables = schema.variables + factors

    def subject_of(node: int) -> Subject:
        return Subject(variables, node, network.families[node], columns, detail, None)

    copies = {variable.name for variable in schema.variables if variable.lag}
    bases = bases_of(graph, {arc: "time" for arc in graph.arcs if arc[0] in copies}, (), "stated")
    graph = replace(graph, facts={arc: {} for arc in graph.arcs})
    return _network(schema, graph, bases, subject_of) | {
        "title": title,
        "outcome": [
            "A model file, without its table.",
            *_about_lags(network.n_lags),
            *_about_factors(network.n_factors),
        ],
        "notes": ["The charts' ranges and the commonest states come from simulated rows."],
        "columns": [(own.name, describe_variable(own, None)) for own in schema.in_file_order],
    }
