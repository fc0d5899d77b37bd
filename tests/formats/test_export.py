"""Exported networks, as other libraries and islands itself read them back."""

import gzip
import json
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pgmpy
import pyagrum
import pytest
from pgmpy.inference import VariableElimination
from pgmpy.readwrite import BIFReader, XMLBIFReader

import islands
from islands.formats.importing import read_model, read_structure
from scripts.solvers import has_bnlearn
from scripts.tables import standard_network
from support import command, execute, write

EVIDENCE = {"IL-6": "(0, 5]", "0": "007"}


def counted_answer(frame):
    return (frame[(frame["IL-6"] == "(0, 5]") & (frame["0"] == "007")]["a b"] == "yes").mean()


def as_written(file):
    """The query's target and evidence, in the exported file's names."""
    changes = (
        pd.read_csv(f"{file}.names.csv", dtype=str)
        if Path(f"{file}.names.csv").exists()
        else pd.DataFrame()
    )
    written = {
        (row.variable, row.state): (row.written_variable, row.written_state)
        for row in changes.itertuples()
    }
    return written.get(("a b", "yes"), ("a b", "yes")), dict(
        written.get(pair, pair) for pair in EVIDENCE.items()
    )


def ask_pgmpy(model, target, evidence):
    assert model.check_model()
    answer = VariableElimination(model).query([target[0]], evidence, show_progress=False)
    return answer.values[answer.state_names[target[0]].index(target[1])]


def ask_pyagrum(model, target, evidence):
    return pyagrum.getPosterior(model, target=target[0], evs=evidence)[dict([target])]


@pytest.mark.parametrize(("file", "reader"), [("net.bif", BIFReader), ("net.bifxml", XMLBIFReader)])
def test_pgmpy_and_pyagrum_load_the_file_and_answer_a_query(awkward, capsys, file, reader):
    frame, folder = awkward
    command(capsys, "export", folder, file)
    expected = pytest.approx(counted_answer(frame), abs=2e-3)
    query = as_written(file)
    assert ask_pgmpy(reader(file).get_model(), *query) == expected
    assert ask_pyagrum(pyagrum.loadBN(file), *query) == expected
    assert pyagrum.loadBN(file).size() == len(frame.columns)


def test_the_conversions_keep_the_names_and_answer_a_query(awkward):
    frame, folder = awkward
    result = islands.load(folder)
    expected = pytest.approx(counted_answer(frame), abs=2e-3)
    assert ask_pgmpy(result.to_pgmpy(), ("a b", "yes"), EVIDENCE) == expected
    assert ask_pyagrum(result.to_pyagrum(), ("a b", "yes"), EVIDENCE) == expected
    assert list(result.to_networkx()) == list(frame.columns)
    assert result.to_networkx().edges["0", "a b"]["compelled"]


@pytest.mark.skipif(not has_bnlearn(), reason="needs R with bnlearn")
def test_bnlearn_loads_the_files_and_answers_a_query(awkward, capsys):
    frame, folder = awkward
    for file in ("net.bif", "net.txt"):
        command(capsys, "export", folder, file)
    (name, state), evidence = as_written("net.bif")
    given = ", ".join(f'{node} = "{label}"' for node, label in evidence.items())
    script = f"""library(bnlearn); set.seed(1); graph <- model2network(readLines("net.txt"))
        net <- read.bif("net.bif")
        cat(nnodes(graph), narcs(graph),
            cpquery(net, {name} == "{state}", list({given}), method = "lw", n = 1e5))"""
    done = execute(["Rscript", write("query.R", script)])
    expected = [len(frame.columns), len(islands.load(folder).arcs), counted_answer(frame)]
    assert list(map(float, done.stdout.split())) == pytest.approx(expected, abs=0.01), done.stderr


@pytest.mark.parametrize(
    "suffix", ["bif", "xmlbif", "graphml", "dot", "txt", "adj.csv", "dagitty", "tetrad"]
)
def test_every_format_reads_back_whole(awkward, capsys, suffix):
    frame, folder = awkward
    command(capsys, "export", folder, f"net.{suffix}")
    found = read_structure(Path(f"net.{suffix}"))
    assert sorted(found.names) == sorted(frame.columns)
    assert sorted(found.arcs) == islands.load(folder).arcs
    if suffix in ("dot", "dagitty", "tetrad"):
        assert sorted(found.undirected) == islands.load(folder).undirected != []


def test_a_name_that_is_a_formula_stays_text_and_reads_back(awkward, capsys):
    _, folder = awkward
    assert "'=SUM(A1)" in (folder / "arcs.csv").read_text()
    assert (
        json.loads(command(capsys, "compare", folder, folder / "arcs.csv", "--json"))["arcs"]["f"]
        == 1
    )


def test_a_table_too_large_to_write_is_refused_by_name(capsys):
    frame = pd.DataFrame(
        np.random.default_rng(0).integers(20, size=(500, 5)), columns=list("abcde")
    )
    islands.learn(frame, out="run", epochs=1, require=[(parent, "e") for parent in "abcd"])
    assert "table of 'e' would have 3,200,000" in command(
        capsys, "export", "run", "net.bif", status=2
    )
    command(capsys, "export", "run", "net.graphml")
    assert nx.read_graphml("net.graphml").in_degree("e") == 4


def test_a_table_is_never_overwritten_by_a_model_string(awkward, capsys):
    assert "is not a network" in command(
        capsys, "export", awkward[1], write("t.txt", "a,b\n"), status=2
    )
    for _ in range(2):
        command(capsys, "export", awkward[1], "net.txt")


def test_a_sample_of_an_export_has_the_users_names(awkward, capsys):
    command(capsys, "export", awkward[1], "net.bif")
    command(capsys, "sample", "net.bif", "--rows", 100)
    assert set(pd.read_csv("sample.csv")["IL-6"]) == {"(0, 5]", "(5, 9]"}


def test_a_missing_extra_gives_the_command_that_installs_it(awkward, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    assert "pip install networkx" in command(capsys, "export", awkward[1], "net.graphml", status=2)


def test_standard_networks_are_read_as_pgmpy_reads_them():
    network = standard_network("child")
    packed = Path(pgmpy.__file__).parent / "utils/example_models/child.bif.gz"
    for table in (
        BIFReader(string=gzip.decompress(packed.read_bytes()).decode()).get_model().get_cpds()
    ):
        node = network.names.index(table.variable)
        assert [network.names[parent] for parent in network.parents[node]] == table.variables[1:]
        np.testing.assert_allclose(np.moveaxis(network.tables[node], -1, 0), table.values)


@pytest.mark.parametrize("file", ["net.bif", "net.bifxml", "net.net"])
def test_a_sample_follows_its_network(capsys, file):
    pyagrum.initRandom(1)
    model = pyagrum.fastBN("a{x|y}->c{u|v|w}<-b{p|q|r}")
    pyagrum.saveBN(model, file)
    command(capsys, "sample", file, "--rows", 200_000, "--out", "rows.csv")
    rows = pd.read_csv("rows.csv").query("a == 'y' and b == 'p'")
    expected = model.cpt("c")[{"a": "y", "b": "p", "c": "w"}]
    assert (rows.c == "w").mean() == pytest.approx(expected, abs=2.5 / np.sqrt(len(rows)))
    assert (
        sorted(read_structure(Path("rows.true.csv")).arcs)
        == sorted(read_model(Path(file)).arcs)
        == [("a", "c"), ("b", "c")]
    )
    assert "rows.csv exists" in command(
        capsys, "sample", 5, "--rows", 9, "--out", "rows.csv", status=2
    )
