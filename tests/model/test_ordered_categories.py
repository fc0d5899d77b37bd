"""Ratings and ordered dtypes: how they are read, scored and fitted."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from statsmodels.miscmodels.ordinal_model import OrderedModel

import islands
from islands.data.schema.reading import read_dataset
from islands.data.tables.settings import Reading

pytestmark = pytest.mark.filterwarnings("ignore::islands.InputWarning")
LEVELS = ["never", "seldom", "often", "always"]
CUTS = [-1.6, -0.7, 0.1, 1.0]


def survey(n_rows=1500, seed=0):
    """Return a chain of five-point items, whose links are alternately positive and negative."""
    rng = np.random.default_rng(seed)
    items = [np.searchsorted(CUTS, rng.normal(size=n_rows))]
    for sign in (1, -1, 1, -1):
        hidden = 0.5 * sign * (items[-1] - 2.4) + rng.normal(size=n_rows)
        items.append(np.searchsorted(CUTS, hidden))
    return pd.DataFrame(np.transpose(items) + 1).add_prefix("q")


def ordinal_names(table, **reading):
    return [own.name for own in read_dataset(table, Reading(**reading)).variables if own.is_ordinal]


def test_the_items_of_one_scale_are_read_alike():
    table = survey()
    table["q4"] = table.q4.clip(lower=2)  # nobody gave the lowest answer
    assert ordinal_names(table) == list(table)
    assert ordinal_names(table, categorical=("q0",)) == list(table)[1:]


def test_codes_in_no_order_are_no_ratings():
    rng = np.random.default_rng(1)
    assert not ordinal_names(survey().apply(lambda item: rng.permutation(5)[item - 1]))


@pytest.mark.parametrize("writer", ["sav", "dta"])
def test_value_labels_keep_their_order(tmp_path, writer):
    table = survey()
    labels = dict(enumerate(["not at all", *LEVELS], 1))
    path = tmp_path / f"survey.{writer}"
    write = getattr(pyreadstat, f"write_{writer}")
    write(table, str(path), variable_value_labels=dict.fromkeys(table, labels))
    for variable in read_dataset(path, Reading()).variables:
        assert (variable.is_ordinal, variable.states) == (True, list(labels.values()))


def test_a_survey_gets_its_chain_with_the_signs_of_the_trends(tmp_path):
    table = survey()
    table = table.mask(np.random.default_rng(2).random(table.shape) < 0.03)
    result = islands.learn(table, epochs=3)
    effects = result.effects
    found = {
        min(ends): sign
        for *ends, sign in zip(effects["from"], effects.to, effects.sign, strict=True)
    }
    assert (len(effects), found) == (4, {"q0": "+", "q1": "-", "q2": "+", "q3": "-"})
    answer = result.query("q2", given={"q0": 5})
    for name in ("model.json", "model.bif"):
        result.export(tmp_path / name)
        again = islands.load(tmp_path / name).query("q2", given={"q0": 5})
        assert again.iloc[0, 1:].tolist() == pytest.approx(answer.iloc[0, 1:].tolist())


def test_an_ordered_dtype_is_fitted_as_statsmodels_fits_a_probit():
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"x": rng.normal(size=3000), "arm": rng.integers(2, size=3000)})
    hidden = table.x - 0.8 * table.arm + rng.normal(size=3000)
    table["y"] = pd.cut(hidden, [-np.inf, -1.5, 0, 0.6, np.inf], labels=LEVELS)
    result = islands.fit(table, [("x", "y"), ("arm", "y")])
    predicted = result.predict(table[["x", "arm"]].head(200), "y")
    assert list(predicted)[1:] == [f"P(y={level})" for level in LEVELS]
    probit = OrderedModel(table.y, table[["x", "arm"]]).fit(method="bfgs", disp=False)
    expected = probit.predict(table[["x", "arm"]].head(200)).to_numpy()
    assert np.abs(predicted.iloc[:, 1:].to_numpy() - expected).max() < 0.01


@pytest.mark.parametrize(("is_code", "kind"), [(True, "category"), (False, "measurement")])
def test_whole_numbers_from_anywhere_are_codes_if_they_act_so(is_code, kind):
    rng = np.random.default_rng(4)
    number = rng.integers(40, size=2000)
    effects = rng.normal(size=40) if is_code else np.cos(np.arange(40) / 6)
    table = pd.DataFrame({"number": number + 1990, "y": effects[number] + rng.normal(size=2000)})
    assert read_dataset(table, Reading()).variables[0].kind == kind
