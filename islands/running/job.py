"""A job: one launch of the program, which takes a run from its last checkpoint as far as it can."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import dropwhile

from islands.common.console import activity_notices
from islands.learning.compiling.compiler import Compiler
from islands.learning.problem import Problem
from islands.learning.stages.pipeline import STAGES
from islands.learning.stages.stage import Stage
from islands.running.request import Request
from islands.running.runtime import memory
from islands.running.runtime.driver import Driver, Journal
from islands.running.runtime.progress import RUNNING
from islands.running.runtime.retry_limit import RetryLimit
from islands.running.runtime.stopping import OutOfWalltime, Stopper
from islands.running.runtime.task import Task
from islands.running.runtime.world import World
from islands.running.tasks.record import TaskRecord
from islands.running.tasks.stage import StageTask


def run_job(world: World, stopper: Stopper, ask: Callable[[], Request]) -> TaskRecord:
    """Carry out a job on all ranks, and return its record.

    `ask` is called on rank 0 alone, to make the request. Only that rank's record has the table.
    """
    journal = None
    with ExitStack() as stack:

        def take_request() -> tuple[float | None, RetryLimit | None]:
            from islands.running.journal import RunJournal  # no other rank imports h5py or pandas

            nonlocal journal
            request = ask()
            retry_limit = None
            if request.out:
                stack.enter_context(world.sole_job_in(request.out))
                retry_limit = RetryLimit(request.out.absolute())
            journal = stack.enter_context(closing(RunJournal(request, retry_limit)))
            return request.given.get("walltime"), retry_limit

        def open_run() -> TaskRecord:
            assert journal
            with stopper.interruptible("reading"):
                return journal.open(limits[1:]).without_table()

        def describe_arcs() -> None:
            assert journal
            with stopper.interruptible("describing the arcs"):
                journal.describe_arcs()

        stopper.walltime, stopper.retry_limit = world.on_root(take_request)
        limits = list(world.collect(memory.limits(world.rank)))
        with _counting_timeouts(world, stopper.retry_limit):
            record = world.on_root(open_run)
            record = journal.record if journal else record
            if record.progress.status == RUNNING:
                with _within_memory(world, record.problem):
                    _run_tasks(world, stopper, journal, record)
            world.on_root(describe_arcs)
        if journal:
            journal.conclude()
        return record


@contextmanager
def _counting_timeouts(world: World, retry_limit: RetryLimit | None) -> Iterator[None]:
    """Record a job that runs out of walltime before saving, so that it is not retried for ever."""
    try:
        yield
    except OutOfWalltime as stop:
        if retry_limit:
            world.on_root(partial(retry_limit.note_out_of_time, str(stop)))
        raise


@contextmanager
def _within_memory(world: World, problem: Problem) -> Iterator[None]:
    """Refuse a run that cannot fit in memory, and add its estimated need to any later error."""
    need = memory.Need(problem.plan.rank_bytes, problem.plan.table_bytes)
    limits = list(world.collect(memory.limits(world.rank)))
    world.on_root(partial(memory.refuse_what_cannot_fit, need, limits))
    try:
        yield
    except Exception as fault:
        memory.note_need(fault, need)
        raise


def _stages_from(task: str) -> list[type[Stage]]:
    """Return the stages that are still to do, if the last job was in this task or in none."""
    return list(dropwhile(lambda stage: task not in ("", stage.name), STAGES))


def _run_tasks(world: World, stopper: Stopper, journal: Journal | None, record: TaskRecord) -> None:
    """Compile the kernels, and carry out the stages that are still to do and then the main task."""
    options = record.problem.options
    progress = record.progress
    needed = world.on_root(lambda: [stage for stage in STAGES if record.needs(stage)])

    process_name = f"Rank {world.rank} on {socket.gethostname()}" if world.rank else "islands"
    compiler = Compiler(
        record.problem.score, None if options.job.quiet else process_name, world.size == 1
    )

    def take_free_pieces() -> None:
        with stopper.interruptible("compiling"):
            compiler.take_free_pieces()

    def compile_for(ranks: range) -> None:
        with stopper.interruptible("compiling"):
            record.compile(compiler, ranks, world.size)
            for stage in needed:
                stage.compile(compiler, record.problem, world.size > 1 and record.shares_stages)

    if world.size > 1:
        world.together(take_free_pieces)
    # Rank 0 compiles the rest, so that the ranks which share its cache folder need only load.
    world.on_root(lambda: compile_for(range(world.size)))
    world.together(lambda: compile_for(range(world.rank, world.rank + 1)))
    driver = Driver(
        world, stopper, journal, progress, options.budget.time_limit, options.job.checkpoint_every
    )

    def carry_out(begin: Callable[[], Task | None]) -> None:
        if progress.status != RUNNING:
            return
        started = time.monotonic()
        with activity_notices("laying the table out", options.job.quiet or world.rank > 0):
            task = begin()
        if not (task and task.is_done()):  # beginning lays the table out, which can take a while
            progress.preparation_seconds += time.monotonic() - started
        if task:
            driver.run_task(task)

    for stage in _stages_from(progress.task):
        if world.on_root(partial(record.needs, stage)):  # after the earlier stages
            carry_out(partial(StageTask.begin, world, record, stage))
    carry_out(partial(record.task, world))
