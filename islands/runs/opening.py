"""Rank 0's first task: to find the run that a command means, whether new or begun."""

from dataclasses import replace

from islands.data.knowledge import read_knowledge
from islands.errors import InputError
from islands.options import Options, option_fields
from islands.runs.folder import RunFolder
from islands.runs.problem import (
    Problem,
    check_options,
    differences,
    option_differences,
    read_problem,
    with_given,
)
from islands.runs.record import FINISHED, RUNNING, Record, Replicates
from islands.runs.request import Request

_DEFAULT_REPLICATES = 100
_EFFORT = ["epochs", "generations"]  # in a bootstrap, of each replicate, and so the same for all


def _new_record(request: Request) -> Record:
    problem = read_problem(request.table, Options(**request.given))
    record = Record(problem, problem.knowledge.start)
    if request.is_bootstrap:
        record.replicates = Replicates(request.replicates or _DEFAULT_REPLICATES)
    return record


def _requested_problem(request: Request, saved: Problem) -> tuple[Problem, list[str]]:
    """The problem that the command states, and how it departs from the saved one."""
    options = (
        with_given(saved.options, request.given) if request.resume else Options(**request.given)
    )
    if request.table is not None:
        problem = read_problem(request.table, options)
        return problem, differences(saved, problem)
    check_options(options, saved.dataset)
    problem = replace(saved, options=options)
    if request.given.keys() & {option.name for option in option_fields("knowledge")}:
        problem.knowledge = read_knowledge(saved.dataset, options)
    reading = option_differences(saved.options, options, [o.name for o in option_fields("table")])
    return problem, reading + differences(saved, problem)


def _has_larger_budget(record: Record, options: Options) -> bool:
    """Whether a finished run has more to do under `options`."""
    before, progress = record.problem.options, record.progress
    if (before.epoch_budget, before.time_limit) == (options.epoch_budget, options.time_limit):
        return False
    has_epochs = options.epoch_budget is None or options.epoch_budget > progress.epoch
    return has_epochs and (options.time_limit is None or options.time_limit > progress.seconds)


def _continued_record(request: Request, folder: RunFolder) -> Record:
    record = folder.load(check_islands=True)
    if request.is_bootstrap != (record.replicates is not None):
        held = "a bootstrap" if record.replicates else "a run, not a bootstrap"
        raise InputError(f"{folder.path} holds {held}; choose another --out")
    if record.replicates and request.resume and not request.given.keys() & set(_EFFORT):
        effort = {name: getattr(record.problem.options, name) for name in _EFFORT}
        request = replace(request, given={k: v for k, v in effort.items() if v} | request.given)
    problem, found = _requested_problem(request, record.problem)
    if record.replicates:
        found += option_differences(record.problem.options, problem.options, _EFFORT)
    if found:
        raise InputError(
            f"{folder.path} holds another run: {'; '.join(found)}. "
            "Choose another --out, or give the same data and options"
        )
    goes_on = record.progress.status != FINISHED or _has_larger_budget(record, problem.options)
    if tally := record.replicates:
        tally.wanted = max(request.replicates or tally.wanted, int(tally.done.max(initial=0)) + 1)
        has_time = record.progress.seconds < (problem.options.time_limit or float("inf"))
        goes_on = record.progress.status != FINISHED or (
            has_time and tally.wanted > len(tally.done)
        )
    if goes_on:
        record.progress.status, record.progress.reason = RUNNING, ""
        record.problem = replace(record.problem, options=problem.options)
    return record


def open_record(request: Request, folder: RunFolder | None) -> Record:
    """Claim the folder, and return its run or a new one. A refusal changes nothing in it."""
    if folder is None:
        return _new_record(request)
    if request.resume and not folder.has_checkpoint:
        folder.load()
    # Bad input should leave no folder behind.
    record = None if folder.has_checkpoint else _new_record(request)
    folder.claim()
    if request.afresh and folder.has_checkpoint:
        last = folder.load()
        if last.problem.dataset.source == request.table.source and last.progress.status == FINISHED:
            record = _new_record(request)
            folder.clear()
    if folder.has_checkpoint:
        return _continued_record(request, folder)
    folder.refuse_stray_results()
    return record or _new_record(request)
