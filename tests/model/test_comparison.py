"""CPDAGs and the comparison of graphs, against pyAgrum and enumeration."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pyagrum
import pytest

from islands import InputError
from islands.api import graphs
from islands.formats.conversion import to_pyagrum
from islands.model.graphs.equivalence import reversible_arcs
from islands.model.network import random_network
from reference import reversible_by_enumeration
from support import command, frame_of, write


@pytest.mark.parametrize("seed", range(10))
def test_the_cpdag_matches_pyagrums(seed):
    network = random_network(40, np.random.default_rng(seed))
    edges = pyagrum.EssentialGraph(to_pyagrum(network)).edges()
    expected = {frozenset(network.names[node] for node in edge) for edge in edges}
    assert set(map(frozenset, reversible_arcs(network.arcs))) == expected


def test_with_fixed_arcs_it_matches_enumeration():
    rng = np.random.default_rng(0)
    for _ in range(250):
        arcs = [(a, b) for b in range(5) for a in range(b) if rng.random() < 0.7]
        fixed = {arc for arc in arcs if rng.random() < 0.25}
        found = reversible_arcs(arcs, lambda *arc, fixed=fixed: arc in fixed)
        assert found == reversible_by_enumeration(arcs, fixed)


def compared(capsys, first, second):
    files = (
        write(name, "from,to\n" + arcs) for name, arcs in (("a.csv", first), ("b.csv", second))
    )
    return json.loads(command(capsys, "compare", *files, "--json"))


def test_a_chain_against_its_reverse_and_a_collider(capsys):
    reverse = compared(capsys, "A,B\nB,C\n", "C,B\nB,A\n")
    assert (reverse["shd"], reverse["arcs"]["f"], reverse["skeleton"]["f"]) == (0, 0, 1)
    assert compared(capsys, "A,B\nB,C\n", "A,B\nC,B\n")["shd"] == 2
    assert "A has B -- C; B has B <- C" in command(capsys, "compare", "a.csv", "b.csv")


def test_precision_and_recall(capsys):
    found = compared(capsys, "A,B\n", "A,B\nB,C\nC,D\n")
    assert found["arcs"] == pytest.approx({"precision": 1, "recall": 1 / 3, "f": 0.5})
    assert compared(capsys, "", "A,B\n")["shd"] == 1


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "from,to\nA,B\nB,A\n", "cycle"),
        ("a.csv", "from,to\nX,Y\n", "no variable in common"),
        ("a.bif", "network x {}", "not a valid .bif file"),
        ("a.xmlbif", "<BIF", "not a valid .xmlbif file"),
        ("a.graphml", "<", "not a valid .graphml file"),
    ],
)
def test_invalid_graphs_are_refused(capsys, name, text, message):
    reference = write("b.csv", "from,to\nA,B\n")
    assert message in command(capsys, "compare", write(name, text), reference, status=2)


@pytest.mark.parametrize("seed", range(10))
def test_a_cpdag_listed_any_way_round_stands_for_its_dag(seed):
    rng = np.random.default_rng(seed)
    arcs = random_network(30, rng).arcs
    undirected = reversible_arcs(arcs)
    rows = [(*rng.permutation(a), False) if a in undirected else (*a, True) for a in arcs]
    cpdag = pd.DataFrame(rows, columns=["from", "to", "directed"])
    assert graphs.compare(cpdag, arcs).shd == 0
    frame = frame_of(random_network(30, rng), 200)
    scores = [graphs.score(frame, graph, score="bic").score for graph in (cpdag, arcs)]
    assert scores[0] == pytest.approx(scores[1])


def test_undirected_edges_are_compared_as_such():
    ring = nx.cycle_graph("abcd")
    collider = [("a", "b"), ("c", "b")]
    assert graphs.compare(nx.Graph(collider), collider).shd == 2
    assert graphs.compare(nx.Graph(collider), collider).arcs.f == 1
    assert graphs.compare(ring, nx.cycle_graph("dcba")).arcs.f == 1
    assert {d.first for d in graphs.compare(ring, collider).differences} == {"--"}
    with pytest.raises(InputError, match="stands for no DAG"):
        graphs.score(pd.DataFrame(np.eye(4), columns=list("abcd")), ring)
