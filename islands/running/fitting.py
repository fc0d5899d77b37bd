"""Fit a graph that the user gives, test it, and save it as a run would be saved."""

import math
import time
from pathlib import Path

from islands.common.errors import InputError
from islands.data.schema.arcs import parents_of
from islands.learning.compiling.compiler import Compiler
from islands.learning.fitting import refuse_large_tables
from islands.learning.problem import Problem
from islands.learning.stages.pipeline import for_given_graph
from islands.running.checkpoints.folder import RunFolder
from islands.running.results.outputs import write_columns, write_findings, write_outputs
from islands.running.runtime.progress import FINISHED, Progress
from islands.running.tasks.given import FitRecord


def scored_record(problem: Problem) -> FitRecord:
    """Take a problem whose graph was given through the stages, and score that graph."""
    compiler = Compiler(problem.score, None if problem.options.job.quiet else "islands")
    compiler.scoring()
    arcs = problem.knowledge.start
    record = FitRecord(for_given_graph(problem, arcs, compiler), arcs)
    record.score = record.problem.score.of_graph(record.data, record.scored_arcs)
    if not math.isfinite(record.score):
        raise InputError("a node of the graph has too many parents to be scored")
    return record


def fit_record(problem: Problem) -> FitRecord:
    """Score a problem's given graph, and test it."""
    score = problem.score
    parents = parents_of(problem.knowledge.start, len(score.arity))
    refuse_large_tables(problem.dataset.variables, score, parents)
    Compiler(score, None if problem.options.job.quiet else "islands").extending()
    started = time.monotonic()
    record = scored_record(problem)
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
        write_findings(path, record)
    finally:
        folder.release()
