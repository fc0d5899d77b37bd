"""The scikit-learn classifier and regressor."""

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import islands

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
@pytest.mark.parametrize("name", ["BayesianNetworkClassifier", "BayesianNetworkRegressor"])
def test_scikit_learns_own_checks(name):
    outcomes = check_estimator(getattr(islands, name)(epochs=1), on_skip=None, on_fail=None)
    not_passed = {
        own["check_name"]: own["exception"] for own in outcomes if own["status"] != "passed"
    }
    # This check needs an environment variable of SciPy's, and concerns other kinds of array.
    not_passed.pop("check_array_api_input", None)
    assert not_passed == {}
    assert len(outcomes) > 45


def test_probabilities_follow_the_order_of_the_classes():
    frame = islands.sample("garden", 900)
    X = frame.drop(columns="rain").assign(growth=frame["growth"].where(frame.index % 5 > 0))
    y = frame["rain"].astype(str).map({"no": "9", "yes": "10"})
    classifier = islands.BayesianNetworkClassifier(epochs=1, require=[("season", "rain")]).fit(X, y)
    assert is_classifier(classifier)
    assert classifier.classes_.tolist() == ["10", "9"]
    expected = classifier.result_.predict(X, "rain")[["P(rain=10)", "P(rain=9)"]].to_numpy()
    assert classifier.predict_proba(X[X.columns[::-1]]) == pytest.approx(expected)
    assert classifier.predict_proba(X.to_numpy()) == pytest.approx(expected)
    assert classifier.score(X, y) > y.value_counts(normalize=True).max() + 0.1


def test_the_regressor_matches_least_squares_on_linear_data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4))
    y = X @ [2, -1, 0, 0] + rng.normal(0, 0.5, 600)
    regressor = islands.BayesianNetworkRegressor(epochs=1)
    ours, theirs = (cross_val_score(own, X, y, cv=2) for own in (regressor, LinearRegression()))
    assert ours == pytest.approx(theirs, abs=0.005)
    mean, deviation = regressor.fit(X, y).predict(
        [[1, 1, 0, 0], [1, np.nan, 0, 0]], return_std=True
    )
    assert [*mean, *deviation] == pytest.approx([1, 2, 0.5, 1.25**0.5], abs=0.12)
    with pytest.raises(islands.InputError, match="needs y to be continuous"):
        regressor.set_params(bins=3).fit(X, y)


def test_a_feature_that_counts_the_rows_is_used():
    X = np.arange(40)[:, np.newaxis]
    y = 2 * X[:, 0] + np.random.default_rng(0).normal(size=40)
    found = islands.BayesianNetworkRegressor(epochs=1).fit(X, y).predict([[10], [30]])
    assert found == pytest.approx([20, 60], abs=1)
