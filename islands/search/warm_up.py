"""Compile, or load, every kernel before the clock starts, by running them on a toy table."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bncore.compile_cache import ensure_compiled, folder
from bncore.graphs.arc_sets import neighbouring_arcs
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import NONE
from bncore.imputation import redraw_cells
from bncore.scores.discrete import new_discrete_scorer
from bncore.scores.evaluation import local_scores
from bncore.scores.table import Table, build_table
from islands.console import heartbeat, say
from islands.errors import explained
from islands.options import ALGORITHMS, Options
from islands.search.island import Island

_NO_ARCS = np.full((3, 2), NONE, np.int32)


def _toy_table() -> Table:
    return build_table(np.eye(3, dtype=np.uint16), np.full(3, 2))


def scoring_kernels() -> None:
    local_scores(new_discrete_scorer(_toy_table(), "bic"), _NO_ARCS)


def search_kernels() -> None:
    table, rng = _toy_table(), np.random.default_rng(0)
    constraints = Constraints(_NO_ARCS, np.zeros((0, 0), np.uint8))
    options = Options(population=8, selected=8, memory=1.0)
    Island(table, constraints, _NO_ARCS, options, "wca", rng, epoch_work=2e6).run_epoch()
    for algorithm in ALGORITHMS:
        Island(
            table, constraints, _NO_ARCS, replace(options, plain=True), algorithm, rng
        ).run_epoch()
    neighbouring_arcs(np.arange(2), 3, 1, rng)
    redraw_cells(table.codes, table.arity, _NO_ARCS, np.zeros((1, 2), np.int32), 1, rng)


def prepare(kernels: Callable[[], None], quiet: bool) -> None:
    def announce() -> None:
        if not quiet:
            say("Compiling for this processor. It takes under a minute, and happens once.")

    action = f"keep compiled code in {folder()} (NUMBA_CACHE_DIR names another place)"
    with heartbeat("compiling", quiet), explained(action):
        ensure_compiled(kernels, announce)
        ensure_compiled(scoring_kernels, lambda: None)  # a part of the search, so done by now
    kernels()
