"""An exported model does what its run does, without the table."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pgmpy.inference import VariableElimination

import islands
from handmade import saved
from islands.model.network import Network, random_network
from support import command, write

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")


def assert_same_answers(result, rows, target):
    loaded = islands.load(result.export("model.json")[0])
    for name in ("variables", "arcs", "undirected", "lagged_arcs"):
        assert getattr(loaded, name) == getattr(result, name)
    assert loaded.adjacency.equals(result.adjacency)
    assert loaded.markov_blanket(target) == result.markov_blanket(target)
    assert loaded.evaluate(rows).variables.equals(result.evaluate(rows).variables)
    assert islands.predict("model.json", rows, target).equals(result.predict(rows, target))
    assert islands.query("model.json", target).equals(result.query(target))
    assert loaded.impute(rows).equals(result.impute(rows))
    assert loaded.sample(20).equals(result.sample(20))
    assert loaded.export("again.json")[0].read_text() == Path("model.json").read_text()
    return loaded


@pytest.mark.parametrize("options", [{}, {"bins": 3}])
def test_json_keeps_how_the_table_was_read(options):
    frame = islands.sample("garden", 600)
    frame.loc[:30, "growth"] = -99
    frame["id"] = np.arange(600)
    frame["warm"] = frame["temperature"] > 15
    result = islands.learn(
        frame, epochs=1, missing_values={"growth": -99}, exclude=["id"], **options
    )
    assert_same_answers(result, frame[:60], "warm")
    assert (
        repr(float(frame["moisture"].sort_values().iloc[250])) not in Path("model.json").read_text()
    )


def test_json_keeps_the_order_of_time():
    frame = islands.sample("garden", 400)
    frame["growth"] += frame["moisture"].shift(fill_value=0)
    frame = frame.assign(day=np.arange(400)).sample(frac=1, random_state=0)
    result = islands.learn(frame, epochs=1, time="day", lags=1)
    loaded = assert_same_answers(result, frame, "growth")
    assert islands.forecast("model.json", frame).equals(result.forecast(frame))
    assert "moisture[t-1]" in loaded.parents("growth")
    assert "moisture[t-1]" in islands.report(loaded).html


@pytest.mark.parametrize("name", ["net.bif", "net.xmlbif"])
def test_bif_and_xmlbif(capsys, name):
    model = random_network(6, np.random.default_rng(0))
    network = saved(model)
    network.export(name)
    rows = islands.sample(name, 40)
    rows.to_csv("rows.csv", index=False)
    theirs = network.to_pgmpy()
    logs = [np.log(theirs.get_state_probability(row)) for row in rows.to_dict("records")]
    found = json.loads(command(capsys, "evaluate", name, "rows.csv", "--json"))
    assert found["log_likelihood"] == pytest.approx(np.mean(logs), abs=1e-4)
    inference = VariableElimination(theirs)
    own = [np.log(inference.query([v]).values[rows[v].cat.codes]).mean() for v in rows]
    assert found["log_likelihood_no_arcs"] == pytest.approx(sum(own), abs=0.02)
    command(capsys, "predict", name, "rows.csv", "--target", "X1")
    expected = inference.query(["X1"], rows.iloc[0].drop("X1").to_dict()).values
    assert pd.read_csv("predictions.csv").iloc[0, 1:].tolist() == pytest.approx(expected, abs=1e-4)
    command(capsys, "report", name)
    assert '"name":"X6"' in Path("net.html").read_text()
    assert islands.compare(islands.load(name), name).shd == 0


def test_rows_that_a_file_rules_out(capsys):
    tables = [np.array([0.5, 0.5]), np.eye(2), np.full((2, 2), 0.5)]
    network = saved(Network.of_tables(list("abc"), [["x", "y"]] * 3, [[], [0], [1]], tables))
    write("rows.csv", "a,b,c\nx,x,x\nx,y,\n")
    with pytest.warns(islands.InputWarning, match="line 3 a probability of 0"):
        found = network.evaluate("rows.csv")
    assert found.by_row.tolist() == [np.log(0.25), -np.inf]
    assert found.surprise["b"].tolist() == [0, np.inf]
    printed = command(capsys, "evaluate", "model.json", "rows.csv", "--json")
    assert '"log_likelihood": null' in printed
    tables[2] = np.eye(2)
    network = saved(Network.of_tables(list("abc"), [["x", "y"]] * 3, [[], [0], [1]], tables))
    write("rows.csv", "a,b,c\nx,,x\nx,,y\n")
    with pytest.warns(islands.InputWarning, match="no prediction"):
        assert network.predict("rows.csv", "b").isna().sum(axis=1).tolist() == [0, 3]
    for draws in (None, 2):
        with pytest.raises(islands.InputError, match="line 3 are impossible"):
            network.impute("rows.csv", draws=draws)


def test_a_json_model_without_its_training(garden):
    document = json.loads(garden.export("model.json")[0].read_text())
    del document["training"]
    bare = islands.load(write("bare.json", json.dumps(document)))
    rows = garden.sample(500)
    found, expected = bare.evaluate(rows), garden.evaluate(rows)
    assert found.log_likelihood == pytest.approx(expected.log_likelihood)
    assert found.log_likelihood_no_arcs == pytest.approx(expected.log_likelihood_no_arcs, abs=0.3)
    with pytest.raises(islands.InputError, match="cut into bins"):
        bare.export("net.bif")


@pytest.mark.parametrize(
    "damage",
    [
        {"rows": "many"},
        {"columns": []},
        {"columns": [{}] * 7},
        {"no_arcs": []},
        {"timing": {"max_step": "x"}},
        {"timing": {"other": 1}},
        {"reading": {"missing": "guess"}},
        {"left_out": 3},
    ],
)
def test_damaged_training_is_refused(garden, damage):
    document = json.loads(garden.export("model.json")[0].read_text())
    document["training"] |= damage
    with pytest.raises(islands.InputError):
        islands.load(write("bad.json", json.dumps(document)))


def test_what_is_no_model(capsys):
    write("arcs.csv", "from,to\na,b\n")
    assert "must be a run, or end in" in command(capsys, "query", "arcs.csv", status=2)
    assert "absent.json" in command(capsys, "query", "absent.json", status=2)
