"""`impute`, and each cell's surprise in `evaluate`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import islands
from handmade import PLAIN, Formula, dynamic, model_of, normal, rows_of, saved
from islands.inference.surprise import surprises
from islands.model.families.derived import Sum
from islands.model.families.table import ProbabilityTable
from support import command, write

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")
NAN = np.nan


def with_holes(frame, share=0.2):
    return frame.mask(np.random.default_rng(0).random(frame.shape) < share)


def test_guesses_are_predictions_and_known_cells_stay(garden):
    whole = garden.sample(150, seed=1).assign(note="mine").set_axis(range(300, 0, -2))
    holed = with_holes(whole)
    found = garden.impute(holed)
    pd.testing.assert_frame_equal(found.where(holed.notna()), holed)
    assert found["note"].equals(holed["note"])
    for name in ("rain", "growth"):
        is_missing = holed[name].isna()
        expected = garden.predict(holed, name)[name][is_missing]
        pd.testing.assert_series_equal(found[name][is_missing], expected)


def test_draws_have_the_distribution_of_the_lost_cells(garden):
    whole = garden.sample(1500, seed=1)
    found = garden.impute(with_holes(whole, 0.4), draws=2)
    assert found["draw"].tolist() == [1] * 1500 + [2] * 1500
    first, second = (own.drop(columns="draw") for _, own in found.groupby("draw"))
    assert first.dtypes.equals(whole.dtypes)
    assert not first.equals(second)
    ours, truth = (pd.get_dummies(own, dtype=float) for own in (second, whole))
    assert ours.corr().to_numpy() == pytest.approx(truth.corr().to_numpy(), abs=0.08)
    assert (ours.std() / truth.std()).to_numpy() == pytest.approx(1, abs=0.06)


def test_a_rows_cells_are_drawn_together_and_keep_formulas():
    total = Sum([0, 1], 0.0, np.array([1.0, 1.0]), PLAIN)
    network = saved(model_of(normal(), normal(0.0, 0.1, {0: 1.0}), total))
    rows = pd.DataFrame([[NAN, NAN, NAN], [NAN, NAN, 3], [1, NAN, 3]], columns=network.variables)
    for found in (network.impute(rows), network.impute(rows, draws=400)):
        assert (found["v0"] + found["v1"]).to_numpy() == pytest.approx(found["v2"].to_numpy())
    assert (found["v1"] - found["v0"]).loc[0].std() == pytest.approx(0.1, rel=0.15)
    assert found["v0"].loc[1].mean() == pytest.approx(6 / 4.01, abs=0.01)


def test_a_files_cells_keep_their_text(capsys):
    rng = np.random.default_rng(0)
    age = rng.integers(20, 70, 500)
    frame = pd.DataFrame({"age": age, "old": age > 45, "pay": age + rng.normal(size=500)})
    islands.learn(frame, out="run", epochs=1)
    write("new.csv", "id;age;old;pay\n007;60;TRUE;60,50\n008;?;;61,0\n;30;odd;\n")
    assert "3 missing values" in command(
        capsys, "impute", "run", "new.csv", "--missing-values", "?"
    )
    found = pd.read_csv("imputed.csv", dtype=str, keep_default_na=False)
    assert found["id"].tolist() == ["007", "008", ""]
    assert found["old"].tolist() == ["TRUE", "TRUE", "odd"]
    assert found["pay"].tolist()[:2] == ["60,50", "61,0"]
    assert found["age"][1] in ("60", "61", "62")
    assert float(found["pay"][2].replace(",", ".")) == pytest.approx(30, abs=1)
    with pytest.warns(islands.InputWarning, match="left as it is"):
        typed = islands.impute("run", "new.csv", missing_values="?")
    assert typed["pay"][0] == 60.5
    assert "table itself" in command(
        capsys, "impute", "run", "new.csv", "--out", "new.csv", status=2
    )
    binned = islands.learn(frame, epochs=1, bins=2).impute(
        with_holes(frame[["age", "pay"]]).assign(old=None)
    )
    assert binned["age"].between(20, 70).all()
    assert (binned["old"] == frame["old"]).mean() > 0.9


def test_a_gap_in_a_series_is_bridged_from_both_sides():
    network = saved(dynamic(normal(0.0, 0.19**0.5, {1: 0.9})))
    values = np.array([0.5, 2.0, NAN, NAN, NAN, -1.0, NAN, 0.0, 1.0, NAN])
    gaps = np.isnan(values)
    covariance = 0.9 ** np.abs(np.subtract.outer(np.arange(10), np.arange(10)))
    weights = np.linalg.solve(covariance[~gaps][:, ~gaps], covariance[~gaps][:, gaps]).T
    mean = weights @ values[~gaps]
    spread = covariance[gaps][:, gaps] - weights @ covariance[~gaps][:, gaps]
    rows = pd.DataFrame({"v0": values})
    assert network.impute(rows)["v0"][gaps].to_numpy() == pytest.approx(mean)
    draws = network.impute(rows, draws=1000)["v0"].to_numpy().reshape(1000, 10)[:, gaps]
    assert draws.mean(axis=0) == pytest.approx(mean, abs=0.06)
    assert np.cov(draws.T) == pytest.approx(spread, abs=0.03)


def test_surprise_is_minus_the_log_of_a_p_value():
    die = ProbabilityTable([], np.array([0.7, 0.2, 0.1]))
    families = normal(), normal(0.0, 0.5, {0: 2.0}), normal(0.0, 1000.0, {1: 1.0}), die
    network = saved(model_of(*families, arity=[0, 0, 0, 3]))
    rows = pd.DataFrame(
        [[1, 0, 0, 0], [NAN, 6, 1006, 1], [0, 20, NAN, 2]], [7, 8, 9], network.variables
    )
    found = network.evaluate(rows)
    scores = np.array([[1, 4, 0], [NAN, 6 / 4.25**0.5, 1], [0, 40, NAN]])
    expected = np.column_stack((-np.log(2) - stats.norm.logsf(scores), -np.log([1, 0.3, 0.1])))
    assert found.surprise.to_numpy() == pytest.approx(expected, abs=2e-3, nan_ok=True)
    assert found.surprise.index.equals(rows.index)
    assert found.by_cell.sum(axis=1).to_numpy() == pytest.approx(found.by_row)


def test_surprise_without_a_closed_form_and_in_every_row():
    values = np.random.default_rng(0).normal(0, 3, 300)
    model = model_of(normal(), normal(0.0, 0.5, {0: 2.0}))
    found = surprises(model, rows_of(model, [[value, 0] for value in values]), 100)
    assert found[0] == pytest.approx(-np.log(2) - stats.norm.logsf(np.abs(values)))
    model.families[0] = Formula([], float, 1.0)  # standard normal, but inference cannot tell
    model = model_of(*model.families)
    found = surprises(model, rows_of(model, [[NAN, value] for value in values[:20]]), 100)
    expected = -np.log(2) - stats.norm.logsf(np.abs(values[:20]) / 4.25**0.5)
    assert found[1] == pytest.approx(expected, abs=2e-3)


def test_surprise_points_at_the_cause_and_not_at_its_effects(capsys, garden, garden_folder):
    usual = garden.evaluate(garden.sample(2000, seed=1)).surprise
    assert usual[["temperature", "moisture", "growth"]].mean().tolist() == pytest.approx(
        [1] * 3, abs=0.1
    )
    rows = garden.sample(100, do={"moisture": garden.sample(2000)["moisture"].max() + 15})
    rows.to_csv("odd.csv", index=False)
    assert "moisture in row" in command(
        capsys, "evaluate", garden_folder, "odd.csv", "--surprise", "cells.csv"
    )
    assert (pd.read_csv("cells.csv").idxmax(axis=1) == "moisture").mean() > 0.95


@pytest.mark.parametrize("is_categorical", [False, True])
def test_draws_vary_as_much_as_the_observed_rows_leave_unknown(is_categorical):
    """The posterior variance of the mean of n cells, given k of them, is (1/k - 1/n) variances."""
    rng = np.random.default_rng(1)
    y = rng.integers(2, size=500) if is_categorical else rng.normal(size=500)
    frame = pd.DataFrame({"x": rng.normal(size=500), "y": np.where(np.arange(500) < 100, y, NAN)})
    fitted = islands.fit(frame, [])
    means = [fitted.impute(frame, draws=20, seed=s).groupby("draw").y.mean() for s in range(6)]
    # From one set of parameters, the ratio would be 0.2.
    assert np.var(means) / frame.y.var() / (1 / 100 - 1 / 500) == pytest.approx(1, abs=0.35)
