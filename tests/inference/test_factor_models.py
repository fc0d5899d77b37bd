"""Inference in a model with hidden factors, against the multivariate normal distribution."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal, norm

import islands
from confounded import confounded
from islands.data.schema.transform import Transform
from islands.formats.json_format import json_lines
from islands.model.families.regression import Regression
from islands.model.families.terms import Interaction, Line, Polynomials, Predictor
from islands.model.network import Network
from series import learn

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")

N_NODES = 12
TABLE = confounded(N_NODES, 20)
NAMES = [*TABLE.frame, "f", "g"]
SLOPES = np.zeros((N_NODES + 2, N_NODES + 2))  # by child and parent
SLOPES[:N_NODES, N_NODES:] = TABLE.loadings
SLOPES[:N_NODES, :N_NODES] = np.diag(0.7 * (np.arange(1, N_NODES) % 3 > 0), -1)
ROOT = np.linalg.inv(np.eye(len(NAMES)) - SLOPES)
COVARIANCE = pd.DataFrame(ROOT @ ROOT.T, NAMES, NAMES)


@pytest.fixture
def network():
    families = []
    for slopes in SLOPES:
        parents = np.flatnonzero(slopes).tolist()
        lines = [Line([parent], Transform()) for parent in parents]
        mean = Predictor(np.zeros(1), lines, list(slopes[parents].reshape(-1, 1, 1)))
        families.append(Regression(parents, mean, Transform(), 1.0))
    model = Network(NAMES, [[] for _ in NAMES], families, n_factors=2)
    Path("model.json").write_text("\n".join(json_lines(model)))
    return islands.load("model.json")


def conditional(target, given):
    """Return the mean in each row of a frame, and the standard deviation."""
    known = list(given)
    weights = np.linalg.solve(COVARIANCE.loc[known, known], COVARIANCE.loc[known, target])
    variance = COVARIANCE.loc[target, target] - COVARIANCE.loc[target, known] @ weights
    return given.to_numpy() @ weights, np.sqrt(variance)


@pytest.mark.parametrize(("blank", "tolerance"), [([], 1e-9), (["v00", "v04"], 0.1)])
def test_the_likelihood_integrates_the_factors_out(network, blank, tolerance):
    known = list(TABLE.frame.drop(columns=blank))
    expected = multivariate_normal(cov=COVARIANCE.loc[known, known]).logpdf(TABLE.frame[known])
    found = network.evaluate(TABLE.frame.assign(**dict.fromkeys(blank, np.nan)))
    np.testing.assert_allclose(found.by_row, expected, atol=tolerance)
    assert found.variables["log_likelihood"].sum() == pytest.approx(expected.mean(), abs=tolerance)


@pytest.mark.parametrize(("target", "tolerance"), [("v02", 0.02), ("v04", 0.08)])
def test_predictions_and_imputations_integrate_the_factors_out(network, target, tolerance):
    mean, deviation = conditional(target, TABLE.frame.drop(columns=target))
    quantiles = norm.ppf([[0.05], [0.5], [0.95]], mean, deviation)
    expected = np.vstack((mean, np.full_like(mean, deviation), quantiles)).T
    np.testing.assert_allclose(network.predict(TABLE.frame, target), expected, atol=tolerance)
    gapped = TABLE.frame.assign(**{target: np.nan})
    np.testing.assert_allclose(network.impute(gapped)[target], mean, atol=tolerance)
    drawn = network.impute(gapped, draws=30)[target].to_numpy().reshape(30, 20)
    assert np.std(drawn - mean) == pytest.approx(deviation, rel=0.1)


def test_each_rows_values_are_the_posterior_means(network):
    found = network.factor_values(TABLE.frame[::-1])[::-1]
    assert list(found.index) == list(TABLE.frame.index)
    for name in ("f", "g"):
        np.testing.assert_allclose(found[name], conditional(name, TABLE.frame)[0], atol=1e-9)


def test_a_factor_may_interact_with_a_measured_parent():
    """With x and f standard normal, y = (1 + x / 4) f + noise. So y given x is normal."""
    x, f = (Polynomials([at], Line([at], Transform()), Transform(), (-3, 3), 2) for at in (0, 2))
    mean = Predictor(np.zeros(1), [Interaction([0, 2], x, f)], [np.array([[0, 1, 0, 0.25]]).T])
    alone = Regression([], Predictor(np.zeros(1), [], []), Transform(), 1.0)
    families = [alone, Regression([0, 2], mean, Transform(), 1.0), alone]
    model = Network(["x", "y", "f"], [[], [], []], families, n_factors=1)
    Path("model.json").write_text("\n".join(json_lines(model)))
    rows = pd.DataFrame({"x": [-1.0, 0.0, 1.5], "y": [0.5, -1.0, 2.0]})
    slopes = 1 + rows.x / 4
    found = islands.factor_values("model.json", rows)["f"]
    np.testing.assert_allclose(found, slopes * rows.y / (1 + slopes**2), atol=0.05)


def test_samples_and_queries_have_the_dependence_but_not_the_factors(network):
    frame, arcs = islands.sample(network, 50_000, return_arcs=True)
    assert arcs == network.arcs == TABLE.arcs
    assert network.parents("v01") == ["v00"]
    assert islands.compare("model.json", TABLE.arcs).shd == 0
    np.testing.assert_allclose(frame.cov(), COVARIANCE.iloc[:-2, :-2], atol=0.12)
    seen = network.query("v03", given={"v09": 2}, quantiles=None).to_numpy()[0]
    np.testing.assert_allclose(seen, np.hstack(conditional("v03", pd.DataFrame({"v09": [2]}))))
    assert network.query("v03", do={"v09": 2})["v03"].item() == pytest.approx(0)


@pytest.mark.parametrize("n_factors", [3, -1, "2", 14])
def test_a_model_file_with_impossible_factors_is_refused(network, n_factors):
    document = json.loads(Path("model.json").read_text()) | {"factors": n_factors}
    Path("model.json").write_text(json.dumps(document))
    with pytest.raises(islands.InputError, match="factor"):
        islands.load("model.json")


def test_a_learned_model_beats_the_dense_graph_and_survives_export():
    frame = confounded(20, 900).frame
    frame["v00"] = np.exp(frame.v00)
    frame["v05"] = frame.v05.clip(0)
    frame["v08"] += np.random.default_rng(0).standard_t(2, 900)
    training, new = frame[:600], frame[600:]
    result, dense = learn(training), learn(training, factors=0)
    found = result.evaluate(new)
    assert np.median(found.by_row - dense.evaluate(new).by_row) > 0.1
    errors = [
        np.var(own.predict(new, "v11", quantiles=None).v11 - new.v11) for own in (result, dense)
    ]
    assert errors[0] < errors[1]
    result.export("model.json")
    np.testing.assert_allclose(islands.evaluate("model.json", new).by_row, found.by_row)
    result.export("model.bif")
    assert islands.sample("model.bif", 5).shape == (5, 22)
    islands.report(result, out="report.html")
    assert found.surprise.shape == new.shape
