"""The variation operators and the EDAs' models, each against a known answer."""

import numpy as np
import pytest

from bncore.graphs.arc_sets import hamming_distance
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import Graph, arc_list, parent_lists
from bncore.variation import mutation
from bncore.variation.blocks import flow_blocks
from islands.learning.optimisers.arc_models import Boa, Mimic, Pbil

N = 8
FREE = Constraints(np.full((N, N - 1), -1, np.int32), np.zeros((0, 0), np.uint8))


def lists(arcs):
    return parent_lists(np.array(list(arcs), np.int64), N, N - 1)


def arcs_of(parents):
    return set(map(tuple, arc_list(parents).tolist()))


def random_dag(rng):
    order = rng.permutation(N)
    return lists((order[a], order[b]) for b in range(N) for a in range(b) if rng.random() < 0.3)


def test_flow_adds_up_the_gains_of_separate_blocks():
    graph = Graph(lists([(0, 1), (2, 3)]), np.array([0, 5, 0, 1, 0, 0, 0, 0.0]))
    guide = Graph(lists([(1, 0), (3, 2), (4, 5)]), np.array([3, 0, 2, 0, 0, 1, 0, 0.0]))
    flow_blocks(graph, guide, 1.0, np.random.default_rng(0))
    assert arcs_of(graph.parents) == {(0, 1), (3, 2), (4, 5)}
    assert graph.score == 8


def test_masked_flow_moves_only_toward_the_guide():
    rng = np.random.default_rng(0)
    for share in (0.0, 0.5, 1.0) * 20:
        before = random_dag(rng)
        guide = random_dag(rng)
        graph = before.copy()
        mutation.flow_bits(graph, guide, share, FREE, rng)
        moved = arcs_of(graph) ^ arcs_of(before)
        apart = arcs_of(guide) ^ arcs_of(before)
        assert hamming_distance(before, guide) == len(apart)
        assert moved <= apart if share == 0.5 else moved == (apart if share else set())


def test_bit_flip_flips_each_bit_at_its_rate():
    graphs = np.repeat(lists([(0, 1)])[None], 4000, 0)
    mutation.flip_bits(graphs, 0.1, FREE, np.random.default_rng(0))
    shares = np.array(
        [[(graphs[:, c] == p).any(axis=1).mean() for c in range(N)] for p in range(N)]
    )
    expected = 0.1 * (1 - np.eye(N))
    expected[0, 1] = 0.9
    np.testing.assert_allclose(shares, expected, atol=0.02)


@pytest.mark.parametrize(("each_arc", "share_mixed"), [(True, 0.42), (False, 0)])
def test_the_two_readings_of_the_transpose(each_arc, share_mixed):
    graphs = np.repeat(lists([(0, 1), (2, 3)])[None], 2000, 0)
    mutation.transpose(graphs, 0.3, each_arc, FREE, np.random.default_rng(0))
    first = graphs[:, 0, 0] == 1
    second = graphs[:, 2, 0] == 3
    assert ((graphs >= 0).sum(axis=(1, 2)) == 2).all()
    assert first.mean() == pytest.approx(0.3, abs=0.03)
    assert (first != second).mean() == pytest.approx(share_mixed, abs=0.03)


def test_repair_removes_one_arc_of_a_cycle_and_any_may_go():
    cycle = {(0, 1), (1, 2), (2, 0)}
    tail = {(2, 3)}
    graphs = np.repeat(lists(cycle | tail)[None], 60, 0)
    mutation.repair_cycles(graphs, FREE, np.random.default_rng(0))
    assert {frozenset((cycle | tail) - arcs_of(g)) for g in graphs} == {
        frozenset([arc]) for arc in cycle
    }


def drawn_from(model, bits):
    keys = model.learn(np.arange(bits.shape[1]), bits)
    return model.sample(keys, 2000, np.random.default_rng(1))


@pytest.mark.parametrize(("model", "share"), [(Pbil(0.5), 0.5), (Mimic(), 1), (Boa(), 1)])
def test_mimic_and_boa_learn_that_two_arcs_exclude_each_other(model, share):
    bits = np.random.default_rng(0).random((200, 5)) < 0.5
    bits[:, 3] = ~bits[:, 0]
    drawn = drawn_from(model, bits)
    assert (drawn[:, 0] != drawn[:, 3]).mean() == pytest.approx(share, abs=0.04)
    np.testing.assert_allclose(drawn.mean(axis=0), bits.mean(axis=0), atol=0.04)


def test_only_boa_learns_a_dependence_among_three_arcs():
    bits = np.random.default_rng(0).random((400, 3)) < 0.3
    bits[:, 2] = bits[:, 0] ^ bits[:, 1]
    kept = [(drawn_from(model, bits).sum(axis=1) % 2 == 0).mean() for model in (Mimic(), Boa())]
    assert kept[0] < 0.9
    assert kept[1] == 1


def test_pbil_moves_its_probabilities_at_the_learning_rate():
    model = Pbil(0.25)
    model.learn(np.array([1, 2]), np.array([[True, True], [True, False]]))
    model.learn(np.array([2, 7]), np.array([[True, True], [True, True]]))
    assert dict(zip(model.keys, model.probabilities, strict=True)) == {1: 0.75, 2: 0.625, 7: 0.25}
