"""One job: some ranks that carry a run from its last checkpoint as far as they can."""

import socket
from collections.abc import Callable
from contextlib import ExitStack, closing

from islands.runs.request import Request
from islands.runtime.driver import Driver, Journal
from islands.runtime.progress import RUNNING
from islands.runtime.stopping import Stopper
from islands.runtime.world import World
from islands.search.forms import MemeticPlan
from islands.search.warm_up import Compiler
from islands.tasks.imputation import Imputing
from islands.tasks.record import Record


def run_job(world: World, stopper: Stopper, ask: Callable[[], Request]) -> Record:
    """Carry out the request that `ask` makes on rank 0. Only there has the record its table."""
    journal = None
    with ExitStack() as stack:

        def open_run() -> Record:
            from islands.runs.journal import RunJournal  # no other rank imports h5py or pandas

            nonlocal journal
            request = ask()
            stopper.walltime = request.given.get("walltime")
            journal = stack.enter_context(closing(RunJournal(request)))
            with stopper.interruptible():
                return journal.open().without_table()

        record = world.on_root(open_run)
        record = journal.record if journal else record
        if record.progress.status == RUNNING:
            _work(world, stopper, journal, record)
        if journal:
            journal.conclude()
        return record


def _work(world: World, stopper: Stopper, journal: Journal | None, record: Record) -> None:
    options, progress = record.problem.options, record.progress
    stopper.walltime = options.allowance.walltime
    has_blanks = world.broadcast(record.problem.dataset.n_blank > 0)

    def compile_for(ranks: range) -> None:
        speaker = f"Rank {world.rank} on {socket.gethostname()}" if world.rank else "islands"
        compiler = Compiler(record.problem.score, None if options.allowance.quiet else speaker)
        with stopper.interruptible():
            record.compile(compiler, ranks)
            if has_blanks:
                plan = MemeticPlan(record.problem.score, options.searching, options.breeding)
                compiler.searching(plan, "wca")
                compiler.imputing()

    # Rank 0 goes first, and compiles for all the ranks that share its cache.
    world.on_root(lambda: compile_for(range(world.size)))
    world.together(lambda: compile_for(range(world.rank, world.rank + 1)))
    limit, interval = options.budget.time_limit, options.allowance.checkpoint_every
    driver = Driver(world, stopper, journal, progress, limit, interval)
    if has_blanks and progress.task in ("", Imputing.name):
        driver.run_task(Imputing(world, record))
        record.arcs = world.broadcast(record.arcs)
    if progress.status == RUNNING:
        driver.run_task(record.task(world))
