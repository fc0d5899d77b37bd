"""The total effect in one DAG, and its sampling distribution."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.causal.pathway import Pathway, Step
from islands.causal.simulation import Simulation
from islands.common.errors import InputError
from islands.data.schema.dataset import Dataset
from islands.inference.methods.elimination import eliminate, largest_product
from islands.inference.methods.query import Query
from islands.learning.fitting import MAX_PROBABILITIES, Fitter, table_size
from islands.model.families.coefficients import DRAW
from islands.model.families.family import Family
from islands.model.families.table import ProbabilityTable
from islands.model.families.uncertainty import Uncertainty
from islands.model.network import Network

N_DRAWS = 2000  # of the parameters
_MIN_DRAWS = 100
_MAX_DRAWN_PROBABILITIES = 6_000_000
_MAX_PRODUCT_ENTRIES = 30_000_000  # over all the steps, levels and draws of exact inference
_BATCH_ROWS = 4000  # whose columns stay in the processor's cache
# A simulation ends when it has evaluated this many terms, or once its error is this small a part
# of the standard error: in the estimate, and in the effect under each draw.
_MAX_TERMS = 30_000_000
_COST_OF_A_DEVIATION = 4  # against a row under the fit alone
_ESTIMATE_TOLERANCE = 0.03
_DRAW_TOLERANCE = 0.3
_ROUNDING = 1e-9  # relative to the effect


class Estimate(NamedTuple):
    """Arrays whose last axes are (contrasts, outputs), as in `Simulation.contrasts`."""

    value: Floats
    error: Floats  # the standard error of the simulation, or 0 where the value is exact
    draws: Floats  # the value under each draw of the parameters


class Estimator:
    """Estimates total effects from one table, in any DAG. Each family is fitted once."""

    def __init__(self, fitter: Fitter, dataset: Dataset) -> None:
        self._fitter = fitter
        self._dataset = dataset
        self._fitted: dict[tuple[int, tuple[int, ...]], tuple[Family, Uncertainty]] = {}
        self._floors = {
            node: float(fitter.columns[node].min())
            for node, transform in fitter.score.transforms.items()
            if transform.log_shift is not None
        }

    def _fit(self, steps: tuple[Step, ...]) -> dict[int, tuple[Family, Uncertainty]]:
        fitter = self._fitter
        wanted = {step.variable: step.parents for step in steps}
        new = {node: list(own) for node, own in wanted.items() if (node, own) not in self._fitted}
        for node, parents in new.items():
            if table_size(fitter.score, node, parents) > MAX_PROBABILITIES:
                raise InputError(
                    f"the probability table of {self._dataset.names[node]!r} is too large to fit. "
                    "Learn again with a lower --max-parents"
                )
        for node, family in zip(new, fitter.families(new, new.values()), strict=True):
            uncertainty = fitter.uncertainty(node, family)
            self._fitted[node, wanted[node]] = family, uncertainty
        return {node: self._fitted[node, parents] for node, parents in wanted.items()}

    def estimate(self, pathway: Pathway, share: float, rng: np.random.Generator) -> Estimate:
        """Estimate an effect, with a `share` of the usual draws and effort."""
        n_draws = max(round(share * N_DRAWS), 2)
        if not pathway.steps:
            question = pathway.question
            shape = len(question.levels) - 1, max(self._fitter.score.arity[question.outcome], 1)
            return Estimate(np.zeros(shape), np.zeros(shape), np.zeros((n_draws, *shape)))
        fitted = self._fit(pathway.steps)
        families = {node: family for node, (family, _) in fitted.items()}
        size = sum(family.table.size for family in families.values() if family.table is not None)
        n_draws = min(n_draws, max(_MAX_DRAWN_PROBABILITIES // (size + 1), _MIN_DRAWS))
        drawn = {node: own.drawn(1 + n_draws, rng) for node, (_, own) in fitted.items()}
        exact = self._exactly(pathway, drawn, n_draws)
        if exact is not None and len(exact) > 1:
            return Estimate(exact[0], np.zeros_like(exact[0]), exact[1:])
        simulation = Simulation(pathway, self._fitter.columns, self._floors)
        max_rows = share * _MAX_TERMS / simulation.work_per_row(families)
        with np.errstate(all="ignore"):  # a series may explode, which the caller reports
            deviations = _deviations(
                simulation, drawn, n_draws, max_rows / _COST_OF_A_DEVIATION, rng
            )
            if exact is not None:
                return Estimate(exact[0], np.zeros_like(exact[0]), exact[0] + deviations)
            tolerance = _ESTIMATE_TOLERANCE * deviations.std(axis=0) / np.sqrt(share)
            value, error = _mean_contrasts(simulation, families, tolerance, max_rows, rng)
            noise = error * rng.standard_normal((n_draws, 1, 1))
            return Estimate(value, error, value + deviations + noise)

    def _exactly(
        self, pathway: Pathway, drawn: Mapping[int, Family], n_draws: int
    ) -> Floats | None:
        """Return the contrasts under the fit and then each draw, by variable elimination.

        The draws are left out if they would take too long. Return None unless the pathway has only
        tables, and is simple enough.
        """
        question = pathway.question
        tables = [family.table for family in drawn.values() if family.table is not None]
        if question.lag or pathway.past or len(tables) < len(drawn):
            return None
        # The draw and the cause are known in each row. No family of theirs counts, as with any
        # variable that is set by an intervention.
        number_of = {node: place for place, node in enumerate([DRAW, question.cause, *drawn])}
        families: list[Family] = [
            ProbabilityTable([], np.ones(1)),
            ProbabilityTable([], np.ones(1)),
        ]
        for family, table in zip(drawn.values(), tables, strict=True):
            families.append(
                ProbabilityTable([number_of[parent] for parent in family.parents], table)
            )
        states = [self._dataset.variables[node].states for node in drawn]
        network = Network(list(map(str, number_of)), [[], [], *states], families)
        n_levels = len(question.levels)
        rows = np.arange((1 + n_draws) * n_levels)
        columns = [rows // n_levels, np.array(question.levels, np.intp)[rows % n_levels]]
        unknown = list(range(2, len(families)))
        query = Query(network, unknown[-1], unknown, unknown, rows, columns)
        if largest_product(query) * len(unknown) * len(rows) > _MAX_PRODUCT_ENTRIES:
            query.rows = rows[:n_levels]
        if (answers := eliminate(query)) is None:
            return None
        found = np.vstack([answer.probabilities(len(states[-1])) for answer in answers])
        found = found.reshape(-1, n_levels, len(states[-1]))
        return found[:, 1:] - found[:, :1]


def _mean_contrasts(
    simulation: Simulation,
    families: Mapping[int, Family],
    tolerance: Floats,
    max_rows: float,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Return the simulated contrasts under the fitted families, and their standard errors."""
    batch = int(np.clip(max_rows, _MIN_DRAWS, _BATCH_ROWS))
    means = []
    variances = []
    while True:
        contrasts = simulation.contrasts(families, batch, rng)
        means.append(contrasts.mean(axis=-1))
        variances.append(contrasts.var(axis=-1))
        n_rows = batch * len(means)
        error = np.sqrt(np.mean(variances, axis=0) / n_rows)
        if n_rows >= max_rows or not (error > tolerance).any():
            value = np.mean(means, axis=0)
            return value, np.where(error <= _ROUNDING * np.abs(value), 0.0, error)


def _deviations(
    simulation: Simulation,
    drawn: Mapping[int, Family],
    n_draws: int,
    max_rows: float,
    rng: np.random.Generator,
) -> Floats:
    """Return how far the contrasts under each draw are from those under the fit.

    Each draw has rows of its own, so the simulation's noise adds to the spread between the draws.
    That noise is measured within them, and the spread is shrunk to what it would be without.
    """
    per_draw = max(int(min(_BATCH_ROWS, max_rows)) // n_draws, 2)
    draws = np.arange(1, 1 + n_draws).repeat(per_draw)
    sums = squares = np.zeros(())
    n_each = 0
    while True:
        found = simulation.deviations(drawn, draws, rng)
        found = found.reshape(*found.shape[:2], n_draws, per_draw)
        sums = sums + found.sum(axis=-1)
        squares = squares + (found**2).sum(axis=-1)
        n_each += per_draw
        means = sums / n_each
        total = means.var(axis=-1, ddof=1)
        noise = (squares / n_each - means**2).mean(axis=-1) / (n_each - 1)
        if n_each * n_draws >= max_rows or not (noise > _DRAW_TOLERANCE**2 * total).any():
            break
    # Where nearly all is noise, the rest is known no better than the total is.
    kept = np.maximum(1 - noise / np.where(total > 0, total, 1.0), min(2 / np.sqrt(n_draws), 1))
    means = np.moveaxis(means, -1, 0)
    centre = means.mean(axis=0)
    return centre + (means - centre) * np.sqrt(kept)
