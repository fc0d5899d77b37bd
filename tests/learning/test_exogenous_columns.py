"""Columns that can be parents, but are not nodes of the search."""

from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest

from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import NONE
from bncore.scores.evaluation import local_scores
from islands.common.team import Team
from islands.learning.options import Options
from islands.learning.search.archipelago import Archipelago
from islands.running.build_problem import read_problem
from support import family_score, linear_frame

N_NODES = 4
N_COLUMNS = 7
MAX_PARENTS = 2


def best_score(problem):
    """Return the optimum, by trying every parent set under every ordering of the nodes."""
    scores = {
        (child, parents): family_score(problem, child, list(parents))
        for child in range(N_NODES)
        for size in range(MAX_PARENTS + 1)
        for parents in combinations(sorted(set(range(N_COLUMNS)) - {child}), size)
    }
    return max(
        sum(
            max(
                score
                for (child, parents), score in scores.items()
                if child == node and set(parents).isdisjoint(order[place:])
            )
            for place, node in enumerate(order)
        )
        for order in permutations(range(N_NODES))
    )


@pytest.mark.parametrize(
    ("algorithm", "options", "is_wide"),
    [
        ("wca", {}, False),
        ("wca", {"bins": 3}, False),
        ("wca", {"bins": 3}, True),
        ("pbil", {"bins": 3}, False),
        ("wca", {"bins": 3, "plain": True}, False),
        ("pbil", {"bins": 3, "plain": True}, False),
    ],
)
def test_the_search_finds_the_optimum_with_exogenous_parents(
    algorithm, options, is_wide, monkeypatch
):
    if is_wide:
        monkeypatch.setattr("islands.learning.scores.score._MAX_NARROW", 1)
    problem = read_problem(linear_frame(N_COLUMNS, 400), Options.of(score="bic", **options))
    score = replace(problem.score, n_exogenous=N_COLUMNS - N_NODES)
    plan = replace(problem.plan, score=score, epoch_work=5e6)
    empty = np.full((N_NODES, MAX_PARENTS), NONE, np.int32)
    constraints = Constraints(empty, np.zeros((0, 0), np.uint8), score.n_exogenous)
    data = problem.dataset.data
    rng = np.random.default_rng(0)
    island = plan.island(score.prepare(data), constraints, empty, algorithm, rng)
    archipelago = Archipelago(island, Team(), 1)
    for epoch in range(150 if "plain" in options else 6):
        archipelago.run_epoch(epoch)
    assert island.best.parents.shape == (N_NODES, MAX_PARENTS)
    assert island.best.parents.max() >= N_NODES
    assert local_scores(score.scorer_of(data), island.best.parents).sum() == pytest.approx(
        best_score(problem)
    )
