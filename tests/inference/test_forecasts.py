"""Evaluating, predicting, sampling and forecasting with a network that has lags."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import islands
from series import DYNAMIC_ARCS, autoregressions, chain_frame, dated, dynamic_frame, learn
from support import command


@pytest.fixture(scope="module")
def result():
    return learn(dated(dynamic_frame(4000)))


def test_evaluation_takes_the_past_from_earlier_rows_in_any_order(result):
    frame = dated(dynamic_frame(1000, seed=1))
    found = result.evaluate(frame)
    assert found.rows == 998
    assert found.log_likelihood == pytest.approx(-2 * math.log(2 * math.pi * math.e), abs=0.1)
    assert found.by_row[:2].tolist() == [0, 0]
    shuffled = frame.sample(frac=1, random_state=0)
    assert result.evaluate(shuffled).by_row == pytest.approx(found.by_row[shuffled.index])
    with pytest.raises(islands.InputError, match="needs 2 rows before it"):
        result.evaluate(frame[::2])


def test_a_prediction_uses_the_targets_past_but_not_its_present(result):
    frame = dated(dynamic_frame(50, seed=1))
    found = result.predict(frame, "a")
    assert found["a"][1:].tolist() == pytest.approx((0.8 * frame["a"][:-1]).tolist(), abs=0.1)
    assert found["sd(a)"][:2].tolist() == pytest.approx([1 / 0.6, 1], abs=0.1)


def test_a_forecast_has_the_moments_of_the_process(result):
    recent = dated(pd.DataFrame({"a": [1.0, 3.0], "b": [0.0, 2.0], "c": 0.0, "d": [0.0, -1.0]}))
    found = result.forecast(recent, 3)
    assert found["step"].tolist() == [1, 2, 3]
    assert found["a"].tolist() == pytest.approx([2.4, 1.92, 1.536], abs=0.15)
    assert found["b"].tolist() == pytest.approx([1.6, 2.6, 2.74], abs=0.15)
    assert found["c"][0] == pytest.approx(0.7 * 1.6 + 0.8, abs=0.15)
    assert found["sd(a)"].tolist() == pytest.approx(np.sqrt([1, 1.64, 2.05]), abs=0.08)
    assert found["q95(a)"][0] - found["q05(a)"][0] == pytest.approx(3.29, abs=0.2)


def test_a_forecast_infers_a_missing_last_value_from_its_child(result):
    recent = dated(pd.DataFrame({"a": 0.0, "b": [0, 0, np.nan], "c": [0, 0, 3.0], "d": 0.0}))
    # The last b has the posterior mean 0.7 * 3 / (1 + 0.7²), of which half carries over.
    assert result.forecast(recent)["b"][0] == pytest.approx(0.5 * 2.1 / 1.49, abs=0.15)


def test_a_random_walk_is_forecast_beyond_its_training_range():
    walks = autoregressions(2, 1000, 1.0) + np.arange(1000)[:, np.newaxis] / 2
    found = learn(walks[:600]).forecast(walks, 20)
    assert found["x0"][0] == pytest.approx(walks["x0"].iloc[-1] + 0.5, abs=1)
    assert found["sd(x0)"].iloc[[0, -1]].tolist() == pytest.approx([1, math.sqrt(20)], rel=0.15)


def test_the_command_forecasts_each_series_of_a_panel(capsys):
    panel = chain_frame(3000).assign(site=np.arange(3000) // 100)
    learn(panel, series="site", lags=1, out="run")
    Path("recent.csv").write_text("site,weather,road,coin\n7,wet,open,heads\n3,dry,open,heads\n")
    command(capsys, "forecast", "run", "recent.csv", "--steps", 2)
    found = pd.read_csv("forecast.csv")
    assert found[["site", "step"]].to_numpy().tolist() == [[3, 1], [3, 2], [7, 1], [7, 2]]
    assert found["P(weather=wet)"].tolist() == pytest.approx([0.1, 0.18, 0.9, 0.82], abs=0.04)


def test_a_forecast_needs_lags():
    frame = autoregressions(2, 100, 0.0)
    with pytest.raises(islands.InputError, match="needs a network with lags"):
        learn(frame).forecast(frame)


def test_a_sample_is_a_series_of_the_same_process_from_json_too(result, capsys):
    result.export("model.json")
    command(capsys, "sample", "model.json", "--rows", 800)
    drawn = pd.read_csv("sample.csv")
    assert drawn.to_numpy() == pytest.approx(result.sample(800).to_numpy())
    assert islands.compare(learn(drawn, lags="auto"), "sample.true.csv").shd == 0
    assert islands.compare("sample.true.csv", DYNAMIC_ARCS).shd == 0
    document = json.loads(Path("model.json").read_text())
    Path("wrong.json").write_text(json.dumps(document | {"lags": 1}))
    with pytest.raises(islands.InputError, match="a copy without parents for each of its lags"):
        islands.sample("wrong.json", 5)


def test_errors_name_the_missing_series_column_and_the_longest_lag():
    frame = dynamic_frame(400).assign(t=np.arange(400) % 200, site=np.arange(400) // 200)
    panel = learn(frame, time="t", series="site")
    with pytest.raises(islands.InputError, match="lacks the column 'site'"):
        panel.forecast(frame.drop(columns="site"))
    with pytest.raises(islands.InputError, match="longest lag in a question is 400"):
        panel.query("a", given={"a[t-401]": 0})


def test_a_cell_that_was_set_tells_a_forecast_nothing_of_its_parents():
    """x acts on y at once and on z a step later. Only a y that came about by itself shows x."""
    rng = np.random.default_rng(0)
    x, y, z = rng.normal(size=(3, 1500))
    table = pd.DataFrame({"x": x, "y": x + y / 3, "z": 2 * np.roll(x, 1) + z, "set": ""})
    table.loc[::50, "set"] = "y"
    result = islands.fit(table, [("x", "y"), ("x[t-1]", "z")], lags=1, interventions="set")
    recent = pd.DataFrame({"x": [0, np.nan], "y": [0, 2.0], "z": 0.0, "set": ""})
    seen, done = (result.forecast(own).z.item() for own in (recent, recent.assign(set=["", "y"])))
    assert [seen, done] == pytest.approx([2 * 2 * 0.9, 0], abs=0.3)
