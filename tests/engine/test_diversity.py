"""How populations stay different: which migrants they admit, and when they move."""

import numpy as np
import pytest

from bncore.graphs.dag import NONE, arc_list
from islands.models.model import random_model
from islands.search import diversity
from islands.search.archipelago import Archipelago
from islands.search.island import Counts
from islands.team import Team
from support import frame_of, island_on, linear_frame


def categorical_frame():
    return frame_of(random_model(30, np.random.default_rng(0)), 300)


def searched(frame):
    """Return an island that has completed some descents, and its problem."""
    island, problem = island_on(frame)
    while island.counts.descents < 3:
        island.run_epoch()
    return island, problem


def migrant_for(island, n_changed):
    """Return the island's best graph with some nodes' parents removed, at a pretended gain."""
    migrant = island.best.copy()
    nodes = np.flatnonzero(migrant.parents[:, 0] != NONE)[:n_changed]
    migrant.parents[nodes] = NONE
    migrant.scores[nodes] += 100
    return migrant


@pytest.mark.parametrize(("n_changed", "is_admitted"), [(6, True), (7, False)])
def test_every_gain_is_recorded_but_only_a_near_one_enters_the_population(n_changed, is_admitted):
    island, _ = searched(categorical_frame())
    before = island.score
    island.receive([migrant_for(island, n_changed)])
    assert island.score == pytest.approx(before + 100 * n_changed)
    assert island.own_best.score == (island.score if is_admitted else before)
    assert (island._optimiser.population.totals.max() > before + 1) == is_admitted
    assert (island.counts.gained_at == island.counts.all_descents) == is_admitted


def test_a_population_that_is_behind_moves_to_the_best_graph_once_it_stalls():
    island, _ = searched(categorical_frame())
    island.receive([migrant_for(island, 10)])
    island.counts = Counts(descents=17, gained_at=10)
    island.renew_if_stalled()
    assert island.own_best.score < island.score
    island.counts.descents += 1
    island.renew_if_stalled()
    np.testing.assert_allclose(island._optimiser.population.totals, island.score)
    assert island.own_best.score == island.score


def test_patience_grows_with_the_time_that_the_population_took_to_its_last_gain():
    assert not diversity.should_catch_up(Counts(descents=1099, founded_at=600, gained_at=1000))
    assert diversity.should_catch_up(Counts(descents=1100, founded_at=600, gained_at=1000))


@pytest.mark.parametrize("is_continuous", [False, True])
def test_a_population_that_is_behind_takes_nothing_from_the_best_graph(is_continuous):
    frame = linear_frame(30, 200, density=0.1) if is_continuous else categorical_frame()
    island, problem = searched(frame)
    true_score = island.score
    island.receive([migrant_for(island, 10)])
    for _ in range(10):
        island.run_epoch()
    assert island.score > true_score + 999
    # The migrant's scores are pretended, so any family that came from it would show.
    for graph in (island.own_best, island._optimiser.population.graph(0)):
        exact = problem.score.of_graph(problem.dataset.data, arc_list(graph.parents))
        assert graph.score == pytest.approx(exact)


def test_an_island_that_is_left_alone_still_moves_to_the_best_graph():
    island, _ = searched(categorical_frame())
    island.receive([migrant_for(island, 10)])
    island.counts.descents += 1000
    island.run_epoch = lambda _: None
    Archipelago(island, Team(), 1).run_epoch(1)
    assert island.own_best.score == island.score
