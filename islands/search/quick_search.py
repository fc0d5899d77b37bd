"""A short search on one island, for the stages that need many networks."""

from collections.abc import Callable

import numpy as np

from bncore.arrays import Ints, Unsigned
from bncore.graphs.constraints import Constraints
from bncore.scores.table import build_table
from islands.options import Options
from islands.search.island import EPOCH_WORK, Island


def quick_search(
    codes: Unsigned,
    arity: Ints,
    constraints: Constraints,
    start: Ints,
    options: Options,
    rng: np.random.Generator,
    check: Callable[[], None],
    epoch_work: float = EPOCH_WORK,
) -> Ints:
    """Run the epochs that `options` give, or else the first descent and three times as long."""
    table = build_table(codes, arity)
    island = Island(table, constraints, start, options, options.algorithms[0], rng, epoch_work)
    epochs, budget = 0, options.epoch_budget
    while budget is None or epochs < budget:
        check()
        island.run_epoch()
        epochs += 1
        if budget is None and island.tally.descents:
            budget = 4 * epochs
    return island.best.parents
