"""Rank 0's first task: to find the run that a command means, whether new or begun."""

from dataclasses import replace

from islands.errors import InputError
from islands.runs.adoption import adopt_outputs
from islands.runs.build_problem import build_problem, read_problem, read_table
from islands.runs.differences import data_difference, differences, option_differences
from islands.runs.folder import RunFolder
from islands.runs.request import Request
from islands.runtime.memory import OtherRanks
from islands.runtime.progress import FINISHED, RUNNING
from islands.scores.settings import Scoring
from islands.tables.settings import Reading
from islands.tasks.imputation import reopen_imputation
from islands.tasks.knowledge_options import KnowledgeOptions
from islands.tasks.options import Options, names_in
from islands.tasks.problem import Problem
from islands.tasks.record import Record

_KEPT_UNLESS_GIVEN = ("score", "bins")


def _new_record(request: Request, other_ranks: OtherRanks) -> Record:
    problem = read_problem(request.table, Options.of(**request.given), other_ranks)
    record = request.kind(problem, problem.search_knowledge.start)
    record.progress.seconds = problem.analysis_seconds
    record.extend(problem.options, **request.wishes)
    return record


def _requested_options(request: Request, record: Record) -> Options:
    saved, given = record.problem.options, request.given
    if not request.resume:
        # Defaults change between releases, and the same command must still go on.
        kept = {name: saved.flat()[name] for name in _KEPT_UNLESS_GIVEN}
        return Options.of(**kept | given)
    if not given.keys() & record.fixed_options:
        given = {
            name: value for name in record.fixed_options if (value := saved.flat()[name])
        } | given
    return saved.resumed_with(given)


def _requested_problem(request: Request, record: Record) -> tuple[Problem, list[str]]:
    """The problem that the command states, and how it departs from the saved one."""
    saved, options = record.problem, _requested_options(request, record)
    fixed = list(record.fixed_options)
    if request.table is None:
        fixed += names_in(Reading)
        has_knowledge = request.given.keys() & names_in(KnowledgeOptions)
        problem = build_problem(saved.dataset, options, None if has_knowledge else saved.knowledge)
    else:
        dataset = read_table(request.table, options)
        if dataset.digest != saved.dataset.digest:
            reasons = option_differences(saved.options, options, names_in(Scoring))
            return saved, [*reasons, data_difference(saved, dataset, options)]
        problem = build_problem(saved.dataset, options)
    return problem, option_differences(saved.options, options, fixed) + differences(saved, problem)


def _continued_record(request: Request, folder: RunFolder) -> Record:
    record = folder.load(check_islands=True)
    if record.kind != request.kind.kind:
        raise InputError(
            f"{folder.path} holds a {record.kind}, not a {request.kind.kind}; choose another --out"
        )
    problem, found = _requested_problem(request, record)
    if found:
        raise InputError(
            f"{folder.path} holds another run: {'; '.join(found)}. "
            "Choose another --out, or give the same data and options. "
            f"`--resume {folder.path}` with no table goes on with the saved ones"
        )
    adopt_outputs(folder.path, record)
    if record.extend(problem.options, **request.wishes) or record.progress.status != FINISHED:
        record.progress.status, record.progress.reason = RUNNING, ""
        reopen_imputation(record, problem.options.budget.time_limit)
        record.problem = replace(record.problem, options=problem.options)
    return record


def open_record(request: Request, folder: RunFolder | None, other_ranks: OtherRanks = ()) -> Record:
    """Claim the folder, and return its run or a new one. A refusal changes nothing in it."""
    if folder is None:
        return _new_record(request, other_ranks)
    if request.resume and not folder.has_checkpoint:
        folder.load()
    # Bad input should leave no folder behind.
    record = None if folder.has_checkpoint else _new_record(request, other_ranks)
    folder.claim()
    if request.replaces and folder.has_checkpoint:
        last = folder.load()
        if last.problem.dataset.source == request.replaces and last.progress.status == FINISHED:
            record = _new_record(request, other_ranks)
            adopt_outputs(folder.path, last)
            folder.clear()
    if folder.has_checkpoint:
        return _continued_record(request, folder)
    folder.refuse_stray_results()
    return record or _new_record(request, other_ranks)
