"""Begin the run that a command asks for, or continue the one in its folder. Rank 0 does this."""

from dataclasses import replace

from islands.common.errors import InputError
from islands.data.tables.settings import Reading
from islands.data.time.unrolling import unrolled
from islands.learning.knowledge_options import KnowledgeOptions
from islands.learning.options import Options, names_in
from islands.learning.problem import Problem
from islands.learning.scores.settings import Scoring
from islands.learning.stages.pipeline import applied
from islands.running.build_problem import build_problem, read_problem, read_table
from islands.running.checkpoints.folder import RunFolder
from islands.running.checkpoints.format import FORMAT_VERSION
from islands.running.differences import data_difference, differences, option_differences
from islands.running.reopening import reopen_stages
from islands.running.request import Request
from islands.running.rescoring import rescore_run
from islands.running.results.adoption import adopt_old_strengths, adopt_old_summary, adopt_outputs
from islands.running.runtime.memory import OtherRanks
from islands.running.runtime.progress import FINISHED, RUNNING
from islands.running.tasks.record import Record, TaskRecord

# A command that continues a run need not repeat these options.
_KEPT_UNLESS_GIVEN = ("score", "bins")


def _new_record(request: Request, other_ranks: OtherRanks) -> TaskRecord:
    problem = read_problem(request.table, Options.of(**request.given), other_ranks)
    record = request.record_type(problem, problem.search_knowledge.start)
    record.progress.preparation_seconds = problem.analysis_seconds
    record.apply_request(problem.options, **request.task_options)
    return record


def _requested_options(request: Request, record: TaskRecord) -> Options:
    """Return the options of a command that continues the run in `record`."""
    saved = record.problem.options
    values = saved.flat()
    given = request.given
    if not request.resume:
        kept = {name: values[name] for name in _KEPT_UNLESS_GIVEN}
        return Options.of(**kept | given)
    if not given.keys() & record.fixed_options:
        # A new budget replaces the whole of the old one, but it must not clear a fixed option.
        given = {name: values[name] for name in record.fixed_options if values[name]} | given
    return saved.resumed_with(given)


def _requested_problem(request: Request, record: TaskRecord) -> tuple[Problem, list[str]]:
    """Return the problem that the command states, and how it differs from the saved one."""
    saved = record.problem.stated
    options = _requested_options(request, record)
    fixed = list(record.fixed_options)
    # A prior from Python has no file from which it could be read again.
    prior = saved.knowledge.prior if request.resume and "prior" not in request.given else None
    if request.table is None:
        fixed += names_in(Reading)
        has_knowledge = request.given.keys() & names_in(KnowledgeOptions)
        knowledge = None if has_knowledge else saved.knowledge
        problem = build_problem(saved.dataset, options, knowledge, prior)
    else:
        timing = saved.dataset.timing  # its choices are not made again
        arrangement = read_table(request.table, options)
        arrangement.keep_dates(saved.dataset.names)
        dataset = unrolled(arrangement.arranged(timing.n_lags, timing.penalty_factor))
        # The digest leaves out which categories are ordered, since earlier formats had none.
        has_other_orders = options.reading.categorical != saved.options.reading.categorical and any(
            old.is_ordinal != new.is_ordinal
            for old, new in zip(saved.dataset.variables, dataset.variables, strict=False)
        )
        if dataset.digest != saved.dataset.digest or has_other_orders:
            reasons = option_differences(saved.options, options, names_in(Scoring))
            return saved, [*reasons, data_difference(saved, dataset, options)]
        problem = build_problem(saved.dataset, options, None, prior)
    return problem, option_differences(saved.options, options, fixed) + differences(saved, problem)


def _adopt_results(folder: RunFolder, record: Record) -> None:
    adopt_outputs(folder.path, record)
    if folder.format_version() < FORMAT_VERSION:
        adopt_old_summary(folder.path, record)
        adopt_old_strengths(folder.path, record)


def _continued_record(request: Request, folder: RunFolder) -> TaskRecord:
    """Load the folder's run, check that the command means it, and apply the new budget."""
    record = folder.load(check_islands=True)
    if not isinstance(record, request.record_type):
        raise InputError(
            f"{folder.path} holds a {record.kind}, not a {request.record_type.kind}; "
            "choose another --out"
        )
    problem, found = _requested_problem(request, record)
    if found:
        raise InputError(
            f"{folder.path} holds another run: {'; '.join(found)}. "
            "Choose another --out, or give the same data and options. "
            f"`--resume {folder.path}` with no table goes on with the saved ones"
        )
    _adopt_results(folder, record)
    has_more_to_do = record.apply_request(problem.options, **request.task_options)
    if has_more_to_do or record.progress.status != FINISHED:
        record.progress.status = RUNNING
        record.progress.reason = ""
        reopen_stages(record, problem.options.budget.time_limit)
        record.problem = applied(replace(record.problem.stated, options=problem.options))
        if record.has_stale_scores:
            rescore_run(record, folder)
    return record


def open_record(
    request: Request, folder: RunFolder | None, other_ranks: OtherRanks = ()
) -> TaskRecord:
    """Lock the folder, and return its run or a new one. A refused request changes no file."""
    if folder is None:
        return _new_record(request, other_ranks)
    if request.resume and not folder.has_checkpoint:
        folder.load()  # raises the error that explains what is missing
    # The table is read before the folder is created, so that bad input leaves no folder behind.
    record = None if folder.has_checkpoint else _new_record(request, other_ranks)
    folder.claim()
    if request.replaces and folder.has_checkpoint:
        last = folder.load()
        if last.problem.dataset.source == request.replaces and last.progress.status == FINISHED:
            record = _new_record(request, other_ranks)
            _adopt_results(folder, last)
            folder.clear()
    if folder.has_checkpoint:
        return _continued_record(request, folder)
    folder.refuse_stray_results()
    return record or _new_record(request, other_ranks)
