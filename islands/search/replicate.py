"""One replicate of the bootstrap."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bncore.arrays import Ints, Unsigned
from bncore.graphs.dag import arc_list
from islands.data.dataset import MISSING
from islands.data.knowledge import Knowledge
from islands.options import Options
from islands.search.completion import ROUNDS, first_draw, next_round
from islands.search.quick_search import quick_search
from islands.search.streams import REPLICATE, random_stream


def learn_replicate(
    number: int,
    codes: Unsigned,
    arity: Ints,
    knowledge: Knowledge,
    options: Options,
    check: Callable[[], None],
) -> Ints:
    """The arcs learned from one resample. `check` is called every so often, and may raise."""
    rng, n_rows = random_stream(options.seed, REPLICATE, number), codes.shape[1]
    codes = codes.take(np.sort(rng.integers(n_rows, size=n_rows)), axis=1)
    constraints, start = knowledge.constraints, knowledge.parent_lists(knowledge.start)
    if (codes == MISSING).any():  # imputed anew, so that the strengths show that doubt too
        stage = first_draw(codes, start, rng)
        while stage.rounds < ROUNDS:
            stage = next_round(stage, codes, arity, constraints, options, rng, check)
        codes, start = stage.fill(codes), stage.parents
    algorithm = options.algorithms[number % len(options.algorithms)]
    options = replace(options, algorithms=(algorithm,), time_limit=None)
    return arc_list(quick_search(codes, arity, constraints, start, options, rng, check))
