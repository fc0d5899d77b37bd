"""Stand-ins for what a run knows of its table, for a model that comes from a file without that."""

import numpy as np

from islands.data.schema.dataset import Dataset, Variable
from islands.data.schema.timing import Timing
from islands.data.schema.transform import Transform
from islands.model.families.family import Continuous, Family, Identity, Table
from islands.model.families.regression import Regression, TwoPart
from islands.model.families.terms import Predictor
from islands.model.network import Model

_SIMULATED_CELLS = 20_000_000
_MIN_SIMULATED_ROWS = 2000
_MAX_SIMULATED_ROWS = 200_000


def schema_of(variables: list[Variable], timing: Timing, left_out: dict[str, str]) -> Dataset:
    """Return a dataset of these variables that has no rows."""
    codes = np.zeros((len(variables), 0), np.uint16)
    values = np.zeros((sum(not variable.states for variable in variables), 0))
    return Dataset("", variables, codes, values, left_out, timing=timing)


def _transform(family: Continuous) -> Transform:
    own = family.rest if isinstance(family, TwoPart) else family
    assert isinstance(own, Regression | Identity)
    return own.transform


def variables_of(model: Model) -> list[Variable]:
    """Return a model's variables, without lagged copies, as the columns of a table in order."""
    variables = []
    for node, name in enumerate(model.names[: model.n_nodes]):
        if family := model.continuous.get(node):
            variable = Variable(name, "measurement", [], place=node, transform=_transform(family))
        else:
            variable = Variable(name, "category", model.states[node], place=node)
        variables.append(variable)
    return variables


def simulated_columns(model: Model) -> list[np.ndarray]:
    """Return rows that stand in for the training table, and are the same every time."""
    n_rows = np.clip(_SIMULATED_CELLS // len(model.names), _MIN_SIMULATED_ROWS, _MAX_SIMULATED_ROWS)
    return model.sample(int(n_rows), np.random.default_rng(0)).columns()


def implied_baseline(model: Model) -> Model:
    """Return a model without arcs that is fitted to simulated rows: frequencies, or normals."""
    families: list[Family] = []
    for node, column in enumerate(simulated_columns(model)):
        if family := model.continuous.get(node):
            transform = _transform(family)
            standardised = transform.standardise(column[np.isfinite(column)])
            mean = Predictor(standardised.mean(keepdims=True), [], [])
            families.append(Regression([], mean, transform, float(standardised.std()) or 1.0))
        else:
            counts = np.bincount(column, minlength=len(model.states[node])) + 0.5
            families.append(Table([], counts / counts.sum()))
    return Model(model.names, model.states, families, model.n_lags, model.n_factors)
