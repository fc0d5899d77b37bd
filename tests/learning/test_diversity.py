"""How populations stay different: which migrants they admit, and when they move or restart."""

import copy

import numpy as np
import pytest

from bncore.graphs.dag import NONE, arc_list, unscored
from islands.common.team import Team
from islands.learning.search import diversity, linear
from islands.learning.search.archipelago import Archipelago
from islands.learning.search.island import Counts
from islands.model.network import random_network
from islands.running.checkpoints.format import island_from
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
    island.renew_if_stalled(may_restart=True)
    assert island.own_best.score < island.score
    island.counts.descents += 1
    island.renew_if_stalled(may_restart=True)
    np.testing.assert_allclose(island._optimiser.population.totals, island.score)
    assert island.own_best.score == island.score


def test_patience_grows_with_the_time_that_the_population_took_to_its_last_gain():
    assert not diversity.should_catch_up(Counts(descents=1099, founded_at=600, gained_at=1000))
    assert diversity.should_catch_up(Counts(descents=1100, founded_at=600, gained_at=1000))
    assert not diversity.should_restart(Counts(descents=1399, founded_at=600, gained_at=1000))
    assert diversity.should_restart(Counts(descents=1400, founded_at=600, gained_at=1000))


@pytest.mark.parametrize("is_continuous", [False, True])
def test_a_restart_empties_the_population_and_keeps_the_best_graph(is_continuous):
    frame = linear_frame(30, 200, density=0.1) if is_continuous else categorical_frame()
    island, _ = searched(frame)
    best = island.best.copy()
    island.counts.descents += 1000
    island.renew_if_stalled(may_restart=False)
    assert not island.is_apart
    island.renew_if_stalled(may_restart=True)
    assert (island._optimiser.population.parents == NONE).all()
    assert not is_continuous or (island._order.parents == NONE).all()
    np.testing.assert_equal(island.best, best)
    empty_score = island.own_best.score
    for _ in range(10):
        island.run_epoch()
    assert island.own_best.score - empty_score > 0.9 * (best.score - empty_score) > 0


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


def test_the_gain_of_a_population_that_is_behind_is_added_to_the_best_graph():
    island, problem = searched(categorical_frame())
    whole = island.best
    children = np.flatnonzero(whole.parents[:, 0] != NONE)

    def without_parents(nodes):
        graph = unscored(whole.parents)
        graph.parents[nodes] = NONE
        return island._local_search.scored(graph)

    island.best = without_parents(children[:1])
    island.restart()
    island.keep_if_best(without_parents(children[1:]))
    dataset = problem.dataset
    arcs = arc_list(whole.parents).tolist()
    assert island.score == pytest.approx(graph_score(dataset.codes, dataset.arity, arcs, "bic"))
    assert island.own_best.score < island.score - 1


@pytest.mark.parametrize(
    ("explores", "min_nodes_to_divide", "expected"),
    [(True, 31, [False, True, True]), (True, 30, [False] * 3), (False, 31, [False] * 3)],
)
def test_ranks_leave_the_opening_of_a_small_graph(
    monkeypatch, explores, min_nodes_to_divide, expected
):
    monkeypatch.setattr(diversity, "_MIN_NODES_TO_DIVIDE", min_nodes_to_divide)
    frame = categorical_frame()

    def has_left(team):
        island, _ = island_on(frame, seed=team.rank)
        island.run_epoch = lambda _: island._meter.fill(0)  # so that only the opening searches
        archipelago = Archipelago(island, team, 1, explores)
        while not archipelago.has_opened:
            archipelago.run_epoch(0)
        return bool((island.own_best.parents == NONE).all())

    assert on_ranks(3, has_left) == expected


def test_the_ranks_divide_the_dense_search_that_follows_the_opening(monkeypatch):
    monkeypatch.setattr(linear, "_MIN_VARIABLES_FOR_OPENING", 30)
    frame = linear_frame(30, 200, density=0.1)

    def queued_nodes(team):
        island, _ = island_on(frame, seed=team.rank)
        island.run_epoch = lambda _: island._meter.fill(0)  # so that only the opening searches
        archipelago = Archipelago(island, team, 1, explores=False)
        while not archipelago.has_opened:
            archipelago.run_epoch(0)
        return np.flatnonzero(island._agenda.queued)

    shares = on_ranks(3, queued_nodes)
    assert [len(share) for share in shares] == [10, 10, 10]
    np.testing.assert_array_equal(np.sort(np.concatenate(shares)), np.arange(30))


@pytest.mark.parametrize("is_continuous", [False, True])
def test_a_ring_resumes_exactly_through_restarts_which_only_odd_ranks_make(
    monkeypatch, is_continuous
):
    monkeypatch.setattr(diversity, "_MIN_PATIENCE", 1)
    monkeypatch.setattr(diversity, "_MIN_NODES_TO_DIVIDE", 0)
    frame = linear_frame(20, 200, density=0.2) if is_continuous else categorical_frame()

    def search(team, is_interrupted):
        archipelago = Archipelago(island_on(frame, seed=team.rank)[0], team, 1)
        has_restarted = False
        for epoch in range(24):
            archipelago.run_epoch(epoch)
            has_restarted |= epoch > 5 and (archipelago.island.own_best.parents == NONE).all()
            if is_interrupted:
                saved = copy.deepcopy(archipelago.state())
                archipelago = Archipelago(island_on(frame, seed=99)[0], team, 1)
                archipelago.restore(saved)
        return has_restarted, archipelago.state()

    unbroken = on_ranks(2, lambda team: search(team, is_interrupted=False))
    assert [has_restarted for has_restarted, _ in unbroken] == [False, True]
    np.testing.assert_equal(on_ranks(2, lambda team: search(team, is_interrupted=True)), unbroken)


def test_an_island_that_is_left_alone_still_moves_to_the_best_graph():
    island, _ = searched(categorical_frame())
    island.receive([migrant_for(island, 10)])
    island.counts.descents += 1000
    island.run_epoch = lambda _: None
    Archipelago(island, Team(), 1).run_epoch(1)
    assert island.own_best.score == island.score


def test_a_checkpoint_of_other_code_makes_no_population_restart():
    frame = categorical_frame()
    island, _ = searched(frame)
    island.counts.descents += 1000
    saved = island_from(island.state())  # which keeps none of the working state

    def population_scores(team):
        archipelago = Archipelago(island_on(frame)[0], team, 1)
        archipelago.restore(copy.deepcopy(saved))
        archipelago.island.renew_if_stalled(may_restart=True)
        return archipelago.island._optimiser.population.scores

    np.testing.assert_equal(on_ranks(2, population_scores), [saved["optimiser/scores"]] * 2)
