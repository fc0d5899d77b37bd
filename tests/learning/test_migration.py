"""How islands take in migrants, and divide the work among them."""

import copy

import numpy as np
import pytest

from bncore.graphs.dag import NONE, arc_list, unscored
from islands.learning.search import linear
from islands.learning.search.archipelago import Archipelago
from islands.model.network import random_network
from reference import graph_score
from scripts.thread_team import on_ranks
from support import frame_of, island_on, linear_frame


def categorical_frame():
    return frame_of(random_network(30, np.random.default_rng(0)), 300)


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


@pytest.mark.parametrize("n_changed", [1, 15])
def test_a_migrants_gain_reaches_the_population(n_changed):
    island, _ = searched(categorical_frame())
    before = island.score
    island.receive([migrant_for(island, n_changed)])
    assert island.score == pytest.approx(before + 100 * n_changed)
    assert island._optimiser.population.totals.max() >= island.score - 1e-6


def test_the_gains_of_two_islands_add_up():
    island, problem = searched(categorical_frame())
    whole = island.best
    children = np.flatnonzero(whole.parents[:, 0] != NONE)

    def without_parents(nodes):
        graph = unscored(whole.parents)
        graph.parents[nodes] = NONE
        return island._local_search.scored(graph)

    island.best = without_parents(children[:1])
    island.receive([without_parents(children[1:])])
    dataset = problem.dataset
    arcs = arc_list(whole.parents).tolist()
    assert island.score == pytest.approx(graph_score(dataset.codes, dataset.arity, arcs, "bic"))


def test_the_ranks_divide_the_dense_search_that_follows_the_opening(monkeypatch):
    monkeypatch.setattr(linear, "_MIN_VARIABLES_FOR_OPENING", 30)
    frame = linear_frame(30, 200, density=0.1)

    def queued_nodes(team):
        island, _ = island_on(frame, seed=team.rank)
        island.run_epoch = lambda _: island._meter.fill(0)  # so that only the opening searches
        archipelago = Archipelago(island, team, 1)
        while not archipelago.has_opened:
            archipelago.run_epoch(0)
        return np.flatnonzero(island._agenda.queued)

    shares = on_ranks(3, queued_nodes)
    assert [len(share) for share in shares] == [10, 10, 10]
    np.testing.assert_array_equal(np.sort(np.concatenate(shares)), np.arange(30))


@pytest.mark.parametrize("is_continuous", [False, True])
def test_a_ring_resumes_exactly_after_any_epoch(is_continuous):
    frame = linear_frame(20, 200, density=0.2) if is_continuous else categorical_frame()

    def search(team, is_interrupted):
        archipelago = Archipelago(island_on(frame, seed=team.rank)[0], team, 1)
        for epoch in range(12):
            archipelago.run_epoch(epoch)
            if is_interrupted:
                saved = copy.deepcopy(archipelago.state())
                archipelago = Archipelago(island_on(frame, seed=99)[0], team, 1)
                archipelago.restore(saved)
        return archipelago.state()

    unbroken = on_ranks(2, lambda team: search(team, is_interrupted=False))
    np.testing.assert_equal(on_ranks(2, lambda team: search(team, is_interrupted=True)), unbroken)
