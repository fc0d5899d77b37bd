from itertools import combinations

import numpy as np
import pytest

from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import parent_lists, unscored
from bncore.scores.evaluation import local_scores
from bncore.scores.gaussian import new_gaussian_scorer
from islands.search.local_search import LocalSearch
from reference import best_graph_score, least_squares_bic
from support import extensions, linear_values


@pytest.mark.parametrize("seed", range(5))
def test_families_and_their_extensions_match_least_squares(seed):
    values = linear_values(7, 60, seed)
    scorer = new_gaussian_scorer(values, np.log(60) / 2)
    for parents in (family for size in range(4) for family in combinations(range(6), size)):
        expected = least_squares_bic(values, 6, parents)
        arcs = np.array([(parent, 6) for parent in parents], np.int64)
        assert local_scores(scorer, parent_lists(arcs, 7))[6] == pytest.approx(expected)
        base, extended = extensions(scorer, 6, np.array(parents, np.int32), 7)
        for other in set(range(6)) - set(parents):
            wanted = least_squares_bic(values, 6, [*parents, other])
            assert max(extended[other], base) == pytest.approx(max(wanted, expected))


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_the_exhaustive_optimum(seed):
    values, empty = linear_values(7, 300, seed), np.full((7, 6), -1, np.int32)
    search = LocalSearch(
        new_gaussian_scorer(values, np.log(300) / 2),
        Constraints(empty, np.zeros((0, 0), np.uint8)),
        1 << 20,
        np.random.default_rng(seed),
    )
    found = []
    for _ in range(20):
        search.begin(unscored(empty))
        search.reheat(whole=True)
        search.advance(np.inf)
        found.append(search.graph().score)
    best = best_graph_score(7, lambda child, parents: least_squares_bic(values, child, parents))
    assert max(found) == pytest.approx(best, abs=1e-6)
