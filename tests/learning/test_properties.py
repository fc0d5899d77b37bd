"""The invariants that the search relies on, checked over many seeded cases."""

import numba
import numpy as np
import pytest

from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import NONE, Graph, arc_list, parent_lists
from bncore.scores.evaluation import local_scores
from bncore.search import cache as caching
from bncore.search import order
from islands.learning.optimisers.operators import MemeticOperators
from islands.learning.optimisers.settings import Evolution
from islands.model.network import random_network
from reference import is_acyclic
from support import frame_of, island_on


@numba.njit
def move_node(cache, node_order, steps, node, temperature, rng):
    return order.move_node(cache, node_order, steps, node, temperature, rng)[0]


@numba.njit
def store_set(cache, node, parents, score):
    return caching.store_set(cache, node, parents, score)


@pytest.mark.parametrize("seed", range(4))
def test_a_moves_predicted_gain_is_the_rescored_gain(seed):
    rng = np.random.default_rng(seed)
    frame = frame_of(random_network(25, rng), 300, seed)
    island, problem = island_on(frame, require=[("X01", "X02")][: seed % 2])
    island.run_epoch()
    search = island._local_search
    scorer = problem.score.scorer_of(problem.dataset.data)
    scores = [search.graph().score]
    gains = []
    for node, temperature in zip(
        rng.integers(25, size=200), rng.choice([0, 5, 100.0], 200), strict=True
    ):
        gains.append(move_node(search.cache, search.order, search.steps, node, temperature, rng))
        scores.append(local_scores(scorer, search.graph().parents).sum())
        assert temperature or gains[-1] > -1e-5
    np.testing.assert_allclose(gains, np.diff(scores), atol=1e-6)
    assert min(gains) < -1 < 1 < max(gains)


def random_graph(n_nodes, rng):
    ranks = rng.permutation(n_nodes)
    arcs = np.argwhere((ranks[:, None] < ranks) & (rng.random((n_nodes, n_nodes)) < 0.3))
    return Graph(parent_lists(arcs, n_nodes, n_nodes), rng.normal(size=n_nodes))


def test_a_merge_is_acyclic_and_no_worse_than_either_graph():
    rng = np.random.default_rng(0)
    n_better = 0
    free = Constraints(np.full((9, 9), NONE, np.int32), np.zeros((0, 0), np.uint8))
    operators = MemeticOperators(free, Evolution(), rng, np.zeros(2))
    for _ in range(500):
        first = random_graph(9, rng)
        second = random_graph(9, rng)
        merged = operators.merge(first, second)
        assert is_acyclic(arc_list(merged.parents))
        assert merged.score >= max(first.score, second.score) - 1e-6
        n_better += merged.score > max(first.score, second.score) + 1e-6
        for node in range(9):
            source = first if merged.scores[node] == first.scores[node] else second
            assert (merged.parents[node] == source.parents[node]).all()
    assert n_better > 100


def cached_sets(cache, node):
    slots = cache.candidates[node].tolist()
    masks = cache.masks[node, : cache.size[node]].tolist()
    return [frozenset(slots[bit] for bit in range(64) if mask >> bit & 1) for mask in masks]


def linked_slots(cache, candidate):
    links = [NONE]
    link = cache.first_link[candidate]
    while link != NONE:
        assert cache.previous_link[link] == links[-1]
        links.append(link)
        link = cache.next_link[link]
    return sorted(links[1:])


@pytest.mark.parametrize(("seed", "n_sets"), [(0, 16), (1, 16), (2, 80), (3, 1024)])
def test_the_cache_keeps_its_invariants_under_eviction(seed, n_sets):
    rng = np.random.default_rng(seed)
    cache = caching.new_cache(120, n_sets)
    given = {}
    for turn in range(1500):
        node = turn % 3
        size = 0 if turn < 3 else rng.integers(1, 5)
        parents = np.sort(rng.choice(np.arange(3, 120, dtype=np.int32), size, replace=False))
        family = frozenset(parents.tolist())
        score = given.setdefault((node, family), size + rng.normal() if size else 0.0)
        is_stored = store_set(cache, node, parents, score)
        sets = cached_sets(cache, node)
        scores = cache.scores[node, : cache.size[node]].tolist()
        assert scores == [given[node, cached] for cached in sets] == sorted(scores, reverse=True)
        assert sets[-1] == frozenset()
        assert any(cached <= family and given[node, cached] >= score for cached in sets)
        assert family in sets or not is_stored
        if turn % 50 == 0:
            assert not any(a <= b for place, a in enumerate(sets) for b in sets[place + 1 :])
    for candidate in range(120):
        assert (
            linked_slots(cache, candidate) == np.flatnonzero(cache.candidates == candidate).tolist()
        )
    assert (cache.candidates[:3] != NONE).all()


def test_the_marks_of_sets_in_use_are_not_overwritten():
    rng = np.random.default_rng(0)
    cache = caching.new_cache(50, 128)
    mark = numba.njit(lambda *given: caching.mark_extended(*given))
    is_marked = numba.njit(lambda *given: caching.was_extended(*given))
    for node in range(50):
        sets = [np.sort(rng.choice(9999, 3, replace=False)).astype(np.int32) for _ in range(106)]
        for parents in sets[:6]:
            mark(cache, node, parents, True)
        for parents in sets[6:]:
            mark(cache, node, parents, True)
            assert all(is_marked(cache, node, kept, True) for kept in sets[:6])
        assert not is_marked(cache, node, sets[0], False)


@numba.njit
def draw_between_two_steps(steps, temperature, rng):
    steps.position[:2] = (0.7, 0.2)
    steps.gain[:2] = (2.0, -3.0)
    return order.draw_position(steps, 2, 0.9, (0.0, 1.0), temperature, rng)[0]


def test_positions_are_drawn_from_the_boltzmann_distribution():
    rng = np.random.default_rng(0)
    steps = order.new_steps(3)
    positions = [draw_between_two_steps(steps, 2.0, rng) for _ in range(5000)]
    frequencies = np.histogram(positions, [0, 0.2, 0.7, 1])[0] / 5000
    weights = np.exp(np.array([-1.0, 2.0, 0.0]) / 2.0)  # exp(score / temperature) of each gap
    np.testing.assert_allclose(frequencies, weights / weights.sum(), atol=0.025)
