"""Fit a graph's families to a complete table, each in the form that the score chose for it."""

import math
from collections.abc import Sequence

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.scores.logistic import logistic_coefficients
from bncore.scores.mixed import MOST_CELLS
from bncore.scores.moments import EXACT_FIT, MOST_FEATURES
from bncore.scores.penalties import parameter_penalty
from islands.errors import InputError
from islands.models.families import Family, Logistic, Regression, Table
from islands.models.identities import fit_identity
from islands.models.model import Model
from islands.models.smoothing import smoothed_probabilities
from islands.models.terms import Columns, Curve, Effects, Line, Predictor, Term, cell_of
from islands.schema.arcs import parents_of
from islands.schema.dataset import DataMatrix, Dataset, Variable
from islands.schema.transform import Transform
from islands.scores.score import Score

MOST_PROBABILITIES = 1_000_000  # in one node's table
_RIDGE = 1e-3  # keeps a state that can be told without error from having infinite odds
_ROWS_AT_ONCE = 20_000
# Residuals show the noise well enough from this many degrees of freedom, and this many for each
# coefficient.
_ENOUGH_FREEDOM = 5
_ENOUGH_FREEDOM_PER_COEFFICIENT = 2


def modelled_columns(score: Score, data: DataMatrix) -> list[np.ndarray]:
    """Return the columns in their own units, with outliers set aside as the score does."""
    columns = data.columns()
    for node, transform in score.transforms.items():
        columns[node] = transform.without_outliers(columns[node])
    return columns


def _fit_table(score: Score, columns: Columns, node: int, parents: list[int]) -> Table:
    shape = tuple(score.arity[[*parents, node]].tolist())
    counts = np.bincount(cell_of(columns, [*parents, node], shape), minlength=math.prod(shape))
    return Table(parents, smoothed_probabilities(counts.reshape(shape), score.scoring.ess))


def _added_terms(score: Score, parents: list[int]) -> list[Term]:
    return [
        Effects([p], (int(score.arity[p]),)) if score.arity[p] else Line([p], score.transforms[p])
        for p in parents
    ]


def _predictor(terms: list[Term], designs: Sequence[Floats], coefficients: Floats) -> Predictor:
    constant, *parts = np.split(coefficients, np.cumsum([1, *map(len, designs)])[:-1])
    return Predictor(constant[0], terms, parts)


def _least_squares(
    columns: dict[int, np.ndarray],
    node: int,
    terms: list[Term],
    transform: Transform,
    whole_column: Floats,
) -> Regression:
    """Fit a regression by maximum likelihood, with the help of a prior if the rows are too few.

    A few rows are fitted almost exactly, whatever the noise. The prior is worth up to one row, and
    says that the parents have no effect and that the noise is as wide as the whole column, which
    includes the rows in which the variable was set.
    """
    own = transform.standardise(columns[node])
    products = np.zeros(())
    for start in range(0, max(len(own), 1), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        part = {member: column[rows] for member, column in columns.items()}
        designs = [term.design(part) for term in terms]
        stacked = np.vstack((np.ones_like(own[rows]), *designs, own[rows]))
        products = products + stacked @ stacked.T
    gram = products[:-1, :-1]
    coefficients, _, rank, _ = np.linalg.lstsq(gram, products[:-1, -1:], rcond=1e-13)
    enough = max(_ENOUGH_FREEDOM, _ENOUGH_FREEDOM_PER_COEFFICIENT * int(rank))
    prior_rows = max(1 - (len(own) - int(rank)) / enough, 0.0) ** 2
    squares = 0.0
    if prior_rows:
        ridge = np.diag(prior_rows * (np.arange(len(gram)) > 0))
        coefficients = np.linalg.lstsq(gram + ridge, products[:-1, -1:], rcond=1e-13)[0]
        squares = prior_rows * max(float(transform.standardise(whole_column).var()), 1.0)
    predictor = _predictor(terms, designs, coefficients.astype(float))
    squares += float(np.sum((own - predictor(columns)[:, 0]) ** 2))
    variance = squares / (len(own) + prior_rows * (1 - int(rank)))
    parents = [member for member in columns if member != node]
    return Regression(parents, predictor, transform, math.sqrt(max(variance, EXACT_FIT)))


def _fit_regression(
    score: Score, columns: dict[int, np.ndarray], node: int, parents: list[int], whole: Floats
) -> Regression:
    transform = score.transforms[node]
    n_rows = len(columns[node])
    price = parameter_penalty(score.penalties, n_rows)
    with_states = [p for p in parents if score.arity[p]]
    measured = [p for p in parents if not score.arity[p]]
    shape = tuple(score.arity[with_states].tolist())
    forms = [(_added_terms(score, parents), sum(shape) - len(shape))]
    if len(shape) > 1 and math.prod(shape) <= min(MOST_CELLS, n_rows):
        forms.append(
            ([Effects(with_states, shape), *_added_terms(score, measured)], math.prod(shape) - 1)
        )
        if forms[0][1] + len(measured) > MOST_FEATURES:  # the score cannot have chosen that one
            del forms[0]
    curving = sorted(set(parents) & set(score.curves[score.curves[:, 1] == node, 0].tolist()))
    fitted = []
    for terms, n_parameters in forms:
        family = _least_squares(columns, node, terms, transform, whole)
        for parent in curving:
            more = [*family.predictor.terms, Curve([parent], score.transforms[parent])]
            curved = _least_squares(columns, node, more, transform, whole)
            if n_rows * math.log(family.deviation / curved.deviation) > 2 * price:
                family, n_parameters = curved, n_parameters + 2
        fitted.append((n_rows * math.log(family.deviation) + price * n_parameters, family))
    return min(fitted, key=lambda pair: pair[0])[1]


def _fit_logistic(score: Score, columns: Columns, node: int, parents: list[int]) -> Logistic:
    terms = _added_terms(score, parents)
    designs = [term.design(columns) for term in terms]
    coefficients = logistic_coefficients(
        np.vstack(designs), columns[node], int(score.arity[node]), _RIDGE
    )
    return Logistic(parents, _predictor(terms, designs, coefficients))


def table_size(score: Score, node: int, parents: list[int]) -> int:
    """0 for a family that is no table."""
    return math.prod(score.arity[[*parents, node]].tolist())


def fit_family(
    score: Score, columns: Columns, node: int, parents: list[int], left_out: Ints
) -> Family:
    own = {member: columns[member] for member in (*parents, node)}
    if len(left_out):
        own = {member: np.delete(column, left_out) for member, column in own.items()}
    if not score.arity[node]:
        return _fit_regression(score, own, node, parents, columns[node])
    if table_size(score, node, parents):
        return _fit_table(score, own, node, parents)
    return _fit_logistic(score, own, node, parents)


class Fitter:
    """Fits any family to one complete table.

    Given the `dataset` that the table completes, it fits each derived variable as an identity.
    """

    def __init__(self, score: Score, data: DataMatrix, dataset: Dataset | None = None) -> None:
        self.score = score
        self.columns = modelled_columns(score, data)
        self.intervention_rows = data.intervention_rows()
        self._dataset = dataset

    def family(self, node: int, parents: list[int]) -> Family:
        intervention_rows = self.intervention_rows[node]
        if self._dataset and (
            identity := fit_identity(self._dataset, node, parents, intervention_rows)
        ):
            return identity
        return fit_family(self.score, self.columns, node, parents, intervention_rows)


def refuse_large_tables(variables: list[Variable], score: Score, parents: list[list[int]]) -> None:
    for node, variable in enumerate(variables):
        if (size := table_size(score, node, parents[node])) > MOST_PROBABILITIES:
            raise InputError(
                f"the probability table of {variable.name!r} would have {size:,} entries, and the "
                f"limit is {MOST_PROBABILITIES:,}. Learn again with a lower --max-parents, or "
                "export the graph alone"
            )


def model_of(variables: list[Variable], families: list[Family]) -> Model:
    names, states = [v.name for v in variables], [v.states for v in variables]
    return Model(names, states, families)


def fit_model(variables: list[Variable], score: Score, data: DataMatrix, arcs: Ints) -> Model:
    parents, fitter = parents_of(arcs, len(variables)), Fitter(score, data)
    refuse_large_tables(variables, score, parents)
    return model_of(variables, list(map(fitter.family, range(len(parents)), parents)))
