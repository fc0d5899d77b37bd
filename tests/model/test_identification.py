"""The graph algorithms behind total effects, against networkx and enumeration."""

from itertools import chain, combinations, product

import networkx as nx
import numpy as np
import pytest

from islands.model.graphs.equivalence import reversible_arcs
from islands.model.graphs.identification import back_door_set, front_door_set, instruments
from islands.model.graphs.orientations import EquivalenceClass


def random_dag(n_nodes, density, rng):
    order = rng.permutation(n_nodes).tolist()
    dag = nx.DiGraph(pair for pair in combinations(order, 2) if rng.random() < density)
    dag.add_nodes_from(order)
    return dag


def is_valid_adjustment(dag, cause, outcome, members):
    """Apply the adjustment criterion of Shpitser, VanderWeele and Robins (2010)."""
    causal = nx.descendants(dag, cause) & {outcome, *nx.ancestors(dag, outcome)}
    forbidden = {cause, outcome}.union(causal, *(nx.descendants(dag, node) for node in causal))
    cut = nx.restricted_view(dag, [], [(cause, node) for node in causal])
    return forbidden.isdisjoint(members) and nx.is_d_separator(cut, cause, outcome, set(members))


def path_sum(covariance, dag, cause, outcome):
    slopes = np.zeros_like(covariance)
    for child in dag:
        own = list(dag.predecessors(child))
        slopes[own, child] = np.linalg.solve(covariance[np.ix_(own, own)], covariance[own, child])
    return np.linalg.inv(np.eye(len(slopes)) - slopes)[cause, outcome]


def members_of_class(dag, undirected):
    """Yield each DAG that directs the open edges and has the same unshielded colliders."""

    def colliders(graph):
        pairs = ((a, b, c) for c in graph for a, b in combinations(sorted(graph.pred[c]), 2))
        return {(a, b, c) for a, b, c in pairs if b not in nx.all_neighbors(graph, a)}

    for flips in product((1, -1), repeat=len(undirected)):
        other = dag.copy()
        other.remove_edges_from(undirected)
        other.add_edges_from(arc[::flip] for arc, flip in zip(undirected, flips, strict=True))
        if nx.is_directed_acyclic_graph(other) and colliders(other) == colliders(dag):
            yield other


def with_hidden_nodes(n_graphs):
    """Yield DAGs in which 0 acts on 1, with their parents. Nodes 6 and 7 are hidden."""
    rng = np.random.default_rng(0)
    for _ in range(n_graphs):
        dag = random_dag(8, 0.35, rng)
        if nx.has_path(dag, 0, 1):
            yield dag, {node: set(dag.pred[node]) for node in dag}


def test_a_back_door_set_is_found_whenever_there_is_one():
    subsets = list(chain.from_iterable(combinations(range(2, 6), size) for size in range(5)))
    n_without = 0
    for dag, parents in with_hidden_nodes(600):
        found = back_door_set(parents, 0, 1, {6, 7})
        if found is None:
            n_without += 1
            assert not any(is_valid_adjustment(dag, 0, 1, members) for members in subsets)
        else:
            assert found.isdisjoint({6, 7}) and is_valid_adjustment(dag, 0, 1, found)
    assert n_without > 10


def test_instruments_and_front_doors_give_the_path_sum_of_a_linear_model():
    rng = np.random.default_rng(1)
    n_found = np.zeros(2)
    for dag, parents in with_hidden_nodes(3000):
        slopes = nx.to_numpy_array(dag, range(8)) * rng.uniform(0.5, 1, (8, 8))
        mixing = np.linalg.inv(np.eye(8) - slopes)

        def coefficients(child, of, given, covariance=mixing.T @ mixing):
            own = [*of, *given]
            return np.linalg.solve(covariance[np.ix_(own, own)], covariance[own, child])[: len(of)]

        if found := instruments(parents, 0, 1, {6, 7}):
            n_found[0] += 1
            assert {6, 7}.isdisjoint(found.through | found.adjusted)
            for node in found.through:
                above, below = (coefficients(end, [node], found.adjusted) for end in (1, 0))
                assert above / below == pytest.approx(mixing[0, 1])
        if found := front_door_set(parents, 0, 1, {6, 7}):
            n_found[1] += 1
            assert {6, 7}.isdisjoint(found.through | found.adjusted)
            first = [coefficients(node, [0], found.adjusted)[0] for node in found.through]
            second = coefficients(1, found.through, [0, *found.adjusted])
            assert second @ first == pytest.approx(mixing[0, 1])
    assert n_found.min() > 50


def test_the_answers_are_those_of_all_the_equivalent_dags():
    rng = np.random.default_rng(0)
    most = 0
    for _ in range(150):
        dag = random_dag(6, 0.5, rng)
        fixed = {arc for arc in dag.edges if rng.random() < 0.15}
        undirected = sorted(reversible_arcs(dag.edges, lambda *arc, own=fixed: arc in own))
        slopes = nx.to_numpy_array(dag, range(6)) * rng.uniform(0.5, 1, (6, 6))
        mixing = np.linalg.inv(np.eye(6) - slopes)
        covariance = mixing.T @ mixing
        members = list(members_of_class(dag, undirected))
        found = list(EquivalenceClass(list(dag.edges), undirected).orientations(0, 1, 0, 6))
        assert all(found[0].parents[node] == set(dag.pred[node]) for node in dag)
        n_covered = 0
        for assumed, parents, _ in found:
            own = nx.DiGraph({node: parents[node] for node in dag}).reverse()
            assert any(own.edges == member.edges for member in members)
            adjustment = back_door_set(parents, 0, 1, ()) if nx.has_path(own, 0, 1) else None
            for member in filter(lambda m, arcs=assumed: set(arcs) <= m.edges, members):
                n_covered += 1
                effects = [path_sum(covariance, graph, 0, 1) for graph in (member, own)]
                assert effects[0] == pytest.approx(effects[1], abs=1e-9)
                assert adjustment is None or is_valid_adjustment(member, 0, 1, adjustment)
        assert n_covered == len(members)
        most = max(most, len(found))
    assert most > 4
