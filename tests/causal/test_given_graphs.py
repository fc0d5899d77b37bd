"""Fitting a given graph, and testing it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import islands
from islands.model.network import random_network
from support import MIXED_ARCS, command, frame_of, mixed_frame, write

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")


def arcs_with(result, verdict):
    tests = result.tests
    return list(map(tuple, tests[tests.verdict == verdict][["from", "to"]].to_numpy()))


def chain(n_rows=1000):
    """Return a table of a -> b -> c -> d, and of an unrelated e."""
    values = np.random.default_rng(0).normal(size=(5, n_rows))
    values[:4] = values[:4].cumsum(axis=0)
    return pd.DataFrame(values.T, columns=list("abcde"))


def test_the_evidence_is_the_change_in_bic():
    frame = chain()
    result = islands.fit(frame, [("a", "b"), ("c", "d"), ("a", "e")], score="bic")
    assert result.arcs == [("a", "b"), ("a", "e"), ("c", "d")]
    assert result.undirected == []
    # The pairs (a, c), (a, d) and (b, d) are dependent too, but one arc explains all that.
    assert result.tests.verdict.tolist() == ["missing", "unsupported", "supported", "supported"]
    assert arcs_with(result, "missing") == [("b", "c")]
    for parent, child, _, evidence, _ in result.tests.itertuples(index=False):
        correlation = frame[parent].corr(frame[child])
        assert evidence == pytest.approx(-500 * np.log(1 - correlation**2) - np.log(1000) / 2, 1e-3)


@pytest.mark.parametrize("share_missing", [0, 0.2])
def test_a_mixed_graph_with_one_arc_too_few_and_one_too_many(share_missing):
    frame = mixed_frame(2000)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < share_missing)
    result = islands.fit(frame, [*MIXED_ARCS[:-1], ("seed", "dose")])
    assert arcs_with(result, "missing") == [("rain", "outcome")]
    assert arcs_with(result, "unsupported") == [("seed", "dose")]
    assert result.tests.rows[0] == len(frame[["rain", "outcome"]].dropna())
    assert not arcs_with(islands.fit(frame, MIXED_ARCS), "missing")


def test_a_categorical_graph_gets_its_strongest_arc_back():
    network = random_network(30, np.random.default_rng(3))
    frame = frame_of(network, 3000)
    whole = islands.fit(frame, network.arcs)
    assert whole.score == pytest.approx(islands.score(frame, network.arcs).score)
    assert not arcs_with(whole, "missing")
    strongest = arcs_with(whole, "supported")[-1]
    found = arcs_with(islands.fit(frame, set(network.arcs) - {strongest}), "missing")
    assert set(found[0]) == set(strongest)


def test_a_curve_is_found_where_tiers_allow():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=500)})
    frame["y"] = frame.x**2 + rng.normal(size=500)
    assert arcs_with(islands.fit(frame, []), "missing") == [("x", "y")]
    assert ("x", "y") not in arcs_with(islands.fit(frame, [], tiers={"y": 1, "x": 2}), "missing")


def test_an_arc_that_only_a_search_would_refuse_is_weak():
    assert arcs_with(islands.fit(chain()[["a", "b"]], [("a", "b")], arc_price=500), "weak")


@pytest.mark.filterwarnings("error")
def test_a_missing_lag_is_found():
    rain, noise = np.random.default_rng(0).normal(size=(2, 600))
    frame = pd.DataFrame({"rain": rain, "level": np.roll(rain, 1) + np.roll(rain, 2) + noise})
    tests = islands.fit(frame, [("rain", "level", 2)]).tests
    assert tests[["from", "to", "lag", "verdict"]].to_numpy().tolist() == [
        ["rain", "level", 1, "missing"],
        ["rain", "level", 2, "supported"],
    ]


def test_undirected_edges_stay_open_unless_an_arc_directs_them():
    write("graph.csv", "from,to,directed\na,b,FALSE\nb,c,TRUE\nd,c,FALSE\n")
    result = islands.fit(chain(), "graph.csv")
    assert list(map(set, result.undirected)) == [{"a", "b"}]
    assert ("c", "d") in result.arcs


def test_the_folder_of_a_fit_serves_as_a_run_and_only_a_fit_replaces_it(capsys):
    chain().to_csv("t.csv", index=False)
    printed = command(capsys, "fit", "t.csv", write("g.csv", "a,b\nc,d\n"))
    assert "call for 1 arc that the graph lacks: b -> c (+" in printed
    folder = Path("runs/t-fit")
    pd.testing.assert_frame_equal(pd.read_csv(folder / "tests.csv"), islands.load(folder).tests)
    assert "the graph was given" in command(capsys, "status", folder)
    command(capsys, "report", folder)
    command(capsys, "predict", folder, "t.csv", "--target", "b")
    assert "no further arc" in command(capsys, "fit", "t.csv", write("g.csv", "a,b\nb,c\nc,d\n"))
    assert len(pd.read_csv(folder / "effects.csv")) == 3
    with pytest.raises(islands.InputError, match="holds a fit, not a run"):
        islands.learn("t.csv", out=folder)
    islands.learn("t.csv", out="run", epochs=1)
    assert "holds a run" in command(capsys, "fit", "t.csv", "g.csv", "--out", "run", status=2)


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ([("a", "b"), ("b", "a")], {}, "the graph: the arcs form a cycle"),
        ([("a", "bb")], {}, "the graph: the table has no variable 'bb'"),
        ([("a", "b")], {"tiers": {"a": 2, "b": 1}}, "a -> b, which --tiers or --forbid rules out"),
        ([("a", "b")], {"exclude": "b"}, "'b' is left out"),
        ([("a", "b[t-1]")], {"lags": 1}, "the past has no parents"),
        ([("a", "b")], {"epochs": 2}, "no option 'epochs'"),
    ],
)
def test_refusals(graph, options, message):
    with pytest.raises(islands.InputError, match=message):
        islands.fit(chain(), graph, **options)
