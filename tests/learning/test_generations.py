"""The rules by which populations change, and the counters that an island keeps."""

import numpy as np
import pytest

from bncore.graphs.constraints import no_constraints
from bncore.graphs.dag import Graph, parent_lists
from islands.common.team import Team
from islands.learning.optimisers import OPTIMISERS
from islands.learning.optimisers.operators import MemeticOperators
from islands.learning.optimisers.optimiser import Offspring
from islands.learning.optimisers.population import Population
from islands.learning.optimisers.settings import Evolution
from islands.learning.search.quick_search import QuickSearch
from islands.model.network import random_network
from support import frame_of, island_on

N_NODES = 10


def star(centre, score=0.0):
    """Return the graph in which `centre` is the parent of every other node."""
    arcs = np.array([(centre, node) for node in range(N_NODES) if node != centre])
    return Graph(parent_lists(arcs, N_NODES, 2), np.full(N_NODES, score / N_NODES))


def optimiser_of_equal_members(algorithm):
    rng = np.random.default_rng(0)
    operators = MemeticOperators(no_constraints(N_NODES, 2), Evolution(), rng, np.zeros(2))
    optimiser = OPTIMISERS[algorithm](operators)
    optimiser.populate(Population.copies(star(0), optimiser.size))
    return optimiser


def test_an_edas_offspring_wins_a_tie():
    optimiser = optimiser_of_equal_members("pbil")
    optimiser.tell(Offspring(Population.copies(star(1), 1), np.array([False])))
    np.testing.assert_equal(optimiser.population.graph(0), star(1))


@pytest.mark.parametrize(("rivers_centre", "probability"), [(0, 1.0), (1, 0.1)])
def test_streams_evaporate_seldom_unless_their_river_is_near_the_sea(rivers_centre, probability):
    optimiser = optimiser_of_equal_members("wca")
    optimiser.population.put(1, star(rivers_centre))
    is_its_stream = optimiser.guides[1:] == 1
    evaporated = [optimiser.ask().is_fresh[is_its_stream] for _ in range(400)]
    assert np.mean(evaporated) == pytest.approx(probability, abs=0.04)


def test_a_worse_offspring_replaces_its_stream_only_after_evaporation():
    optimiser = optimiser_of_equal_members("wca")
    offspring = Population.copies(star(1, score=-5.0), optimiser.size - 1)
    is_fresh = np.zeros(offspring.size, np.bool_)
    is_fresh[-1] = True
    optimiser.tell(Offspring(offspring, is_fresh))
    assert sorted(optimiser.population.totals) == [-5.0] + [0.0] * offspring.size


def small_island():
    return island_on(frame_of(random_network(6, np.random.default_rng(0)), 300))[0]


def test_a_migrants_gain_is_recorded_and_restarts_the_count_of_returns():
    island = small_island()
    for _ in range(5):
        island.run_epoch()
    assert island.counts.returns > 0
    island.receive([Graph(island.best.parents, island.best.scores + 1)])
    assert island.counts.migrant_gain == pytest.approx(6)
    assert island.counts.returns == 0


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"n_epochs": 7}, 7),
        ({"team": Team()}, 4),
        ({"team": Team(), "min_first_epochs": 2}, 8),
    ],
)
def test_a_quick_search_lasts_its_budget_or_four_times_its_first_descent(options, expected):
    search = QuickSearch(small_island(), **options)  # its first descent takes one epoch
    n_steps = 0
    while not search.is_done:
        search.step()
        n_steps += 1
    assert n_steps == expected


def test_a_quick_search_ends_once_it_keeps_returning_to_its_best_graph():
    island = small_island()
    search = QuickSearch(island, min_first_epochs=1000)
    while island.counts.returns < 40:
        assert not search.is_done
        search.step()
    assert search.is_done
