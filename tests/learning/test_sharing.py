"""The work that ranks share: the opening, migration and imputation. Each rank is a thread."""

import copy
from functools import partial
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest

from bncore.graphs.dag import NONE, Graph, arc_list, unscored
from bncore.scores.interface import FAMILIES, WORK
from bncore.search import descent, sweep
from bncore.search.cache import SLOTS, new_cache, pack_cache
from bncore.search.order import new_order
from bncore.search.unblocking import choose_acyclic, take_acyclic
from islands.common.team import Team
from islands.data.schema.dataset import MISSING_CODE
from islands.learning.imputation.completion import rounds_needed
from islands.learning.options import Options
from islands.learning.scores import score as score_module
from islands.learning.search.archipelago import Archipelago
from islands.learning.search.island import lasting_state
from islands.learning.search.streams import random_stream
from islands.learning.stages.imputation import ImputationStage
from islands.model.network import random_network
from islands.running.build_problem import read_problem
from reference import graph_score, is_acyclic, local_score
from scripts.thread_team import on_ranks
from support import extensions, frame_of, island_on, linear_frame, noisy_copy


@pytest.fixture
def wide(monkeypatch):
    """Treat every table as wide, so that the search tries likely parents first."""
    monkeypatch.setattr(score_module, "_MAX_NARROW", 1)


def archipelago_on(frame, team, **options):
    island, problem = island_on(frame, seed=team.rank, **options)
    return Archipelago(island, team, 1), problem


def opened(frame, team, **options):
    """Run the opening, and return the island, its problem and the graph of every round."""
    island, problem = island_on(frame, seed=team.rank, **options)
    opening = island.opening(team)
    graphs = []
    while not opening.is_done:
        island._meter[WORK] = 0
        opening.run_epoch(lambda: island.best.parents, graphs.append, graphs.append)
    return island, problem, graphs


def test_the_opening_splits_the_scoring_and_leaves_every_rank_all_the_sets(wide):
    frame = frame_of(random_network(120, np.random.default_rng(0)), 1000)
    alone, problem, (*_, lone_graph) = opened(frame, Team())
    islands, _, graphs = zip(*on_ranks(4, partial(opened, frame)), strict=True)
    assert max(island._meter[FAMILIES] for island in islands) < 0.4 * alone._meter[FAMILIES]
    caches = [island._local_search.cache for island in islands]
    graph = graphs[0][-1]
    assert (caches[0].size > 1).mean() > 0.9
    for cache, seen in zip(caches, graphs, strict=True):
        np.testing.assert_equal(pack_cache(cache), pack_cache(caches[0]))
        np.testing.assert_equal(seen, graphs[0])
    arcs = arc_list(graph.parents).tolist()
    dataset = problem.dataset
    assert graph.score == pytest.approx(graph_score(dataset.codes, dataset.arity, arcs, "bic"))
    assert graph.score == pytest.approx(lone_graph.score, rel=0.005)


@pytest.mark.parametrize(("n_nodes", "n_ranks"), [(40, 2), (40, 5), (3, 4)])
def test_ranks_that_move_at_once_keep_the_required_arcs_and_close_no_cycle(n_nodes, n_ranks):
    rng = np.random.default_rng(n_ranks)
    frame = frame_of(random_network(n_nodes, rng), 500)
    chain = list(pairwise(rng.permutation(n_nodes)[: n_nodes // 2 + 1].tolist()))
    required = [(frame.columns[parent], frame.columns[child]) for parent, child in chain]
    for graph in on_ranks(n_ranks, partial(opened, frame, require=required))[0][2]:
        arcs = list(map(tuple, arc_list(graph.parents).tolist()))
        assert is_acyclic(arcs) and set(arcs) >= set(chain)


def test_the_offers_are_what_each_node_gains_from_each_candidate():
    island, *_ = opened(frame_of(random_network(30, np.random.default_rng(0)), 500), Team())
    cache = island._local_search.cache
    order = island._local_search.order
    nodes = np.arange(0, 30, 2, dtype=np.int32)
    offers = np.empty(30 * SLOTS, sweep.OFFER)
    count = sweep.make_offers(cache, order, nodes, offers)

    def best_among(child, allowed):
        mask = sum(1 << slot for slot, c in enumerate(cache.candidates[child]) if c not in allowed)
        sets = zip(
            cache.masks[child].tolist(), cache.scores[child, : cache.size[child]], strict=False
        )
        return max(score for members, score in sets if not members & mask)

    wanted = {}
    for child, parent in product(nodes.tolist(), range(30)):
        earlier = set(np.flatnonzero(order.position < order.position[child]).tolist())
        if gain := best_among(child, earlier | {parent}) - best_among(child, earlier - {parent}):
            wanted[parent, child] = gain
    assert len(wanted) > 10
    assert {(p, c): worth for p, c, worth in offers[:count].tolist() if worth} == wanted


def test_the_opening_resumes_exactly_and_on_other_ranks(wide):
    frame = frame_of(random_network(120, np.random.default_rng(0)), 1000)

    def advance(epochs, saved=None):
        def work(team):
            archipelago, _ = archipelago_on(frame, team)
            if saved:
                archipelago.restore(saved[team.rank] if team.rank < len(saved) else {})
            for epoch in epochs:
                archipelago.run_epoch(epoch)
            return copy.deepcopy(archipelago.state())

        return work

    early = on_ranks(2, advance(range(2)))
    whole = on_ranks(2, advance(range(20)))
    assert "opening/passes" in early[0] and "opening/passes" not in whole[0]
    np.testing.assert_equal(on_ranks(2, advance(range(2, 20), early)), whole)
    unbegun = on_ranks(2, advance([]))
    np.testing.assert_equal(on_ranks(2, advance(range(20), unbegun)), whole)
    apart = [*on_ranks(1, advance(range(1))), *on_ranks(1, advance(range(3)))]
    for saved, state in zip(apart, on_ranks(2, advance(range(20), apart)), strict=True):
        assert state["best/scores"].sum() > saved["best/scores"].sum() + 10
    for n_ranks in (1, 3):
        for state in on_ranks(n_ranks, advance(range(2, 20), early)):
            assert state["best/scores"].sum() > early[0]["best/scores"].sum() + 100


def test_many_continuous_variables_share_an_opening_and_continue_from_it():
    frame = linear_frame(300, 200, density=0.005)

    def work(team):
        archipelago, _ = archipelago_on(frame, team)
        assert archipelago._opening
        while archipelago._opening:
            archipelago.run_epoch(0)
        return archipelago.island

    for island in on_ranks(2, work):
        assert (island._order.parents != NONE).sum() > 150


def test_a_gain_reaches_sixteen_ranks_in_four_epochs():
    frame = frame_of(random_network(5, np.random.default_rng(0)), 100)

    def spread(team):
        archipelago, _ = archipelago_on(frame, team)
        while not archipelago.has_opened:
            archipelago.run_epoch(0)
        island = archipelago.island
        island.run_epoch = lambda _: None
        if team.rank == 5:
            island.best = Graph(island.best.parents, island.best.scores + 1000)
        before = team.broadcast(island.score)
        has_it = []
        for epoch in range(1, 5):
            archipelago.run_epoch(epoch)
            has_it.append(island.score > before + 1000)
        return has_it

    assert np.sum(on_ranks(16, spread), axis=0)[-1] == 16


@pytest.mark.parametrize("score", ["mdl", "bdeu"])
def test_extending_by_a_few_candidates_gives_their_scores(wide, score):
    rng = np.random.default_rng(0)
    frame = frame_of(random_network(30, rng), 1100).assign(X31=rng.choice(list("abcdefg"), 1100))
    problem = read_problem(frame, Options.of(score=score))
    scorer = problem.score.scorer_of(problem.dataset.data)
    (codes, _, arity, *_) = problem.dataset.data
    for size in (0, 1, 2, 3) * 3:
        child, *nodes = rng.permutation(31).tolist()
        parents = sorted(nodes[:size])
        candidates = np.array(nodes[size:20], np.int32)
        base, found = extensions(scorer, child, np.array(parents, np.int32), 31, candidates)
        for node in candidates:
            wanted = local_score(codes, arity, child, [*parents, node], score)
            assert found[node] == pytest.approx(wanted) or (
                found[node] == -np.inf and wanted < base
            )


def test_a_regression_extended_by_a_few_candidates_scores_as_by_all():
    problem = read_problem(linear_frame(12, 300), Options.of(score="bic"))
    scorer = problem.score.scorer_of(problem.dataset.data)
    parents = np.array([2, 5], np.int32)
    candidates = np.array([9, 0, 7, 3], np.int32)
    few, everyone = (
        extensions(scorer, 11, parents, 12, some)[1] for some in (candidates, parents[:0])
    )
    assert np.isfinite(few[candidates]).any()
    np.testing.assert_allclose(few[candidates], everyone[candidates])


def test_a_wide_search_finds_a_parent_that_matters_only_given_another(wide):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(3000, 200))).add_prefix("n")
    frame["lead"] = rng.random(3000) < 0.5
    hidden = frame.n77.to_numpy()
    probability = np.where(frame.lead, 0.95 - 0.45 * hidden, 0.05 + 0.45 * hidden)
    frame["child"] = rng.random(3000) < probability
    archipelago, problem = archipelago_on(frame, Team())
    for epoch in range(40):
        archipelago.run_epoch(epoch)
    names = problem.dataset.names
    joined = {frozenset((names[a], names[b])) for a, b in arc_list(archipelago.island.best.parents)}
    assert joined & {frozenset(("n77", "child")), frozenset(("n77", "lead"))}


def test_a_wide_search_finds_two_parents_that_each_fall_short_alone(wide):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(4000, 150))).add_prefix("n")
    frame["uneven"] = rng.random(4000) < 0.465
    frame["child"] = noisy_copy((frame.n77 ^ frame.uneven).to_numpy(int), rng, 0.02)
    _, problem, graphs = opened(frame, Team(), score="mdl")
    names = np.array(problem.dataset.names)
    assert not (graphs[0].parents[-1] != NONE).any()
    assert set(names[arc_list(graphs[-1].parents).ravel()]) >= {"n77", "uneven", "child"}


def test_a_new_ordering_admits_a_parent_whose_ancestors_all_followed_the_child():
    nodes = np.arange(5, dtype=np.int32)
    chain = np.array([[NONE], [NONE], [1], [2], [3]], np.int32)
    cache = new_cache(5, 16)
    order = new_order(5)
    descent.begin(order, cache, Graph(np.full_like(chain, NONE), np.zeros(5)), nodes)
    descent.begin(order, cache, Graph(chain, 9.0 * (chain[:, 0] != NONE)), nodes)
    wanted = np.array([[4], [4], [1], [2], [3]], np.int32)  # for node 1 that would close a cycle
    descent.begin(order, cache, Graph(wanted, np.array([5.0, 5, 9, 9, 9])), nodes)
    chosen = order.chosen.copy()
    graph = unscored(chain)
    proposed = unscored(chain)
    descent.read_families(chosen, cache, nodes, graph)
    choose_acyclic(cache, order, graph.parents, nodes, chosen)
    descent.read_families(chosen, cache, nodes, proposed)
    assert proposed.parents[:, 0].tolist() == [4, NONE, 1, 2, 3]
    proposed.parents[1] = 0  # harmless, but for the other proposal
    proposed.scores[1] = 7.0
    take_acyclic(graph, proposed)
    assert (graph.parents[:, 0].tolist(), graph.score) == ([4, NONE, 1, 2, 3], 32.0)


def test_a_few_missing_values_are_imputed_from_their_neighbourhood_alike_on_all_ranks():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(2000, 300))).add_prefix("n")
    truth = noisy_copy(frame.n5.to_numpy(), rng, 0.02)
    problem = read_problem(frame.assign(z=np.where(frame.index % 20, truth, np.nan)), Options())
    cells = problem.dataset.data

    def impute(team):
        stage = ImputationStage(problem, problem.knowledge.start, team, partial(random_stream, 0))
        while not stage.is_done:
            stage.step()
        return stage.problem.imputation

    first, second = on_ranks(2, impute)
    np.testing.assert_equal(first.arrays(), second.arrays())
    assert len(first.nodes) < 120 and first.rounds < 12
    assert (first.codes == truth[::20]).mean() > 0.9
    cells.codes[-1, 1:] = 0
    assert cells.codes[-1, 0] == MISSING_CODE and rounds_needed(cells) == 1


@pytest.mark.parametrize("n_epochs", [1, 30])
@pytest.mark.parametrize("is_continuous", [False, True])
def test_ranks_continue_from_their_graphs_alone(n_epochs, is_continuous):
    frame = frame_of(random_network(100, np.random.default_rng(0)), 500)
    if is_continuous:
        frame = linear_frame(30, 200, density=0.1)

    def first_job(team):
        archipelago, _ = archipelago_on(frame, team)
        for epoch in range(n_epochs):
            archipelago.run_epoch(epoch)
        return lasting_state(archipelago.state())

    saved = [*on_ranks(2, first_job), {}]
    scores = [state["best/scores"].sum() for state in saved[:2]]
    saved[0]["best/scores"][:] = np.nan

    def second_job(team):
        archipelago, _ = archipelago_on(frame, team)
        archipelago.restore(saved[team.rank])
        restored_score = archipelago.island.score
        for epoch in range(30):
            archipelago.run_epoch(epoch)
        return restored_score, archipelago

    restored, archipelagos = zip(*on_ranks(3, second_job), strict=True)
    assert restored == pytest.approx([*scores, -np.inf])
    assert all(archipelago.island.score >= max(scores) - 1e-6 for archipelago in archipelagos)
    if not is_continuous:
        homes = [archipelago.island._local_search.home_nodes for archipelago in archipelagos]
        assert sorted(np.concatenate(homes)) == list(range(100))
