"""Prior knowledge: how it is read and checked, and that the consensus obeys it."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import islands
from islands import InputError
from islands.common.units import parse_duration
from islands.data.knowledge.checking import NamedKnowledge, read_knowledge
from islands.learning.options import Options, parse_options
from islands.model.graphs.consensus import Strength, consensus
from islands.running.build_problem import read_problem
from support import run, write

FRAME = pd.DataFrame(
    {"age": [0, 1] * 6, "smoking": [0, 0, 1] * 4, "tar": [0, 0, 1, 1] * 3, "id": range(12)}
)


def knowledge(max_parents=None, **files):
    paths = {option: write(f"{option}.csv", text) for option, text in files.items()}
    return read_problem(FRAME, Options.of(max_parents=max_parents, **paths)).knowledge


@pytest.mark.parametrize(
    "text",
    [
        "from,to\nage,tar\n",
        "To;From\r\ntar; age\r\n",
        "age,tar\n",
        ',"from","to"\n1,age,tar\n2,age,tar\n',
    ],
)
def test_forms_of_an_arc_table(text):
    assert knowledge(require=text).required.tolist() == [[0, 2]]


def test_a_data_frame_of_arcs_is_read_by_its_header():
    given = parse_options({"require": pd.DataFrame({"to": ["tar"], "from": ["age"]})})
    assert given["require"] == (("age", "tar"),)


def test_a_duration_with_a_unit_left_off_is_refused():
    with pytest.raises(ValueError, match="duration"):
        parse_duration("1h30")


def test_tiers_forbid_only_arcs_to_an_earlier_tier():
    found = knowledge(tiers="variable,tier\nage,2\ntar,10\n")
    assert [(a, b) for a in range(3) for b in range(3) if found.forbids(a, b)] == [(2, 0)]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"forbid": "from,to\nage,smokng\n"}, "no variable 'smokng'; did you mean 'smoking'"),
        ({"start": "from,to\nid,age\n"}, "'id' is left out"),
        (
            {"require": "from,to\nage,tar\ntar,age\n"},
            "cycle, (age -> tar -> age|tar -> age -> tar)",
        ),
        ({"require": "from,to\nage,age\n"}, "cycle"),
        (
            {"require": "from,to\nage,tar\n", "forbid": "from,to\nage,tar\n"},
            "which --forbid forbids",
        ),
        (
            {"start": "from,to\ntar,age\n", "tiers": "variable,tier\nage,1\ntar,2\n"},
            "which --tiers",
        ),
        ({"require": "from,to\nage,tar\nsmoking,tar\n", "max_parents": 1}, "gives 'tar' 2 parents"),
        (
            {"require": "from,to\nage,tar\n", "start": "from,to\ntar,age\n"},
            "--start with --require",
        ),
        ({"tiers": "variable,tier\nage,1\nage,2\n"}, "in both tier 1 and tier 2"),
        ({"tiers": "variable,tier\nage,first\n"}, "must be a number"),
        ({"require": "to,b\nage,tar\n"}, "must have the header from,to"),
    ],
)
def test_contradictions_are_reported(given, message):
    with pytest.raises(InputError, match=message):
        knowledge(**given)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("20s", 20),
        ("90m", 5400),
        ("12h", 43200),
        ("01:30:00", 5400),
        ("1h30m", 5400),
        ("2-00:00:01", 172801),
        (0.5, 0.5),
        ("7", 7),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


def given(**options):
    return read_problem(FRAME, Options.of(**parse_options(options)))


def forbidden_arcs(found):
    return [(a, b) for a in range(3) for b in range(3) if found.forbids(a, b)]


def test_constraints_on_a_column_that_is_left_out_are_ignored():
    problem = given(tiers={"id": 0, "age": 1, "tar": 2}, forbid=[("tar", "id")])
    assert forbidden_arcs(problem.knowledge) == [(2, 0)]
    assert "since they are left out: id." in problem.dataset.notes[0]
    for options in ({"tiers": {"idd": 1}}, {"forbid": [("id", "tarr")]}):
        with pytest.raises(InputError, match="has no variable"):
            given(**options)
    with pytest.raises(InputError, match="'id' is left out"):
        given(require=[("id", "tar")])


def test_undirected_edges():
    chain = "from,to,directed\nage,smoking,FALSE\ntar,smoking,FALSE\n"
    assert forbidden_arcs(knowledge(forbid=chain)) == [(0, 1), (1, 0), (1, 2), (2, 1)]
    start = knowledge(start=chain, tiers="variable,tier\ntar,1\nsmoking,2\n").start
    assert start.tolist() == [[1, 0], [2, 1]]
    with pytest.raises(InputError, match="undirected edge age -- smoking"):
        knowledge(require=chain)


def test_graphs_from_python_and_from_runs():
    arcs = [("age", "tar")]
    result = islands.learn(FRAME, columns=["age", "tar"], require=arcs, epochs=1, out="run")
    matrix = nx.to_pandas_adjacency(graph := nx.DiGraph(arcs))
    for source in (result, "run", "run/cpdag.csv", graph, graph.edges, matrix, np.array(arcs)):
        assert given(require=source).knowledge.required.tolist() == [[0, 2]]


def test_an_undirected_edge_from_python_survives_the_checkpoint():
    islands.learn(FRAME, forbid=nx.Graph([("age", "tar")]), epochs=1, out="run")
    assert forbidden_arcs(given(forbid=nx.Graph([("age", "tar")])).knowledge) == [(0, 2), (2, 0)]
    run("--resume", "run", "--max-parents", 2, "--epochs", 2)


@pytest.mark.parametrize("arcs", [["ab", "bc"], ("ab", "cd"), [{"age", "tar"}], 7])
def test_arcs_that_are_not_pairs_are_refused(arcs):
    with pytest.raises(InputError, match="list of pairs"):
        given(require=arcs)


@pytest.mark.parametrize(
    ("text", "forbidden", "required"),
    [
        ("addtemporal\n1 age id\n2 smoking tar\n", [(1, 0), (2, 0)], []),
        ("addtemporal\n\n0* age s*\n1\n", [(0, 1), (1, 0)], []),
        ("addtemporal\n1- age\n2\n3 tar\n", [(0, 2), (2, 0)], []),
        ("addtemporal\n1- age\n2 smoking\n", [(1, 0)], []),
        ("forbiddirect\n* age\n\nrequiredirect\nage tar\n", [(1, 0), (2, 0)], [[0, 2]]),
        ("// rules\nforbiddengroup\nage tar\nsmoking\n", [(0, 1), (2, 1)], []),
    ],
)
def test_tetrads_knowledge(text, forbidden, required):
    found = knowledge(tiers="/knowledge\n" + text)
    assert (forbidden_arcs(found), found.required.tolist()) == (forbidden, required)


def test_tiers_and_forbidden_arcs_match_names_as_the_table_does():
    frame = FRAME.rename(columns={"age": "âge", "id": "clé"})
    dataset = read_problem(frame, Options()).dataset
    tiers = [("a\u0302ge", "1"), ("tar ", "2"), ("cle\u0301", "0")]
    stated = NamedKnowledge(tiers=tiers, forbidden=[(" smoking", "tar"), ("cle\u0301", "tar")])
    assert dataset.names == ["smoking", "tar", "âge"]
    assert forbidden_arcs(read_knowledge(dataset, stated, None, 2)) == [(0, 1), (1, 2)]
    with pytest.raises(InputError, match="in both tier"):
        read_knowledge(dataset, NamedKnowledge(tiers=[*tiers, ("âge", "3")]), None, 2)


@pytest.mark.parametrize("direction", [1.0, 0.5, 0.0])
@pytest.mark.parametrize(
    ("forbid", "expected"),
    [
        ([("age", "tar")], [[2, 0]]),
        ([("tar", "age")], [[0, 2]]),
        ([("age", "tar"), ("tar", "age")], []),
    ],
)
def test_the_consensus_has_no_forbidden_arc_however_the_votes_fall(direction, forbid, expected):
    rows = [Strength(0, 2, 1.0, direction), Strength(2, 0, 1.0, 1 - direction)]
    assert consensus(rows, given(forbid=forbid).knowledge).tolist() == expected


def test_the_consensus_keeps_only_the_strongest_parents_that_the_limit_allows():
    rows = [Strength(0, 2, 1.0, 1.0), Strength(1, 2, 0.9, 1.0)]
    found = given(max_parents=1, forbid=[("tar", "smoking")]).knowledge
    assert consensus(rows, found).tolist() == [[0, 2]]


def test_the_consensus_drops_a_pair_that_is_exactly_at_the_threshold():
    rows = [Strength(0, 2, 0.6, 1.0), Strength(1, 2, 0.5, 1.0)]
    assert consensus(rows, given().knowledge, threshold=0.5).tolist() == [[0, 2]]


def test_the_default_limit_on_parents_rises_to_fit_the_required_arcs():
    stated = NamedKnowledge(required=[("age", "tar"), ("smoking", "tar")])
    assert read_knowledge(given().dataset, stated, None, default_max_parents=1).max_parents == 2
