"""Fitted models as JSON: every part survives, bad files are refused, and version 1 still loads."""

import json
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import islands
from islands.formats.json_format import json_lines, parse_json
from support import ROOT, write

pytestmark = [
    pytest.mark.usefixtures("compiled_for_regressions"),
    pytest.mark.filterwarnings("ignore::islands.InputWarning"),
]


@pytest.fixture(scope="module")
def flexible(compiled_for_regressions):
    """A table, and a result whose `cost` has every part that a continuous family can have."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    group = rng.integers(2, size=4000)
    noise = (rng.exponential(size=4000) - 1) * (1 + 2 * group)
    amount = np.minimum(20 + 4 * np.sin(2 * x) + noise, 27).round(1)
    cost = np.where(rng.logistic(size=4000) < x, 0, amount)
    frame = pd.DataFrame({"x": x, "group": group, "cost": cost})
    frame["flag"] = rng.logistic(size=4000) < x * x - 1
    frame["bounded"] = 1 / (1 + np.exp(3 * x + rng.normal(size=4000)))
    frame["skewed"] = rng.lognormal(size=4000) - 5
    arcs = [("x", "cost"), ("group", "cost"), ("x", "flag"), ("x", "bounded")]
    return frame, islands.learn(frame, require=arcs, epochs=1)


def text_of(model):
    return "\n".join(json_lines(model))


def variable_named(document, name):
    return next(variable for variable in document["variables"] if variable["name"] == name)


def test_every_part_survives_a_round_trip(flexible):
    frame, result = flexible
    text = text_of(result.network)
    cost = variable_named(json.loads(text), "cost")
    assert {"log_spread", "noise_scores", "support"} <= cost["rest"].keys()
    assert "calibration" in variable_named(json.loads(text), "bounded")
    assert "width" in variable_named(json.loads(text), "skewed")["transform"]
    assert {term["kind"] for term in cost["rest"]["terms"]} == {"effects", "line", "spline"}
    assert cost["rest"]["support"]["frequent"]
    model = parse_json(text)
    assert text_of(model) == text
    loaded = islands.Network(model, result.training)
    np.testing.assert_array_equal(loaded.evaluate(frame).by_row, result.evaluate(frame).by_row)
    drawn = islands.sample(write("model.json", text), 500)
    np.testing.assert_array_equal(drawn.cost, islands.sample(result, 500).cost)


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        ("family", "logistic", "no valid 'logistic' family"),
        ("rest transform width", 0, "a width above zero"),
        ("point_mass", None, "finite numbers"),
        ("log_odds constant", [0, 1], "of shape"),
        ("rest deviation", -1, "above zero"),
        ("rest deviation", "wide", ""),
        ("rest transform scale", 0, "a scale above zero"),
        ("rest terms 0 kind", "curve", "no term 'curve'"),
        ("rest terms 0 parents", ["flag"], "'flag' is missing"),
        ("rest terms -1 knots", [1, 1], "knots, which increase"),
        ("rest terms -1 coefficients", [[1]], "of shape"),
        ("rest log_spread", {}, "'terms' is missing"),
        ("rest noise_scores x 0", 1e9, "knots that increase"),
        ("rest noise_scores end_slopes", [1, 0], "slopes above zero"),
        ("rest calibration", None, ""),
        ("rest support low", 1e9, "needs a range"),
        ("rest support step", -1, "not negative"),
        ("rest support is_whole", "no", "true or false"),
        ("rest", [], ""),
    ],
)
def test_a_bad_part_is_refused_with_its_variables_name(flexible, keys, value, message):
    document = json.loads(text_of(flexible[1].network))
    *path, last = (int(key) if key[-1].isdigit() else key for key in keys.split())
    reduce(getitem, path, variable_named(document, "cost"))[last] = value
    with pytest.raises(islands.InputError, match=f"in 'cost', .*{message}"):
        islands.sample(write("bad.json", json.dumps(document)), 5)


def test_a_later_version_is_refused(flexible):
    text = text_of(flexible[1].network).replace('"version": 3', '"version": 99')
    with pytest.raises(islands.InputError, match="reads versions 1 to"):
        islands.sample(write("later.json", text), 5)


@pytest.mark.parametrize(
    ("target", "hidden", "column"),
    [
        ("response", ["cost"], "predicted response"),
        ("response", [], "predicted response with cost"),
        ("cost", [], "predicted cost"),
        ("outcome", [], "predicted outcome"),
    ],
)
def test_a_model_of_version_1_predicts_as_it_did(target, hidden, column):
    """The release that wrote the model, from invented data, also made the stored predictions."""
    stored = Path(ROOT, "tests/stored/model-version-1.json")
    rows = pd.read_csv(stored.with_suffix(".csv"))
    model = parse_json(stored.read_text())
    # Any run on these columns has the schema by which the rows are read.
    result = islands.learn(islands.sample(stored, 200), epochs=1)
    assert result.network.names == model.names
    given = rows[model.names].assign(**dict.fromkeys(hidden))
    found = islands.Network(model, result.training).predict(given, target)
    name = "P(outcome=yes)" if target == "outcome" else target
    np.testing.assert_allclose(found[name], rows[column], rtol=2e-4, atol=2e-4)
