"""The commands as functions, and the estimator."""

import doctest
import inspect
import pickle

import numpy as np
import pandas as pd
import polars
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import islands
from islands.learning.options import Options
from support import command, execute, python_command

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")


@pytest.mark.parametrize("name", sorted({*islands.__all__} - {"InputError"}))
def test_the_examples_in_the_docstrings(name):
    preamble = doctest.DocTestParser().get_examples(islands.__doc__)
    exec("".join(example.source for example in preamble), shared := {})
    tests = doctest.DocTestFinder().find(getattr(islands, name), globs=shared)
    outcomes = [doctest.DocTestRunner().run(test) for test in tests]
    assert sum(outcome.attempted for outcome in outcomes) > 0
    assert sum(outcome.failed for outcome in outcomes) == 0


def test_every_option_is_a_keyword_that_an_editor_can_complete():
    keywords = inspect.signature(islands.learn).parameters.keys() - {"table", "out", "comm"}
    assert keywords == Options().flat().keys(), "see islands/api/keywords.py"


def test_every_kind_of_table_gives_the_same(garden):
    frame = islands.sample("garden", 300, seed=1)[garden.variables]
    frame.loc[:20, "rain"], frame.loc[10:30, "growth"] = None, None
    frame.to_csv("new.csv", index=False)
    expected, kinds = garden.evaluate(frame).by_row, islands.check(frame).columns["kind"].tolist()
    for table in ("new.csv", polars.read_csv("new.csv"), frame.to_numpy()):
        np.testing.assert_allclose(garden.evaluate(table).by_row, expected)
        assert islands.check(table).columns["kind"].tolist() == kinds


def test_sample_gives_the_rows_that_the_command_writes(capsys):
    command(capsys, "sample", 6, "--rows", 50, "--seed", 4, "--out", "rows.csv")
    frame, arcs = islands.sample(6, 50, seed=4, return_arcs=True)
    assert frame.to_numpy().tolist() == pd.read_csv("rows.csv").to_numpy().tolist()
    assert arcs == list(pd.read_csv("rows.true.csv").itertuples(index=False))


def test_the_graphs_views_agree(garden):
    matrix = garden.adjacency.stack()
    assert sorted(matrix[matrix == 1].index) == garden.arcs
    assert garden.markov_blanket("temperature") == ["growth", "moisture", "season"]
    with pytest.raises(islands.InputError, match="did you mean 'rain'"):
        garden.parents("rian")


def test_a_grid_search_prefers_arcs_to_none():
    frame, network = islands.sample("garden", 600), islands.BayesianNetwork(epochs=1)
    search = GridSearchCV(network, {"max_parents": [0, 2]}, cv=2).fit(frame)
    assert search.best_params_ == {"max_parents": 2}
    folds = cross_val_score(clone(search.best_estimator_), frame.to_numpy(), cv=2)
    # An array may give an equivalent graph, whose tables are smoothed a little differently.
    assert folds.mean() == pytest.approx(search.best_score_, abs=1e-3)
    restored = pickle.loads(pickle.dumps(search.best_estimator_))
    assert restored.score_samples(frame).mean() == pytest.approx(search.score(frame))


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_scikit_learns_own_checks():
    # One check needs an environment variable of SciPy's, and concerns arrays other than numpy's.
    outcomes = check_estimator(islands.BayesianNetwork(epochs=1), on_skip=None)
    not_passed = {outcome["check_name"] for outcome in outcomes if outcome["status"] != "passed"}
    assert not_passed <= {"check_array_api_input"}
    assert len(outcomes) > 30


def test_a_fitted_network_works_without_its_run_and_holds_no_rows(garden):
    stored = pickle.dumps(islands.Network(garden.network, garden.training))
    for name in (b"SearchRecord", b"Problem", b"Findings"):
        assert name not in stored
    for column in garden.record.problem.dataset.values:
        assert column[:4].tobytes() not in stored
    network = pickle.loads(stored)
    assert network.training.schema.n_rows == 0
    rows = network.sample(20)
    np.testing.assert_equal(network.evaluate(rows).by_row, garden.evaluate(rows).by_row)
    assert network.predict(rows, "rain").equals(garden.predict(rows, "rain"))


def test_an_estimator_that_is_not_fitted_says_so(table):
    with pytest.raises(NotFittedError):
        islands.BayesianNetwork().score(table)


def test_only_the_estimators_import_scikit_learn(table):
    program = (
        f"import islands, sys; islands.learn({str(table)!r}, epochs=1).query(); print(*sys.modules)"
    )
    modules = execute(python_command("-c", program)).stdout.split()
    assert "pandas" in modules
    assert "sklearn" not in modules
