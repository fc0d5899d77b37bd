"""Terms of two parents, against the functions that made the tables."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import islands


def table_of(seed, n_rows=3000, n_idle=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 2 + n_idle))).add_prefix("v")
    table = table.rename(columns={"v0": "a", "v1": "b"})
    return table.assign(g=rng.choice(list("pqr"), n_rows), h=rng.choice(list("stu"), n_rows)), rng


def kinds_of_terms(result, tmp_path):
    result.export(tmp_path / "model.json")
    variables = json.loads((tmp_path / "model.json").read_text())["variables"]
    return [term["kind"] for variable in variables for term in variable.get("terms", ())]


SLOPES = {"p": -1.0, "q": 0.5, "r": 2.0}
MEANS = {
    "product": lambda t: 2 * t.a * t.b,
    "surface": lambda t: np.cos(t.a - t.b / 2),
    "slope by state": lambda t: t.g.map(SLOPES) * t.a + t.b,
    "curve by state": lambda t: t.g.map(SLOPES) * np.tanh(t.a) + (t.h == "s"),
    "two categories": lambda t: ((t.g == "p") ^ (t.h == "t")) + t.a,
}


@pytest.mark.parametrize("kind", MEANS)
def test_a_continuous_child_gets_the_true_mean(kind, tmp_path):
    table, rng = table_of(0)
    table["y"] = MEANS[kind](table) + rng.normal(size=len(table)) / 2
    result = islands.fit(table, [(parent, "y") for parent in "abgh"])
    new = table_of(1, 500)[0].query("abs(a) < 2 and abs(b) < 2")
    predicted = result.predict(new, "y").y
    assert np.sqrt(np.mean((predicted - MEANS[kind](new)) ** 2)) < 0.09
    result.export(tmp_path / "model.json")
    assert islands.load(tmp_path / "model.json").predict(new, "y").y.tolist() == predicted.tolist()


@pytest.mark.parametrize("kind", ["product", "slope by state"])
def test_a_categorical_child_gets_the_true_probability(kind):
    table, rng = table_of(2, 6000)
    table["y"] = np.where(rng.random(len(table)) < expit(MEANS[kind](table)), "yes", "no")
    result = islands.fit(table, [(parent, "y") for parent in "abg"])
    new = table_of(3, 500)[0]
    error = result.predict(new, "y")["P(y=yes)"] - expit(MEANS[kind](new))
    assert np.abs(error).mean() < 0.02


@pytest.mark.parametrize(("is_binary", "n_idle"), [(False, 40), (True, 40), (False, 200)])
def test_a_pair_with_no_effect_of_its_own_is_found(is_binary, n_idle):
    table, rng = table_of(4, 2000, n_idle)
    y = table.a * table.b * (0.3 if n_idle < 100 else 1.0) + rng.normal(size=len(table))
    result = islands.learn(table.assign(y=y > 0 if is_binary else y), epochs=8)
    among = [set(arc) for arc in result.arcs if set(arc) <= set("aby")]
    assert len(among) == 2  # any of the three may be the child


def test_additive_effects_get_no_interaction(tmp_path):
    kinds = []
    for seed in range(8):
        table, rng = table_of(seed, 1000)
        table["b"] += table.a
        table["y"] = table.a**2 + np.tanh(table.b) + (table.g == "p") + rng.normal(size=1000)
        kinds += kinds_of_terms(islands.fit(table, [(p, "y") for p in "abgh"]), tmp_path)
    assert "spline" in kinds
    assert "interaction" not in kinds


def test_an_effect_that_another_parent_reverses_has_no_one_sign():
    table, rng = table_of(5)
    table["y"] = table.a * table.b + 3 * table.b + rng.normal(size=len(table))
    effects = islands.fit(table, [("a", "y"), ("b", "y")]).effects.set_index("from")
    assert effects.sign.to_dict() == {"a": "mixed", "b": "+"}
    assert effects.low["b"] < 3 < effects.high["b"]
