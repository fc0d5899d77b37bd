"""The record of a search for the best graph."""

from typing import Any

import numpy as np

from islands.learning.compiling.compiler import Compiler
from islands.learning.options import Options
from islands.running.runtime.task import Task
from islands.running.runtime.world import World
from islands.running.tasks.island_search import Search
from islands.running.tasks.narrowed_search import NarrowedSearch
from islands.running.tasks.record import CsvContent, TaskRecord


class SearchRecord(TaskRecord):
    """The record of a search, whose arcs are the best graph that has been found."""

    kind = "run"
    work_unit = "epoch"
    result_file = "history.csv"

    def compile(self, compiler: Compiler, ranks: range, n_ranks: int) -> None:
        plan = self.problem.plan
        for algorithm in dict.fromkeys(map(plan.searching.algorithm, ranks)):
            compiler.searching(plan, algorithm, n_ranks > 1)
        if self.problem.has_pair_scan:
            compiler.scanning()

    def task(self, world: World) -> Task:
        return (NarrowedSearch if self.problem.settled else Search)(world, self)

    def apply_request(self, options: Options, **task_options: Any) -> bool:
        """Return whether the budget has changed to one that is not yet spent."""
        before = self.problem.options
        epochs = options.epoch_budget
        seconds = options.budget.time_limit
        return (
            (epochs, seconds) != (before.epoch_budget, before.budget.time_limit)
            and (epochs or np.inf) > self.progress.epoch
            and (seconds or np.inf) > self.progress.total_seconds
        )

    @property
    def work_done(self) -> int:
        return self.progress.epoch

    def result_content(self) -> CsvContent:
        return CsvContent(("seconds", "epoch", "score"), self.history)
