"""Total effects, against path sums, pgmpy, simulation and enumeration."""

import json
import shutil
from itertools import combinations, product
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

import islands
from islands.causal import estimation
from islands.model.graphs.adjustment import adjustment_set
from islands.model.graphs.equivalence import reversible_arcs
from islands.model.graphs.orientations import EquivalenceClass
from islands.model.network import random_network
from support import ROOT, command, frame_of, linear_frame, run

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")
FIGURES = ["estimate", "low", "high"]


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


def test_adjustment_sets_are_valid_and_minimal():
    rng = np.random.default_rng(0)
    for _ in range(300):
        dag = random_dag(9, 0.35, rng)
        found = adjustment_set({node: set(dag.pred[node]) for node in dag}, 0, 1)
        assert (found is None) == dag.has_edge(1, 0)
        if found is not None:
            assert is_valid_adjustment(dag, 0, 1, found)
            assert not any(is_valid_adjustment(dag, 0, 1, found - {node}) for node in found)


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
        for assumed, parents in found:
            own = nx.DiGraph({node: parents[node] for node in dag}).reverse()
            assert any(own.edges == member.edges for member in members)
            adjustment = adjustment_set(parents, 0, 1)
            for member in filter(lambda m, arcs=assumed: set(arcs) <= m.edges, members):
                n_covered += 1
                effects = [path_sum(covariance, graph, 0, 1) for graph in (member, own)]
                assert effects[0] == pytest.approx(effects[1], abs=1e-9)
                assert adjustment is None or is_valid_adjustment(member, 0, 1, adjustment)
        assert n_covered == len(members)
        most = max(most, len(found))
    assert most > 4


def test_a_linear_effect_is_the_path_sum_in_the_columns_own_units():
    frame = linear_frame(7, 1000) * [1, 100, 1, 1, 1, 1, 0.01]
    dag = random_dag(7, 0, np.random.default_rng(0))
    dag.add_edges_from(pair for pair in combinations(range(7), 2) if pair != (1, 6))
    result = islands.fit(frame, [(f"v{a}", f"v{b}") for a, b in dag.edges], score="bic")
    (found,) = result.effect("v1", "v6").itertuples()
    assert found.estimate == pytest.approx(path_sum(frame.cov().to_numpy(), dag, 1, 6))
    assert (found.adjust_for, found.simulation_error) == (["v0"], 0)
    contrasts = result.effect("v1", "v6", values=[0, 1000, -5]).estimate
    assert contrasts.tolist() == pytest.approx([1000 * found.estimate, -5 * found.estimate])
    # Every arc among these is present, so the effect is a regression's coefficient.
    fitted = ols("v4 ~ v0 + v1 + v2", frame).fit(cov_type="HC2")
    expected = [fitted.params["v2"], *fitted.conf_int().loc["v2"]]
    found = result.effect("v2", "v4")[FIGURES].iloc[0].tolist()
    assert found == pytest.approx(expected, abs=0.2 * fitted.bse["v2"])


@pytest.fixture(scope="module")
def categorical():
    network = random_network(14, np.random.default_rng(5))
    dag = nx.DiGraph(network.arcs)
    pairs = [(a, b) for a, b in product(dag, dag) if dag.pred[a] and b in nx.descendants(dag, a)]
    pairs.sort(key=lambda pair: -len(list(nx.all_simple_paths(dag, *pair))))
    return islands.fit(frame_of(network, 2000), network.arcs), pairs[:3]


def test_contrasts_are_pgmpys_under_do(categorical):
    from pgmpy.inference import VariableElimination

    result, pairs = categorical
    for cause, outcome in pairs:
        inference = VariableElimination(result.to_pgmpy().do([cause]))
        found = result.effect(cause, outcome)
        assert len(set(found.level)) == len(result.summary["states"][cause]) - 1
        for row in found.itertuples():
            before, after = (
                inference.query([outcome], {cause: state}).get_value(**{outcome: row.state})
                for state in (row.baseline, row.level)
            )
            assert row.estimate == pytest.approx(after - before, abs=1e-9)


def test_simulation_agrees_with_exact_inference(categorical, monkeypatch):
    result, pairs = categorical
    exact = result.effect(*pairs[0])
    monkeypatch.setattr(estimation, "eliminate", lambda query: None)
    sampled = result.effect(*pairs[0])
    assert "sampled" in sampled.attrs["notes"][-1]
    assert (abs(sampled.estimate - exact.estimate) < 4 * sampled.simulation_error).all()
    widths = [(found.high - found.low).tolist() for found in (sampled, exact)]
    assert widths[0] == pytest.approx(widths[1], rel=0.12)


def nonlinear(n_rows, dose=None):
    """Return a table in which the dose acts through a curve, a category and a point mass."""
    rng = np.random.default_rng(0)
    age, *noise = rng.normal(size=(4, n_rows))
    dose = age + noise[0] if dose is None else np.full(n_rows, dose)
    level = 2 * np.tanh(dose) + noise[1] / 2
    is_ill = rng.logistic(size=n_rows) < level + age
    cost = (rng.logistic(size=n_rows) < 2 * is_ill - 1) * np.exp(3 + level / 3 + noise[2] / 2)
    return pd.DataFrame({"age": age, "dose": dose, "level": level, "ill": is_ill, "cost": cost})


def test_nonlinear_effects_are_those_of_an_experiment():
    arcs = [("age", "dose"), ("dose", "level"), ("level", "ill"), ("age", "ill")]
    result = islands.fit(nonlinear(4000), [*arcs, ("ill", "cost"), ("level", "cost")])
    truth = nonlinear(400_000, 2).mean() - nonlinear(400_000, -0.5).mean()
    for outcome in ("level", "ill", "cost"):
        (found,) = result.effect("dose", outcome, values=(-0.5, 2)).itertuples()
        assert found.low < truth[outcome] < found.high
        assert found.high - found.low < 0.25 * truth[outcome]
        assert found.adjust_for == ([] if outcome == "level" else ["age"])


def test_lagged_effects_are_the_impulse_response():
    x, y = np.random.default_rng(0).normal(size=(2, 3000))
    for step in range(1, 3000):
        x[step] += 0.6 * x[step - 1] - 0.2 * y[step - 1]
        y[step] += 0.5 * y[step - 1] + x[step]
    arcs = [("x", "x", 1), ("y", "x", 1), ("y", "y", 1), ("x", "y", 0)]
    result = islands.fit(pd.DataFrame({"x": x, "y": y}), arcs, lags=1)
    transition = np.array([[0.6, -0.2], [0.6, 0.3]])
    response = [(np.linalg.matrix_power(transition, lag) @ [1, 1])[1] for lag in range(5)]
    found = result.effect("x", "y", lags=range(5))
    assert found.estimate.tolist() == pytest.approx(response, abs=0.06)
    assert (found.high - found.low < 0.15).all()
    assert found.adjust_for[2] == ["y[t-3]"]
    assert result.effect("x", "y").lag.tolist() == [0, 1]
    assert result.effect("x[t-4]", "y").estimate[0] == pytest.approx(found.estimate[4])
    assert result.effect("y", "y").lag.tolist() == [1]


@pytest.mark.parametrize("lag", [0, 2])
def test_a_hidden_factor_is_adjusted_for(lag):
    factor, *noise = np.random.default_rng(0).normal(size=(21, 2000))
    frame = pd.DataFrame((2 * factor + noise).T).add_prefix("v")
    frame["v1"] += 0.5 * np.roll(frame.v0, lag)
    result = islands.fit(frame, [("v0", "v1", lag)], factors=1, lags=lag)
    (found,) = result.effect("v0", "v1", lags=lag or None).itertuples()
    assert found.estimate == pytest.approx(0.5, abs=0.06)
    assert len(found.adjust_for) == (0 if lag else 1)
    assert set(found.adjust_for).isdisjoint(frame)


@pytest.fixture(scope="module")
def chain():
    values = np.random.default_rng(0).normal(size=(3, 1000)).cumsum(axis=0)
    return pd.DataFrame(values.T, columns=list("abc"))


def test_an_unknown_direction_gives_both_answers_until_tiers_settle_it(chain):
    found = islands.learn(chain, epochs=1).effect("b", "c").set_index("directions")
    assert found.estimate.to_dict() == pytest.approx({"b -> c": 1, "c -> b": 0}, abs=0.05)
    assert "each possible one" in repr(islands.learn(chain, epochs=1).effect("a", "c"))
    settled = islands.learn(chain, epochs=1, tiers={"a": 1, "b": 2}).effect("b", "c")
    assert settled.estimate.tolist() == pytest.approx([found.estimate["b -> c"]])
    assert "\nAssumes that the arcs are causal" in repr(settled)


def test_a_bootstrap_adds_its_doubt_about_an_arc():
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    noise -= x * (x @ noise) / (x @ x)
    pd.DataFrame({"x": x, "y": 0.155 * x + noise}).to_csv("t.csv", index=False)
    pd.DataFrame({"variable": ["x", "y"], "tier": [1, 2]}).to_csv("tiers.csv", index=False)
    options = ("--tiers", "tiers.csv", "--epochs", 1, "--replicates", 8, "--out", "boot")
    run("bootstrap", "t.csv", *options, ranks=2, module="islands")
    result = islands.learn("t.csv", tiers="tiers.csv", epochs=1)
    (alone,) = result.effect("x", "y").itertuples()
    (found,) = islands.effect(result, "x", "y", bootstrap="boot").itertuples()
    assert found.estimate == alone.estimate
    assert found.low == 0 < alone.low
    assert 0 < found.strength == islands.load("boot").strength.strength[0] < 1


def test_the_command_prints_and_writes_the_answers(chain, capsys):
    islands.fit(chain, [("a", "b"), ("a", "c"), ("b", "c")], out="own")
    printed = command(capsys, "effect", "own", "b", "c", "--values=-1,1", "--out", "effect.csv")
    assert printed.startswith("Adjust for a.\n  change in c from b = -1 to 1: +")
    assert "Assumes that" in printed
    (written,) = pd.read_csv("effect.csv").itertuples()
    assert written.low < 2 < written.high
    assert json.loads(written.adjust_for) == ["a"]
    found = json.loads(command(capsys, "effect", "own", "c", "a", "--json"))
    assert found["answers"][0]["estimate"] == 0
    assert "no directed path" in found["notes"][-1]


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (("aa", "b"), {}, "the cause: the table has no variable 'aa'; did you mean 'a'"),
        (("a", "a"), {}, "both the cause and the outcome"),
        (("a", "b"), {"values": [1, 1]}, "two or more different values"),
        (("a", "b"), {"values": [1, "much"]}, "'much' is not a number"),
        (("a", "b"), {"values": [1, "2..3"]}, "single values"),
        (("a", "b"), {"lags": 1}, "needs a network with lags"),
        (("k", "b"), {}, "'k' is constant"),
    ],
)
def test_refusals(chain, names, options, message):
    with pytest.raises(islands.InputError, match=message):
        islands.fit(chain.assign(k=1), [("a", "b")]).effect(*names, **options)


def test_too_many_possible_answers_are_refused():
    frame = linear_frame(10, 200)
    with pytest.raises(islands.InputError, match="over 64 possible answers"):
        islands.fit(frame, nx.complete_graph(frame.columns)).effect("v0", "v9")


def test_the_consensus_of_an_older_bootstrap_has_effects():
    Path("old").mkdir()
    shutil.copy(ROOT / "tests/stored/format-1-bootstrap.h5", "old/checkpoint.h5")
    result = islands.load("old")
    found = result.effect("wet", "slippery").iloc[0]
    column = f"P(slippery={found.state})"
    before, after = (
        result.query("slippery", do={"wet": state})[column][0]
        for state in (found.baseline, found.level)
    )
    assert found.estimate == pytest.approx(after - before)
    assert "kept no graphs" in result.effect("wet", "slippery").attrs["notes"][0]


def test_a_model_file_is_refused_where_the_table_is_needed(capsys):
    path = ROOT / "tests/stored/model-version-1.json"
    for arguments in (("effect", path, "a", "b"), ("pag", path)):
        assert "needs a run's folder" in command(capsys, *arguments, status=2)
    with pytest.raises(islands.InputError, match="only a model"):
        islands.pag(islands.load(path))
