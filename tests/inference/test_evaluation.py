"""The likelihood of new rows."""

import json

import numpy as np
import pandas as pd
import pyagrum
import pytest
from scipy import stats

import islands
from support import command, linear_frame

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")


def test_categorical_variables_have_the_joint_probability_of_the_exported_network():
    frame = islands.sample(8, 1050)
    result, new = islands.learn(frame[:1000], epochs=1), frame[1000:]
    network, exact = result.to_pyagrum(), []
    for row in new.to_dict("records"):
        cells = pyagrum.Instantiation(network.completeInstantiation())
        cells.fromdict(row)
        exact.append(np.log(network.jointProbability(cells)))
    found = result.evaluate(new)
    np.testing.assert_allclose(found.by_row, exact)
    alone = sum(np.log(frame[:1000][n].value_counts(normalize=True)[new[n]]).mean() for n in new)
    assert found.log_likelihood_no_arcs == pytest.approx(alone, abs=0.01)


@pytest.mark.parametrize("is_logged", [False, True])
def test_continuous_variables_have_a_density_in_their_own_units(is_logged):
    values = linear_frame(3, 550, density=1)
    old, new = values[:500], values[500:]
    frame = np.exp(values) if is_logged else values
    arcs = [("v0", "v1"), ("v0", "v2"), ("v1", "v2")]
    result = islands.learn(frame[:500], require=arcs, epochs=1)
    for kept in (["v0", "v1", "v2"], ["v0", "v2"]):
        normal = stats.multivariate_normal(old[kept].mean(), old[kept].cov(ddof=0))
        exact = normal.logpdf(new[kept]) - is_logged * new[kept].sum(axis=1)
        found = result.evaluate(frame[500:][kept].reindex(columns=frame.columns))
        np.testing.assert_allclose(found.by_row, exact)
        assert found.blank_cells == 50 * (3 - len(kept))


def test_new_rows_are_cut_where_the_run_cut_its_own():
    frame = linear_frame(3, 300)
    result, high = islands.learn(frame, bins=3, epochs=1), frame.v0 > 1
    np.testing.assert_allclose(
        result.evaluate(frame[high]).by_row, result.evaluate(frame).by_row[high]
    )
    assert result.evaluate(result.sample(20)).unseen_cells == 0


def test_the_command_gives_parts_that_add_up(garden, garden_folder, capsys):
    new = islands.sample("garden", 300, seed=1)
    new[new.columns[::-1]].to_csv("new.csv", index=False)
    facts = json.loads(command(capsys, "evaluate", garden_folder, "new.csv", "--json"))
    assert facts["log_likelihood"] == pytest.approx(garden.evaluate(new).by_row.mean())
    for key in ("log_likelihood", "log_likelihood_no_arcs"):
        assert sum(part[key] for part in facts["variables"].values()) == pytest.approx(facts[key])
    assert f"{facts['log_likelihood']:.4f}" in command(capsys, "evaluate", garden_folder, "new.csv")


def test_rows_without_values_do_not_inflate_the_mean(garden):
    new = islands.sample("garden", 10)
    padded = garden.evaluate(new.reindex(range(20)))
    assert (padded.rows, padded.log_likelihood) == (
        10,
        pytest.approx(garden.evaluate(new).log_likelihood),
    )


def test_an_unseen_state_counts_as_one_row_more_and_is_no_parent(garden):
    row = islands.sample("garden", 1).astype({"rain": object})
    with pytest.warns(islands.InputWarning, match="'hail' in column 'rain'"):
        missing, unseen = (garden.evaluate(row.assign(rain=cell)) for cell in (None, "hail"))
    assert unseen.log_likelihood == pytest.approx(missing.log_likelihood - np.log(2001))
    assert (unseen.unseen_cells, unseen.blank_cells, missing.blank_cells) == (1, 0, 1)


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_outliers_and_impossible_values_are_unlikely_but_finite():
    frame = linear_frame(2, 1000).assign(v1=lambda frame: np.exp(frame.v1))
    frame.loc[0, "v0"] = 9999
    result = islands.learn(frame, epochs=1)
    rows = pd.DataFrame({"v0": [0, 3, 50, 9000, 0, 0], "v1": [1, 1, 1, 1, 0, -5]})
    found = result.evaluate(rows)
    ordinary, far, outlier, extreme, zero, negative = found.by_row
    assert ordinary > far > outlier > extreme > -50
    assert ordinary - 5 > zero > negative > -50
    assert found.unseen_cells == 2  # those with no logarithm; the outliers have a density
    assert np.isfinite(islands.learn(frame[1:], epochs=1).evaluate(rows * 1e200).by_row).all()


def test_missing_as_a_state_and_counted_rows():
    table = pd.DataFrame({"a": ["x", "y", None], "b": ["x", "y", "y"], "n": [50, 30, 20]})
    result = islands.learn(table, counts="n", missing="state", ess=1e-6, epochs=1)
    shares, found = np.array([0.5, 0.3, 0.2]), result.evaluate(table)
    assert (found.rows, found.log_likelihood) == (100, pytest.approx(shares @ np.log(shares)))
