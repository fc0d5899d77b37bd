"""Predictions, against exact inference, closed forms and brute force."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum
import pytest
from scipy import stats

import islands
from islands.inference.methods import elimination
from support import command, linear_frame, write

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")


def with_missing_values(frame, share):
    return frame.mask(np.random.default_rng(0).random(frame.shape) < share)


@pytest.fixture(scope="module")
def of_states():
    frame = islands.sample(14, 3000, seed=3)
    result = islands.learn(frame, epochs=1)
    return frame, result, max(result.variables, key=lambda name: len(result.markov_blanket(name)))


def by_pyagrum(result, rows, target):
    network = result.to_pyagrum()
    known = (row.dropna().to_dict() for _, row in rows.drop(columns=target).iterrows())
    return np.array([pyagrum.getPosterior(network, target=target, evs=e).toarray() for e in known])


@pytest.mark.parametrize("share", [0, 0.3, 0.7])
def test_states_are_as_exact_inference_has_them(of_states, share):
    frame, result, target = of_states
    rows = with_missing_values(frame[100:160], share)
    found, exact = result.predict(rows, target), by_pyagrum(result, rows, target)
    np.testing.assert_allclose(found.iloc[:, 1:], exact, atol=1e-9)
    assert found[target].tolist() == [f"s{state}" for state in exact.argmax(axis=1)]
    assert found.index.equals(rows.index)


def test_draws_come_near_it_where_elimination_would_be_too_large(of_states, monkeypatch):
    frame, result, target = of_states
    rows = with_missing_values(frame[:20], 0.7)
    monkeypatch.setattr(elimination, "_MAX_PRODUCT", 1)
    errors = np.abs(result.predict(rows, target).iloc[:, 1:] - by_pyagrum(result, rows, target))
    assert 1e-6 < errors.max(axis=None) < 0.05


@pytest.mark.parametrize("is_logged", [False, True])
def test_continuous_variables_have_the_gaussian_closed_form(is_logged):
    values = linear_frame(5, 2000) / 2  # in a short table, chance could call for a calibration
    complete = [(a, b) for a in values for b in values if a < b]  # so it fits the whole covariance
    frame = np.exp(values) if is_logged else values
    result = islands.learn(frame, require=complete, epochs=1)
    found = result.predict(with_missing_values(frame[:40], 0.4), "v2")
    centre, covariance = values.mean(), values.cov(ddof=0)
    for place, row in with_missing_values(values[:40], 0.4).drop(columns="v2").iterrows():
        known = row.dropna().index
        slopes = np.linalg.solve(covariance.loc[known, known], covariance.loc[known, "v2"])
        mean = centre.v2 + slopes @ (row - centre)[known]
        deviation = np.sqrt(covariance.v2.v2 - slopes @ covariance.v2[known])
        exact = (
            stats.lognorm(deviation, 0, np.exp(mean)) if is_logged else stats.norm(mean, deviation)
        )
        quantiles = exact.ppf([0.05, 0.5, 0.95]).clip(frame.v2.min(), frame.v2.max())
        assert found.loc[place].tolist() == pytest.approx([exact.mean(), exact.std(), *quantiles])


@pytest.mark.parametrize(
    ("target", "known"),
    [
        ("moisture", {"rain": "yes", "sprinkler": "off", "slugs": "none"}),
        ("rain", {"slugs": "many", "season": "summer"}),
        ("slugs", {"season": "winter", "growth": 22.0}),
        ("temperature", {"slugs": "many", "growth": 22.0}),
        ("sprinkler", {"moisture": 38.0}),
    ],
)
def test_mixed_rows_agree_with_the_drawn_rows_that_match_them(garden, target, known):
    drawn = garden.sample(300_000)
    for name, value in known.items():
        drawn = drawn[
            drawn[name] == value if isinstance(value, str) else abs(drawn[name] - value) < 0.4
        ]
    found = garden.predict(pd.DataFrame([known], columns=garden.variables), target).iloc[0]
    if drawn[target].dtype == float:
        values = drawn[target]
        assert found.iloc[:2].tolist() == pytest.approx([values.mean(), values.std()], rel=0.025)
        quantiles = values.quantile([0.05, 0.5, 0.95]).tolist()
        assert found.iloc[2:].tolist() == pytest.approx(quantiles, abs=0.1 * values.std())
    else:
        shares = drawn[target].astype(str).value_counts(normalize=True)
        expected = {f"P({target}={state})": share for state, share in shares.items()}
        assert found.iloc[1:].to_dict() == pytest.approx(expected, abs=0.02)


def test_a_curved_child_leaves_both_roots_open():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    result = islands.learn(pd.DataFrame({"x": x, "y": x * x + noise / 2}), epochs=1)
    assert result.effects["sign"].tolist() == ["curved"]
    mean, deviation, low, _, high = result.predict(pd.DataFrame({"y": [3.0]}), "x").iloc[0]
    assert (low, high) == pytest.approx((-1.9, 1.9), abs=0.15)
    assert (mean, deviation) == pytest.approx((0, 1.65), abs=0.25)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_prediction_follows_its_unit(unit):
    frame = linear_frame(2, 200, density=1)
    ordinary, scaled = (islands.learn(f, epochs=1).predict(f, "v1") for f in (frame, frame * unit))
    np.testing.assert_allclose(scaled / unit, ordinary)


def test_a_child_that_was_set_tells_nothing():
    frame = linear_frame(2, 500, density=1).assign(set="")
    result = islands.learn(frame, interventions="set", require=[("v0", "v1")], epochs=1)
    rows = pd.DataFrame({"v0": 0.0, "v1": 3.0, "set": ["", "v1"]})
    natural, forced = result.predict(rows, "v0")["v0"]
    assert abs(natural) > 0.5
    assert forced == pytest.approx(frame.v0.mean())
    alone = stats.norm(frame.v0.mean(), frame.v0.std(ddof=0)).logpdf(0)
    assert result.evaluate(rows).by_row[1] == pytest.approx(alone)


@pytest.mark.parametrize(
    ("quantiles", "text", "names"),
    [
        (None, "none", []),
        ([], "", []),
        (0.07, "0.07", ["q07"]),
        (np.array([0.975, 0.025, 0.025]), "0.975,0.025", ["q97.5", "q02.5"]),
    ],
)
def test_other_quantiles_or_none(garden, garden_folder, capsys, quantiles, text, names):
    islands.sample("garden", 5).to_csv("new.csv", index=False)
    found = islands.predict(garden, "new.csv", "growth", quantiles=quantiles)
    assert list(found) == ["growth", "sd(growth)", *(f"{name}(growth)" for name in names)]
    for name in names:
        exact = stats.norm.ppf(float(name[1:]) / 100, found["growth"], found["sd(growth)"])
        np.testing.assert_allclose(found[f"{name}(growth)"], exact)
    command(capsys, "predict", garden_folder, "new.csv", "--target", "growth", "--quantiles", text)
    pd.testing.assert_frame_equal(pd.read_csv("predictions.csv"), found)


def test_the_file_has_a_row_for_each_of_the_tables(garden, garden_folder, capsys):
    write("new.csv", "sprinkler;season;moisture;id\non;summer;50,5;1\n;;;\noff;spring;NA;3\n")
    command(capsys, "predict", garden_folder, "new.csv", "--target", "rain", "--out", "rain.csv")
    rows = {"sprinkler": ["on", None, "off"], "season": ["summer", None, None]}
    expected = garden.predict(pd.DataFrame(rows | {"moisture": [50.5, None, None]}), "rain")
    pd.testing.assert_frame_equal(pd.read_csv("rain.csv"), expected.astype({"rain": str}))


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("a,b\n1,2\n", [], "none of the run's variables"),
        ("season,sprinkler,moisture\nsummer,on,1\nsummer,on,wet\n", [], "line 3: 'wet'"),
        ("season,sprinkler,moisture\nsummer,on,inf\n", [], "is infinite"),
        ("season,sprinkler,moisture\n", [], "no rows"),
        ("season,moisture\nsummer,1\n", ["--target", "rian"], "did you mean 'rain'"),
        ("season,moisture\nsummer,1\n", ["--quantiles", "5,95"], "between 0 and 1"),
        ("season,moisture\nsummer,1\n", ["--quantiles", "0.5,high"], "between 0 and 1"),
        ("season,moisture\nsummer,1\n", ["--quantiles", "0"], "between 0 and 1"),
        ("season,moisture\nsummer,1\n", ["--out", "new.csv"], "the table itself"),
    ],
)
def test_bad_input(garden_folder, capsys, text, arguments, message):
    given = ["predict", garden_folder, write("new.csv", text), "--target", "rain", *arguments]
    assert message in command(capsys, *given, status=2)
    assert [path.name for path in Path().iterdir()] == ["new.csv"]


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_labels_keep_their_type_and_an_array_may_lack_the_target():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=(300, 3))
    codes[:, 1] = codes[:, 2]
    result = islands.learn(codes, epochs=1)
    for table in (codes, codes[:, [0, 2]], codes.astype(float)):
        assert result.predict(table, "1")["1"].tolist() == codes[:, 1].tolist()
