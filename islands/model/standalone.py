"""Stand-ins for what a run knows of its table, for a model that comes from a file without that."""

from functools import lru_cache

import numpy as np

from islands.data.schema.dataset import Dataset, Variable
from islands.data.schema.timing import Timing
from islands.model.families.family import Family
from islands.model.families.regression import Regression
from islands.model.families.table import ProbabilityTable
from islands.model.families.terms import Predictor
from islands.model.network import Network

_SIMULATED_CELLS = 20_000_000
_MIN_SIMULATED_ROWS = 2000
_MAX_SIMULATED_ROWS = 200_000


def schema_of(variables: list[Variable], timing: Timing, left_out: dict[str, str]) -> Dataset:
    """Return a dataset of these variables that has no rows."""
    codes = np.zeros((len(variables), 0), np.uint16)
    values = np.zeros((sum(not variable.states for variable in variables), 0))
    return Dataset("", variables, codes, values, left_out, timing=timing)


def variables_of(network: Network) -> list[Variable]:
    """Return a model's variables, without lagged copies, as the columns of a table in order."""
    variables = []
    for node, name in enumerate(network.names[: network.n_nodes]):
        if family := network.continuous.get(node):
            variable = Variable(name, "measurement", [], place=node, transform=family.transform)
        else:
            variable = Variable(name, "category", network.states[node], place=node)
        variables.append(variable)
    return variables


def simulated_columns(network: Network) -> list[np.ndarray]:
    """Return rows that stand in for the training table, and are the same every time."""
    n_rows = np.clip(
        _SIMULATED_CELLS // len(network.names), _MIN_SIMULATED_ROWS, _MAX_SIMULATED_ROWS
    )
    return network.sample(int(n_rows), np.random.default_rng(0)).columns()


@lru_cache(maxsize=1)
def implied_baseline(network: Network) -> Network:
    """Return a model without arcs that is fitted to simulated rows: frequencies, or normals."""
    families: list[Family] = []
    for node, column in enumerate(simulated_columns(network)):
        if family := network.continuous.get(node):
            transform = family.transform
            standardised = transform.standardise(column[np.isfinite(column)])
            mean = Predictor(standardised.mean(keepdims=True), [], [])
            families.append(Regression([], mean, transform, float(standardised.std()) or 1.0))
        else:
            counts = np.bincount(column, minlength=len(network.states[node])) + 0.5
            families.append(ProbabilityTable([], counts / counts.sum()))
    return Network(network.names, network.states, families, network.n_lags, network.n_factors)
