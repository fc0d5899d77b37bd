"""Measure how well the fitted model describes real tables, on rows that it has not seen.

    python -m scripts.studies.fit FOLDER --targets pima:Outcome bike:RentedBikeCount
    python -m scripts.studies.fit --pairs pairs.csv

A random quarter of each table is held out. In a text file, `*` is a missing value.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sklearn import compose, ensemble, impute, linear_model, metrics, pipeline, preprocessing

import islands
from scripts.measuring import markdown

_SAMPLED_ROWS = 50_000
_MIN_ROWS = 100  # a shorter file is no table, but perhaps its tiers or its true arcs
_LEADS = (0, 3, 30)  # nats


class Split(NamedTuple):
    """A table's training and test rows, and the network that was learned from the former."""

    training: pd.DataFrame
    test: pd.DataFrame
    result: islands.Result


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t" if ".txt" in path.suffixes else ",", na_values=["*"])


def _learn(table: pd.DataFrame, seconds: float) -> Split:
    rows = np.random.default_rng(0).permutation(len(table))
    training = table.iloc[rows[len(table) // 4 :]]
    test = table.iloc[rows[: len(table) // 4]]
    return Split(training, test, islands.learn(training, time_limit=seconds))


def _rmse(observed: pd.Series, predicted: Any) -> float:
    return float(np.sqrt(((observed - predicted) ** 2).mean()))


def _worst(by_column: dict[str, float], digits: int) -> str | None:
    """Return the largest figure, with the name of its column."""
    if not by_column:
        return None
    name = max(by_column, key=by_column.__getitem__)
    return f"{by_column[name]:.{digits}f} ({name})"


def _fit_row(split: Split) -> list[Any]:
    """Return a table's largest Kolmogorov distance, its likelihoods and its worst RMSE ratio."""
    training, test, result = split
    drawn = result.sample(_SAMPLED_ROWS)
    distances = {}
    ratios = {}
    for name in result.summary["measurements"]:
        distances[name] = ks_2samp(training[name].dropna(), drawn[name], method="asymp").statistic
        rows = test[test[name].notna()]
        predicted = result.predict(rows, name, quantiles=None)[name]
        ratios[name] = _rmse(rows[name], predicted) / _rmse(rows[name], training[name].mean())
    evaluation = result.evaluate(test)
    likelihoods = (evaluation.log_likelihood, evaluation.log_likelihood_no_arcs)
    return [_worst(distances, 3), *(f"{value:.3f}" for value in likelihoods), _worst(ratios, 2)]


def _peers(numbers: list[str], labels: list[str], is_continuous: bool) -> list[Any]:
    """Return scikit-learn's linear model and its gradient boosting, each with its preparation."""
    if is_continuous:
        linear = linear_model.LinearRegression()
        boosting = ensemble.HistGradientBoostingRegressor(random_state=0)
    else:
        linear = linear_model.LogisticRegression(max_iter=1000)
        boosting = ensemble.HistGradientBoostingClassifier(random_state=0)
    one_hot = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    filled = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    return [
        pipeline.make_pipeline(
            compose.make_column_transformer((of_numbers, numbers), (one_hot, labels)), model
        )
        for of_numbers, model in ((filled, linear), ("passthrough", boosting))
    ]


def _target_row(split: Split, target: str) -> list[str]:
    """Return the measure for a target, and its value for islands and for each peer."""
    training = split.training.dropna(subset=target)
    test = split.test.dropna(subset=target)
    continuous = list(split.result.summary["measurements"])
    numbers = [name for name in continuous if name != target]
    labels = [name for name in split.result.variables if name not in (*continuous, target)]
    peers = _peers(numbers, labels, target in continuous)
    for peer in peers:
        peer.fit(training, training[target])
    ours = split.result.predict(test, target, quantiles=None)
    if target in continuous:
        predictions = [ours[target], *(peer.predict(test) for peer in peers)]
        return ["RMSE", *(f"{_rmse(test[target], own):.4g}" for own in predictions)]
    states = peers[0].classes_
    probabilities = [
        ours[[f"P({target}={state})" for state in states]],
        *(peer.predict_proba(test) for peer in peers),
    ]
    losses = (metrics.log_loss(test[target], own, labels=states) for own in probabilities)
    return ["log loss", *(f"{loss:.3f}" for loss in losses)]


def fit(folder: Path, targets: list[str], seconds: float) -> str:
    """Return a table of how well each file is fitted, and one of how well targets are predicted."""
    fit_rows = []
    target_rows = []
    for path in sorted(folder.iterdir()):
        table = _read(path)
        if len(table) < _MIN_ROWS:
            continue
        name = path.name.partition(".")[0]
        split = _learn(table, seconds)
        fit_rows.append([name, len(table), *_fit_row(split)])
        for target in targets:
            table_name, _, column = target.partition(":")
            if table_name == name:
                target_rows.append([name, column, *_target_row(split, column)])
    fit_header = ["table", "rows", "Kolmogorov", "log-likelihood", "with no arcs", "RMSE ratio"]
    target_header = ["table", "target", "measure", "islands", "linear", "gradient boosting"]
    return f"{markdown(fit_header, fit_rows)}\n{markdown(target_header, target_rows)}"


def directions(path: Path) -> str:
    """Count how often `shape_lead` favours the true direction, by the size of the lead."""
    columns = ["cause", "effect"]
    found = []
    for _, pair in pd.read_csv(path).groupby("pair"):
        result = islands.learn(pair[columns], numeric=columns, require=[columns], epochs=1)
        found.append(result.effects["shape_lead"].item())
    leads = np.array(found)
    rows = [[f"over {n}", int((abs(leads) > n).sum()), int((leads > n).sum())] for n in _LEADS]
    return markdown(["lead, nats", f"pairs, of {len(leads)}", "right"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?", help="a folder of CSV or tabbed .txt files")
    parser.add_argument("--targets", nargs="+", default=[], metavar="TABLE:COLUMN")
    parser.add_argument("--seconds", type=float, default=10, help="the time limit for each table")
    parser.add_argument("--pairs", type=Path, help="a CSV file with the columns pair,cause,effect")
    given = parser.parse_args()
    warnings.simplefilter("ignore", islands.InputWarning)
    if given.folder:
        print(fit(given.folder, given.targets, given.seconds), flush=True)
    if given.pairs:
        print(directions(given.pairs))
