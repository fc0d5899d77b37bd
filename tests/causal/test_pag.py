"""Partial ancestral graphs: the rules, the search, and other tools' files."""

import json
from itertools import combinations, product
from pathlib import Path
from unittest.mock import Mock

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import islands
from islands.causal import hidden_causes
from islands.model.graphs.pag import ARROW, CIRCLE, SYMBOLS, TAIL
from islands.running.results import outputs
from scripts.hidden_causes import true_pag
from support import command, write

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")


def edges(pag):
    """Return a PAG's edges as Tetrad writes them, with the ends in alphabetical order."""
    rows = pag[["from", "to", "from_mark", "to_mark"]].to_numpy()
    return {
        f"{a} {SYMBOLS[m, n]} {b}" if a < b else f"{b} {SYMBOLS[n, m]} {a}" for a, b, m, n in rows
    }


def dag_of(text):
    """Return the DAG of a text such as "ab Hb". Capitals are hidden."""
    return nx.DiGraph(map(tuple, text.split()))


def marks_of_equivalent_mags(dag, observed):
    """Return the PAG by definition: the marks on which all equivalent ancestral graphs agree."""
    questions = [
        (a, b, set(given))
        for size in range(len(observed) - 1)
        for a, b in combinations(observed, 2)
        for given in combinations(sorted(set(observed) - {a, b}), size)
    ]
    answers = [nx.is_d_separator(dag, *question) for question in questions]
    separated = {
        question[:2] for question, answer in zip(questions, answers, strict=True) if answer
    }
    pairs = [pair for pair in combinations(observed, 2) if pair not in separated]
    members = []
    for marks in product([(TAIL, ARROW), (ARROW, TAIL), (ARROW, ARROW)], repeat=len(pairs)):
        other = nx.empty_graph(observed, nx.DiGraph)
        confounded = [pair for pair, own in zip(pairs, marks, strict=True) if TAIL not in own]
        other.add_edges_from((pair, end) for pair in confounded for end in pair)
        for pair, own in zip(pairs, marks, strict=True):
            if TAIL in own:
                other.add_edge(*pair[:: 1 if own[0] == TAIL else -1])
        if (
            nx.is_directed_acyclic_graph(other)
            and not any(nx.has_path(other, *p[::way]) for p in confounded for way in (1, -1))
            and all(
                nx.is_d_separator(other, *q) == a for q, a in zip(questions, answers, strict=True)
            )
        ):
            members.append(marks)
    agreed = np.where((np.array(members) == members[0]).all(axis=0), members[0], CIRCLE)
    return {f"{a} {SYMBOLS[tuple(own)]} {b}" for (a, b), own in zip(pairs, agreed, strict=True)}


@pytest.mark.parametrize(
    "text",
    [
        "ac bc cd",  # R1
        "ab Hb Hc dc bd",  # an inducing path
        "ab cb da dc db",  # R3
        "ab Hb Hc bd cd",  # R4, with no collider
        "ab Hb Hc bd Gc Gd",  # R4, with a collider
        "ab ae bd be ce de Hb Hc",  # R2
        "ab ac bd cd",  # R9
        "ab ac ad ae bd ce de Hb Hc",  # R10
    ],
)
def test_the_rules_give_the_marks_of_the_equivalence_class(text):
    dag = dag_of(text)
    observed = sorted(filter(str.islower, dag))
    assert edges(true_pag(dag, observed)) == marks_of_equivalent_mags(dag, observed)


def table_of(text, kind="linear", n_rows=6000, knocked_out=""):
    """Sample a DAG's observed nodes. The node `knocked_out` is set in a tenth of the rows."""
    rng = np.random.default_rng(0)
    dag = dag_of(text)
    is_set = np.arange(n_rows) % 10 == 0
    columns = {}
    for node in nx.topological_sort(dag):
        values = rng.normal(size=n_rows) + sum(columns[parent] for parent in dag.pred[node])
        is_binary = kind == "binary" or (kind == "mixed" and not dag.pred[node] and node.islower())
        values = 2 * (values > 0) - 1 if is_binary else values
        columns[node] = np.where(is_set, -3, values) if node == knocked_out else values
    frame = pd.DataFrame(columns)[sorted(filter(str.islower, dag))]
    return frame.assign(set=np.where(is_set, knocked_out, "")) if knocked_out else frame


@pytest.mark.parametrize("kind", ["linear", "binary", "mixed"])
def test_a_hidden_cause_is_told_from_a_measured_one(kind):
    result = islands.learn(table_of("ab Hb Hc dc ce", kind), epochs=2)
    assert len(result.arcs) > 4
    assert edges(result.pag) == {"a o-> b", "b <-> c", "c <-o d", "c --> e"}
    assert "hidden causes" in repr(result.pag)


def test_a_chain_of_hidden_causes():
    text = "ab Hb Hc Gc Gd ed"
    found = islands.learn(table_of(text, n_rows=20_000), epochs=2).pag
    assert edges(found) == {"a o-> b", "b <-> c", "c <-> d", "d <-o e"}


def test_the_tests_around_a_hub_grow_with_its_arcs_and_not_their_pairs(monkeypatch):
    noise = np.random.default_rng(0).normal(size=(43, 2000))
    noise[2] += noise[0] + noise[1]
    noise[3:] += noise[2]
    result = islands.learn(pd.DataFrame(noise.T).add_prefix("v"), epochs=2, factors=0)
    counted = Mock(wraps=hidden_causes.parent_gains)
    monkeypatch.setattr(hidden_causes, "parent_gains", counted)
    assert (result.pag.from_mark == TAIL).sum() >= 40
    assert sum(len(call.args[-1]) for call in counted.call_args_list) < 2 * len(result.arcs)


def test_tiers_and_required_arcs_give_marks():
    frame = table_of("ab bc")
    for options, expected in (
        ({}, {"a o-o b", "b o-o c"}),
        ({"tiers": {"a": 1, "b": 2}}, {"a o-> b", "b --> c"}),
        ({"tiers": {"c": 1, "b": 2}}, {"a <-- b", "b <-o c"}),
        ({"require": [("b", "c")]}, {"a o-o b", "b --> c"}),
    ):
        assert edges(islands.learn(frame, epochs=1, **options).pag) == expected


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("ab", {}, "a --> b"),
        ("ba", {}, "a <-o b"),
        ("Ha Hb", {}, "a <-o b"),
        ("Ha Hb", {"tiers": {"a": 1, "b": 2}}, "a <-> b"),
    ],
)
def test_an_intervention_shows_whether_a_variable_is_a_cause(text, options, expected):
    frame = table_of(text, knocked_out="a")
    found = islands.learn(frame, interventions="set", epochs=1, score="bic", **options).pag
    assert edges(found) == {expected}


def test_time_gives_arrowheads():
    frame = table_of("ab bc", n_rows=2000)
    frame["a"] = np.roll(frame.a, -1)
    assert islands.learn(frame, lags=1, epochs=1).pag.to_numpy().tolist() == [
        ["a", "b", 1, CIRCLE, ARROW],
        ["b", "c", 0, TAIL, ARROW],
    ]


def test_a_hidden_factor_counts_as_measured():
    frame = table_of(" ".join(["ac bc cd", *(f"F{name}" for name in "abcdefghijklmnopqrst")]))
    found = islands.learn(frame, factors=1, epochs=2).pag
    assert edges(found[found.to.isin(["c", "d"])]) == {"a o-> c", "b o-> c", "c --> d"}


def test_the_arcs_of_an_identity_are_no_findings():
    frame = table_of("ab cd", n_rows=500).eval("total = a + c")
    with pytest.warns(islands.InputWarning, match="exact sums"):
        found = islands.learn(frame, epochs=2).pag
    assert {*found.from_mark, *found.to_mark} == {CIRCLE}


def test_a_wide_run_leaves_its_pag_to_the_command(monkeypatch, capsys):
    frame = table_of("ab Hb Hc dc ce")
    islands.learn(frame, epochs=1, out="narrow")
    monkeypatch.setattr(outputs, "_MAX_PAG_NODES", 4)
    islands.learn(frame, epochs=1, out="wide", quiet=False)
    assert "left to `islands pag wide`" in capsys.readouterr().out
    assert not Path("wide/pag.csv").exists()
    assert "1 are causal, 1 come from a hidden cause" in command(capsys, "pag", "wide")
    assert Path("wide/pag.csv").read_text() == Path("narrow/pag.csv").read_text()
    islands.learn(frame, epochs=2, out="wide")
    assert not Path("wide/pag.csv").exists()


OTHERS = {
    "tetrad": "Graph Nodes:\na;b;c;d;e\n\nGraph Edges:\n1. a o-> b\n2. b <-> c\n3. d o-> c\n"
    "4. c --> e dd nl\n",
    "causal-learn's matrix": "a,b,c,d,e\n0,2,0,0,0\n1,0,1,0,0\n0,1,0,1,-1\n0,0,2,0,0\n0,0,1,0,0\n",
    "causal-learn's dot": "digraph { edge [dir=both, arrowhead=normal]; a -> b [arrowtail=odot];"
    "b -> c [arrowtail=normal]; d -> c [arrowtail=odot]; c -> e [arrowtail=none] }",
    "ours": "from,to,from_mark,to_mark\nb,a,arrow,circle\nb,c,arrow,arrow\nd,c,circle,arrow\n"
    "c,e,tail,arrow\n",
}


@pytest.mark.parametrize("text", OTHERS.values(), ids=OTHERS)
def test_other_tools_pags_can_be_compared_and_nothing_else(text, capsys):
    frame = table_of("ab Hb Hc dc ce")
    result = islands.learn(frame, epochs=1, out="run")
    write("other", text)
    for ours in (result, result.pag, "run", "run/pag.csv"):
        assert islands.compare(ours, "other").shd == 0
    found = json.loads(
        command(capsys, "compare", write("g", "dag { a -> b; c -> b }"), "other", "--json")
    )
    assert (found["arrowheads"]["precision"], found["arrowheads"]["recall"]) == (1, 2 / 5)
    assert found["differences"][0] == {"pair": ["b", "c"], "first": "<-o", "second": "<->"}
    for graph in ("other", result.pag):
        with pytest.raises(islands.InputError, match="is a partial ancestral graph"):
            islands.learn(frame, require=graph)
