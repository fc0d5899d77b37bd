"""Which measurements may have a curved effect on which. It depends on the table alone.

Offered to all pairs, curves would add many false arcs where noise is skewed, since a regression
against the true direction is then curved. So a pair must show a curve twice: in its values, and in
its residuals under a linear graph.
"""

import math
from dataclasses import replace

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.constraints import no_constraints
from bncore.graphs.dag import NONE
from islands.imputation.completion import Imputation
from islands.models.fitting import Fitter
from islands.optimisers.settings import Evolution
from islands.schema.dataset import DataMatrix, Dataset
from islands.schema.deadline import Deadline
from islands.schema.transform import KNOT_QUANTILES, Transform
from islands.scores import choose_score
from islands.scores.features import closest, normalise, row_blocks
from islands.scores.score import Score
from islands.scores.settings import Scoring
from islands.search.plan import MemeticPlan
from islands.search.quick_search import QuickSearch
from islands.search.settings import Searching
from islands.tasks.warm_up import Compiler

# In a linear network, only a regression on a variable that is not normal can be curved.
_OVER_THE_LINE, _OVER_THE_LINE_IF_SKEWED, _SKEWED = 3.0, 6.0, 0.5
_MOST_PRODUCTS, _FEWEST_ROWS = 1e11, 500  # a large table is screened on some of its rows
_WHOLE_PILOT, _NEIGHBOURS = (
    400,
    10,
)  # in a wider table, the linear graph is one of the pairs' neighbours
_PILOT_ROWS = 5000
_PILOT_EPOCHS = 40


def _knots(modelled: Floats) -> list[float]:
    return np.quantile(modelled, KNOT_QUANTILES).tolist()


def _curve_basis(columns: Floats) -> Floats:
    """Each column's two curve terms, made orthonormal: shape (2, columns, rows)."""
    terms = np.stack([Transform(knots=_knots(x)).curve_terms(x) for x in columns], axis=1)
    normalise(terms[0])
    normalise(terms[1])
    terms[1] -= np.einsum("ij,ij->i", *terms)[:, np.newaxis] * terms[0]
    normalise(terms[1])
    return terms


def _least_share(n_rows: int, n_variables: int) -> float:
    return 2 * math.log(n_rows * n_variables) / n_rows


def _curved_in_values(values: Floats, n_variables: int, deadline: Deadline) -> Ints:
    """The (parent, child) rows of `values` where the curve terms alone far outdo the line."""
    step = math.ceil(values.shape[1] / max(_MOST_PRODUCTS / len(values) ** 2, _FEWEST_ROWS))
    values = values[:, ::step].copy()
    normalise(values)
    single, least, pairs = values.astype(np.float32), _least_share(values.shape[1], n_variables), []
    skews = np.einsum("ij,ij,ij->i", values, values, values) * math.sqrt(values.shape[1])
    ratios = np.where(np.abs(skews) > _SKEWED, _OVER_THE_LINE_IF_SKEWED, _OVER_THE_LINE)
    for block in row_blocks(len(values), len(values)):
        deadline.check()
        square, cube = _curve_basis(values[block]).astype(np.float32) @ single.T
        shares = square * square + cube * cube
        parents, children = np.nonzero(shares > least)
        for part in row_blocks(len(parents), values.shape[1]):
            ends = parents[part] + block.start, children[part]
            lines = np.einsum("ij,ij->i", single[ends[0]], single[ends[1]]) ** 2
            is_curved = shares[parents[part], children[part]] > ratios[ends[0]] * lines
            pairs.append(np.column_stack(ends)[is_curved & (ends[0] != ends[1])])
    return np.concatenate([np.zeros((0, 2), np.int64), *pairs])


def _linear_residuals(
    score: Score, data: DataMatrix, wanted: Ints, process_name: str | None, deadline: Deadline
) -> Floats:
    sample = data.take_rows(np.arange(0, data.n_rows, math.ceil(data.n_rows / _PILOT_ROWS)))
    pilot = replace(score, n_rows=sample.n_rows)
    plan = MemeticPlan(pilot, Searching(), Evolution())
    with deadline.paused():
        Compiler(score, process_name).searching(plan, "wca")
    free = no_constraints(len(data.arity), pilot.parent_limit)
    rng = np.random.default_rng(0)
    search = QuickSearch(plan.island(pilot.prepare(sample), free, free.required, "wca", rng))
    for _ in range(_PILOT_EPOCHS):
        deadline.check()
        search.step()
        if search.is_done:
            break
    fitter, graph, residuals = Fitter(score, data), search.parents(), []
    for node in wanted.tolist():
        family = fitter.family(node, graph[node, graph[node] != NONE].tolist())
        assert family.linear_predictor
        own = score.transforms[node].standardise(fitter.columns[node])
        residuals.append(own - family.linear_predictor(fitter.columns)[:, 0])
    return np.array(residuals)


def mark_curves(dataset: Dataset, process_name: str | None, deadline: Deadline) -> None:
    """Set the measurements' `curved_parents`, and those parents' knots."""
    data, variables = dataset.data, dataset.variables
    if dataset.n_missing:
        data = Imputation.first(data, np.zeros((0, 0), np.int32), np.random.default_rng(0)).fill(
            data
        )
    free = np.flatnonzero([not variable.sources for variable in variables])
    transforms = {node: t for node in free.tolist() if (t := variables[node].transform)}
    nodes, rows = np.array(list(transforms)), np.searchsorted(data.continuous, list(transforms))
    values = np.array(
        [t.apply(data.values[row]) for row, t in zip(rows, transforms.values(), strict=True)]
    )
    pairs = _curved_in_values(values, len(variables), deadline)
    if not len(pairs):
        return
    ends, places = np.unique(pairs, return_inverse=True)
    if len(free) > _WHOLE_PILOT:
        normalise(features := values.copy())
        near = closest(features, ends, _NEIGHBOURS, math.sqrt(_least_share(data.n_rows, 1)))
        free = nodes[np.unique(np.concatenate([ends, *near]))]
    score = choose_score(Scoring("mdl"), dataset).restricted(free)
    wanted = np.searchsorted(free, nodes[ends])
    residuals = _linear_residuals(score, data.take_variables(free), wanted, process_name, deadline)
    normalise(residuals)
    basis, least = _curve_basis(residuals), _least_share(data.n_rows, len(variables))
    for (parent, child), (first, second) in zip(pairs, places.reshape(-1, 2), strict=True):
        if np.sum((basis[:, first] @ residuals[second]) ** 2) > least:
            variables[nodes[child]].curved_parents.append(variables[nodes[parent]].name)
            transforms[nodes[parent]].knots = _knots(values[parent])
