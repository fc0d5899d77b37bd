"""Fit a graph that the user gives, test it, and save it as a run would be saved."""

import math
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bncore.arrays import Ints
from islands.common.errors import InputError
from islands.data.knowledge.knowledge import Knowledge
from islands.data.schema.arcs import numbered_arcs, parents_of
from islands.data.schema.dataset import Dataset
from islands.data.tables.limits import MAX_PARENTS
from islands.data.time.unrolling import unrolled
from islands.learning.factors.given import factors_of_graph
from islands.learning.fitting import refuse_large_tables
from islands.learning.imputation.completion import impute_from
from islands.learning.options import Options
from islands.learning.problem import Problem
from islands.learning.scores import choose_score
from islands.learning.warm_up import Compiler
from islands.model.graphs.structure import Structure
from islands.running.build_problem import checked_knowledge, choose_timing, fit_schema, read_table
from islands.running.checkpoints.folder import RunFolder
from islands.running.given_graphs import numbered_dag, read_named_knowledge, with_known_directions
from islands.running.results.outputs import write_columns, write_outputs
from islands.running.runtime.memory import refuse_large_table
from islands.running.runtime.progress import FINISHED, Progress
from islands.running.tasks.given import FitRecord

# Takes the names of the table's variables, and returns the graph with its name for messages.
GraphReader = Callable[[Collection[str]], tuple[Structure, str]]


def _with_graph(knowledge: Knowledge, arcs: Ints, dataset: Dataset, name: str) -> Knowledge:
    """Return the knowledge with a starting graph, which must obey it."""
    names = dataset.names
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


def _given_problem(table: Any, read: GraphReader, options: Options) -> tuple[Problem, str]:
    """Return the problem that starts from the graph and requires its directed arcs."""
    arrangement = read_table(table, options)
    columns = [*arrangement.dataset.names, *arrangement.dataset.left_out]
    graph, name = read(columns)
    stated = read_named_knowledge(options.knowledge, columns)
    graph = with_known_directions(graph, stated, name)
    ordered = choose_timing(arrangement, options, graph.arcs)
    dataset = unrolled(ordered)
    refuse_large_table(choose_score(options.scoring, dataset).table_bytes)
    required = numbered_arcs(graph.directed, dataset, name)
    knowledge = replace(checked_knowledge(dataset, options, stated), required=required)
    dataset = unrolled(fit_schema(ordered, options, knowledge))
    knowledge = _with_graph(knowledge, numbered_dag(graph, dataset, name), dataset, name)
    return Problem(options, dataset, choose_score(options.scoring, dataset), knowledge), name


def fit_record(table: Any, read: GraphReader, options: Options) -> FitRecord:
    """Read a table and a graph, impute any missing values from that graph, and test it."""
    problem, name = _given_problem(table, read, options)
    score = problem.score
    dataset = problem.dataset
    record = FitRecord(problem, problem.knowledge.start)
    refuse_large_tables(dataset.variables, score, parents_of(record.arcs, len(score.arity)))
    compiler = Compiler(score, None if options.job.quiet else "islands")
    compiler.scoring()
    compiler.extending()
    started = time.monotonic()
    if dataset.n_missing:
        compiler.imputing()
        record.imputation = impute_from(score, dataset.data, record.arcs)
    if problem.wanted_factors.fewest:
        drawn, record.imputation = factors_of_graph(
            score, dataset.data, record.imputation, record.arcs, problem.wanted_factors
        )
        record.problem = problem.with_factors(drawn)
    record.score = record.problem.score.of_graph(record.data, record.scored_arcs)
    if not math.isfinite(record.score):
        raise InputError(f"a node of {name} has too many parents to be fitted")
    record.test()
    record.progress = Progress(FINISHED, "the graph was given", seconds=time.monotonic() - started)
    return record


def save_fit(record: FitRecord, path: Path) -> None:
    """Write a checkpoint and the result files. An earlier fit in the folder is replaced."""
    folder = RunFolder(path)
    folder.claim()
    try:
        if not folder.has_checkpoint:
            folder.refuse_stray_results()
        elif (kind := folder.load().kind) != record.kind:
            raise InputError(f"{path} holds a {kind}, not a fit; choose another --out")
        folder.save(record, [])
        write_columns(path, record)
        write_outputs(path, record)
    finally:
        folder.release()
