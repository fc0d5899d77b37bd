"""Graphs as other tools write them."""

import gzip
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pyagrum
import pytest
from pgmpy.base import DAG
from pgmpy.readwrite import BIFWriter, XMLBIFReader, XMLBIFWriter

from islands import InputError
from islands.formats.conversion import to_pgmpy, to_pyagrum
from islands.formats.dagitty import dagitty_lines
from islands.formats.edges import as_edges
from islands.formats.exporting import export
from islands.formats.importing import read_model, read_structure
from islands.model.graphs.structure import Structure
from islands.model.network import Network, random_network
from scripts.solvers import has_bnlearn
from support import ROOT, execute, write


def read(text, name="graph"):
    graph = read_structure(Path(write(name, text)))
    return sorted(graph.directed), sorted("".join(sorted(edge)) for edge in graph.undirected)


COLLIDER = [("a", "c"), ("b", "c")]
WITH_AN_EDGE = {
    "cpdag.csv": "from,to,directed\na,c,TRUE\nb,c,true\nd,a,FALSE\na,d,0\n",
    "gephi": "Source;Target;Type\na;c;Directed\nb;c;Directed\na;d;Undirected\n",
    "dot": "// by hand\ndigraph { a -> c; c -> b [dir=back]; edge [dir=none]; a -> d }",
    "dot without heads": "strict digraph G {\n{a b} -> c; d -> a [arrowhead=none] }",
    "undirected dot": "graph { a -- c [dir=forward]; b -- c [dir=forward]; a -- d }",
    "dot with two heads": "digraph { edge [arrowtail=odot]; a -> c; b -> c [arrowhead=tee];"
    'a -> d [dir=both, arrowtail=""] }',
    "dashed dot": "digraph islands { a -> c [style=dashed]; b -> c; a -> d [dir=none]; }",
    "causal-learn's dot": "digraph { 0 [label=a]; 1 [label=b]; 2 [label=c]; 3 [label=d];"
    "edge [dir=both]; 0 -> 2 [arrowtail=none, arrowhead=normal];"
    "2 -> 1 [arrowtail=normal, arrowhead=none]; 0 -> 3 [arrowtail=none, arrowhead=none] }",
    "dot with labels that are no names": r'digraph { a [label="\N"]; b [label=<<b>B</b>>];'
    r'c [shape=record, label="{C|0.5}"]; 4 [label="d\l"]; {a b} -> c; a -> 4 [dir=back, '
    "arrowtail=none] }",
    "matrix": ",a,b,c,d\na,0,0,1,1\nb,0,0,1,0\nc,0,0,0,0\nd,1,0,0,0\n",
    "matrix in another order": "node,d,c,b,a\nb,,0.5,,\na,2,-1,,\nc,,,,\nd,,,,2\n",
    "matrix without row names": "a,b,c,d\n0,0,1,1\n0,0,1,0\n0,0,0,0\n1,0,0,0\n",
    "matrix as R prints it": "  a b c d\na 0 0 1 1\nb 0 0 1 0\nc 0 0 0 0\nd 1 0 0 0\n",
    "causal-learn's matrix": ",a,b,c,d\na,0,0,-1,-1\nb,0,0,-1,0\nc,1,1,0,0\nd,-1,0,0,0\n",
    "dagitty": 'pdag {\nbb="0,0,1,1"\n"a" [exposure,pos="-1,2"]\nd--a -> c <- b [beta=-.3]\n}',
    "dagitty with groups": "dag{ {a b}->c; d -- {a} }",
    "tetrad": "Graph Nodes:\na;[b];c;(d)\n\nGraph Edges:\n1. a --> c dd nl\n2. c <-- b\n"
    "3. a --- d [no edge]:0.1;\n\nGraph Attributes:\nBIC: -3.5\n",
}


@pytest.mark.parametrize("form", WITH_AN_EDGE)
def test_content_tells_the_format_and_an_undirected_edge_stays_one(form):
    text = WITH_AN_EDGE[form]
    for saved in (text, text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")):
        assert read(saved) == (COLLIDER, ["ad"])


@pytest.mark.parametrize(
    "text",
    [
        '[1] "[a][b][c|a:b]"\n',
        "[1] [a][b][c|a:b]\n",
        "\n  Random network\n\n  model:\n   [a][b]\n   [c|a:b] \n  nodes:   3 \n  arcs:  2\n",
        '     from to \n[1,] "a"  "c"\n[2,] "b"  "c"\n',
        "\n".join(nx.generate_graphml(nx.DiGraph(COLLIDER))),
    ],
)
def test_other_forms_of_a_dag(text):
    assert read(text) == read(text, "graph.txt") == (COLLIDER, [])


@pytest.mark.parametrize("suffix", ["bif", "bifxml", "net", "xdsl", "dsl"])
def test_a_network_under_another_suffix(suffix):
    pyagrum.saveBN(pyagrum.fastBN("a->c<-b"), f"net.{suffix}")
    assert read(Path(f"net.{suffix}").read_bytes(), "net.txt") == (COLLIDER, [])


def test_names_that_look_like_layout():
    assert read("[1][2|1]") == read("[1] [2|1]") == ([("1", "2")], [])
    assert read("from,to\na,b\ntotal,b\n")[0] == [("a", "b"), ("total", "b")]
    assert read("directed,to,from\nFALSE,b,a\nTRUE,c,a\nTRUE,d,c\n")[1] == ["ab"]
    assert read("from,to\n1,2\n2,3\n")[0] == [("1", "2"), ("2", "3")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dag { a @-> b }", "a @-> b is neither an arc nor"),
        ("mag { a <-> b }", "<-> needs a dag"),
        (
            "digraph { a -> b [dir=both, arrowtail=odot] }",
            "partial ancestral graph, with the edge a o-> b",
        ),
        ("digraph { 1 [label=b]; a -> 1 [arrowhead=odot] }", "a --o b"),
        (
            "digraph { a -> b [dir=both, arrowtail=normal, arrowhead=normal] }",
            "a <-> b. Only `compare`",
        ),
        ("digraph { 0 [label=a]; 0 -> a }", "the nodes 0 and a have one label"),
        ("dag { a -> }", "'}' is out of place after a"),
        ("dag { a -> b", "closing brace"),
        ("Graph Nodes:\na;b\nGraph Edges:\n1. a o-> b\n", "with the edge a o-> b"),
        ("Graph Nodes:\na;b\nGraph Edges:\n1. a --> z\n", "'z' is not among"),
        (",a,b\na,0,2\nb,3,0\n", "a and b are joined by neither"),
        (",a,b\na,0,x\nb,0,0\n", "'x' in an adjacency matrix"),
        ("from,to,directed\na,b,maybe\n", "TRUE or FALSE"),
        ("/knowledge\naddtemporal\n1 a\n", "give it to --tiers"),
    ],
)
def test_a_file_that_is_not_a_graph_gets_a_clear_error(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_pgmpy_reads_our_dagitty():
    network = random_network(12, np.random.default_rng(0))
    text = "\n".join(dagitty_lines(Structure(network.names, network.arcs)))
    assert set(DAG.from_dagitty(text).edges) == set(network.arcs)


def awkward_network():
    rng = np.random.default_rng(0)
    names = ["heavy rain", "дождь (mm)", "w,t", "1", "heavy"]
    states = [
        ["(0,5]", "(5, 10]"],
        ["да", "a, b", "1"],
        ["low dose", "<5;"],
        ["1", "11"],
        ["{x}", "y)"],
    ]
    parents = [[], [], [0, 1], [2, 4, 0], []]
    shapes = [[len(states[parent]) for parent in of] for of in parents]
    tables = [rng.dirichlet([1] * len(own), n) for own, n in zip(states, shapes, strict=True)]
    return Network.of_tables(names, states, parents, tables)


def assert_same(found, network):
    for node, name in enumerate(network.names):
        place = found.names.index(name)
        assert found.states[place] == network.states[node]
        parents = [found.names[parent] for parent in found.parents[place]]
        order = [parents.index(network.names[parent]) for parent in network.parents[node]]
        table = found.tables[place].transpose(*order, len(order))
        np.testing.assert_allclose(table, network.tables[node], atol=1e-6)


def test_bif_as_pgmpy_writes_it():
    network = awkward_network()
    text = str(BIFWriter(to_pgmpy(network)))
    assert_same(read_model(Path(write("net.bif.gz", gzip.compress(text.encode())))), network)


def test_bif_as_pyagrum_writes_it():
    network = random_network(12, np.random.default_rng(0))
    pyagrum.saveBN(to_pyagrum(network), "net.bif")
    assert_same(read_model(Path("net.bif")), network)


@pytest.mark.skipif(not has_bnlearn(), reason="needs R with bnlearn")
def test_bif_as_bnlearn_writes_it():
    script = """library(bnlearn)
        d <- expand.grid(`a (mm)` = c("low dose", "1"), `w,t` = c("x", "y"))
        write.bif("net.bif", bn.fit(model2network("[a (mm)][w,t|a (mm)]"), d))"""
    execute(["Rscript", write("write.R", script)])
    network = read_model(Path("net.bif"))
    assert (network.arcs, network.states[0]) == ([("a (mm)", "w,t")], ["low dose", "1"])


def test_bif_with_quotes_properties_and_comments():
    text = """network "a; b" { property note "x; y" ; }
        variable "a b" { //2 values
          type discrete[2] {  "on, off"  "http://x" }; property "position = (1, 2)" ; }
        variable "c" { property weight = None ; type discrete[2] { "u" "v" }; }
        probability ( "c" "a b" ) { /* by child */ table 0.1 0.4 0.9 0.6 ; }
        probability ( "a b" ) { table .5, 5e-1 }"""
    network = read_model(Path(write("net.bif", text)))
    assert network.states == [["on, off", "http://x"], ["u", "v"]]
    assert network.tables[1].tolist() == [[0.1, 0.9], [0.4, 0.6]]


def test_states_that_cannot_be_told_apart_leave_the_graph_readable():
    text = "variable a { type discrete [2] { x, y, z }; }\nprobability (a) { table 0.5, 0.5; }"
    assert read_structure(Path(write("net.bif", text))).names == ["a"]
    with pytest.raises(InputError, match="cannot tell the 2 states of a"):
        read_model(Path("net.bif"))


STANDARD_XMLBIF = """<?xml version="1.0" encoding="US-ASCII"?>
<!-- rain -> wet <- hose -->
<!DOCTYPE BIF [
  <!-- The format's grammar; a > b -->
  <!ELEMENT BIF ( NETWORK )*>
  <!ATTLIST VARIABLE TYPE (nature|decision|utility) "nature">
] >
<BIF VERSION="0.3"><NETWORK><NAME>lawn</NAME>
<VARIABLE><NAME>wet</NAME><OUTCOME>no</OUTCOME><OUTCOME>yes</OUTCOME></VARIABLE>
<VARIABLE><NAME>rain</NAME><OUTCOME>&lt;1</OUTCOME><OUTCOME>more</OUTCOME></VARIABLE>
<VARIABLE><NAME>hose</NAME><OUTCOME>off</OUTCOME><OUTCOME>on</OUTCOME></VARIABLE>
<DEFINITION><FOR>rain</FOR><TABLE>0.7 0.3</TABLE></DEFINITION>
<DEFINITION><FOR>hose</FOR><TABLE>0.5 0.5</TABLE></DEFINITION>
<DEFINITION><FOR>wet</FOR><GIVEN>hose</GIVEN><GIVEN>rain</GIVEN><TABLE>
  <!-- hose off --> 0.9 0.1  0.3 0.7
  <!-- hose on -->  0.2 0.8  0.0 1.0
</TABLE></DEFINITION>
</NETWORK></BIF>"""


@pytest.mark.parametrize("name", ["lawn.xml", "lawn.xmlbif", "lawn.txt"])
def test_xmlbif_with_its_dtd_and_comments(name):
    assert read(STANDARD_XMLBIF, name) == ([("hose", "wet"), ("rain", "wet")], [])
    network = read_model(Path(name))
    assert network.states[1] == ["<1", "more"]
    assert network.tables[0][0, 1].tolist() == [0.3, 0.7]
    expected = XMLBIFReader(name).get_model().get_cpds("wet").get_values().T
    np.testing.assert_allclose(network.tables[0].reshape(4, 2), expected)


def test_xmlbif_as_pgmpy_and_pyagrum_write_it():
    network = random_network(12, np.random.default_rng(0))
    write("pgmpy.xml", str(XMLBIFWriter(to_pgmpy(network))))
    pyagrum.saveBN(to_pyagrum(network), "pyagrum.bifxml")
    for name in ("pgmpy.xml", "pyagrum.bifxml"):
        assert_same(read_model(Path(name)), network)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("] >", '<!ENTITY a "xx"><!ENTITY b "&a;&a;">]>', "the XML entity 'a'"),
        ("] >", '<!ENTITY other SYSTEM "other.txt">]>', "the XML entity 'other'"),
        ("0.7 0.3", "0.7 0.2 0.1", "of rain: there are 3 numbers instead of 2"),
        ("0.7 0.3", "7 3", "of rain: some probabilities"),
        ("<GIVEN>hose", "<GIVEN>pipe", "names pipe, which is not a VARIABLE"),
        ("<GIVEN>hose", "<GIVEN>rain", "wet has the same parent twice"),
        ("<FOR>hose", "<FOR>rain", "rain has more than one DEFINITION"),
        ("DEFINITION", "PROBABILITY", "wet has no DEFINITION"),
        ("<OUTCOME>on", "<OUTCOME>off", "hose needs an OUTCOME for each state"),
        ("<VARIABLE><NAME>hose", '<VARIABLE TYPE="decision"><NAME>hose', "hose is a decision"),
    ],
)
def test_a_fault_in_xmlbif_is_named(old, new, message):
    with pytest.raises(InputError, match=message):
        read_model(Path(write("lawn.xml", STANDARD_XMLBIF.replace(old, new))))


def test_a_dtd_in_another_file_is_not_read():
    write("other.dtd", '<!ENTITY name "wet">')
    text = STANDARD_XMLBIF.replace("BIF [", 'BIF SYSTEM "other.dtd" [')
    assert read(text) == read(STANDARD_XMLBIF)
    with pytest.raises(InputError, match="the XML entity 'name'"):
        read(text.replace("<NAME>wet", "<NAME>&name;"))


def test_a_networkx_graph_follows_graphvizs_attributes_too():
    graph = nx.DiGraph()
    graph.add_edge("a", "c", dir="both", arrowtail="none")
    graph.add_edge("c", "b", dir='"back"')  # pydot keeps the quotes
    assert sorted(as_edges(graph)) == COLLIDER


@pytest.mark.parametrize(
    ("name", "written"),
    [("net.dagitty", 'node__2\ngraph_\nnode_\n"[x]"\n'), ("net.tetrad", "node;graph;node_;_x]\n")],
)
def test_names_that_a_format_reserves_are_replaced_and_read_back(name, written):
    graph = Structure(["node", "graph", "node_", "[x]"], [("node", "graph"), ("[x]", "graph")])
    export(Path(name), graph, fit=None)
    assert written in Path(name).read_text()
    assert read_structure(Path(name)) == graph


def test_dagittys_graph_statement_is_not_a_variable():
    text = 'dag { graph [bb="0,0,1,1"] paragraph [exposure] paragraph -> b }'
    assert read_structure(Path(write("net", text))).names == ["paragraph", "b"]


@pytest.mark.skipif(not has_bnlearn(), reason="needs R with bnlearn")
def test_the_documented_r_line_gives_bnlearn_the_adjacency_matrix():
    graph = Structure(["IL-6", "a b", "1st"], [("IL-6", "1st"), ("1st", "a b")])
    export(Path("net.adj.csv"), graph, fit=None)
    line = re.search(r"`([^`]*read\.csv[^`]*)`", (ROOT / "docs/formats.md").read_text())[1]
    script = f"""library(bnlearn); file <- "net.adj.csv"; m <- {line}
        graph <- empty.graph(rownames(m)); amat(graph) <- m; cat(modelstring(graph))"""
    done = execute(["Rscript", write("read.R", script)])
    assert done.stdout == "[IL-6][1st|IL-6][a b|1st]", done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "Gene1,Gene2,Type\na,c,+\nb,c,-\n",
        ",u,v\n0,a,c\n1,b,c\n",
        "gene,target\na,c\nb,c\n",
        "Target,Regulator\nc,a\nc,b\n",
        "Source,Target,Weight\na,c,1.0\nb,c,1\n",
        "from,to,score_lost,strength\na,c,31.5,0.9\nb,c,12,0.7\n",
    ],
)
def test_an_arc_list_under_another_header(text):
    assert read(text) == (COLLIDER, [])
    assert read_structure(Path("graph"), known=["a", "b", "c"]).arcs == COLLIDER
    assert as_edges(pd.read_csv("graph", index_col=0 if text[0] == "," else None)) == COLLIDER


def test_a_first_arc_is_never_silently_dropped(capsys):
    for text in ("a,c\nb,c\n", "X1,X2\nX3,X4\n"):
        with pytest.raises(InputError, match="looks like an arc"):
            read(text)
    assert read("rain,wet\nsun,dry\n") == ([("sun", "dry")], [])
    assert "took the first row for a header" in capsys.readouterr().err
    assert ("rain", "wet") in read_structure(Path("graph"), known=["wet", "sun", "dry"]).arcs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from,to,weight\na,b,0.9\na,c,0\n", "weights in its column 'weight'"),
        ("TF,target,importance\na,b,7\n", "weights in its column 'importance'"),
        ("Gene1,Gene2,EdgeWeight\na,b,high\n", "weights in its column 'EdgeWeight'"),
        ("u,v,w\na,b,0\n", "weights in its column 'w'"),
        ("target,gene\na,b\n", "must have the header from,to"),
        ("id,gene,target\nx,a,b\n", "must have the header from,to"),
    ],
)
def test_weights_and_a_doubtful_direction_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)
    with pytest.raises(InputError, match=message):
        as_edges(pd.read_csv("graph"))


def test_a_negative_probability_is_refused_even_if_its_row_sums_to_one():
    text = "variable a { type discrete [2] { x, y }; }\nprobability (a) { table 1.5, -0.5; }"
    with pytest.raises(InputError, match="in the probabilities of a"):
        read_model(Path(write("net.bif", text)))


def test_a_new_export_does_not_inherit_the_names_of_the_file_that_it_replaces():
    path = Path("net.tetrad")
    for name in ("a b", "a_b"):
        export(path, Structure([name, "c"], [(name, "c")]), None)
        assert read_structure(path).arcs == [(name, "c")]
