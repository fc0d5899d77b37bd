"""One replicate of the bootstrap, which advances an epoch at a time."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import arc_list
from islands.common.state import State, part, under
from islands.common.team import Team
from islands.data.knowledge.knowledge import Knowledge
from islands.data.schema.dataset import MISSING_CODE, DataMatrix
from islands.learning.factors.choice import Wanted
from islands.learning.factors.extension import Factors, with_values
from islands.learning.factors.fitting import FactorFitter, Table, referee_of
from islands.learning.factors.position import Position
from islands.learning.imputation.completion import Imputation, rounds_needed
from islands.learning.imputation.imputer import Imputer
from islands.learning.search.plan import Plan
from islands.learning.search.quick_search import QuickSearch
from islands.learning.search.streams import REPLICATE, REPLICATE_FACTORS, random_stream

_SHARE_OF_ROWS = 0.75
# With few rows for its variables, a table's resamples differ by far more than a longer search would
# change any one of them. Below both of these numbers of rows, the default epochs are shorter.
_ENOUGH_ROWS = 400
_ENOUGH_ROWS_PER_NODE = 4
_MIN_EFFORT = 0.025
# A graph of fewer nodes is often solved early in an epoch. Its epochs are cut into slices, so that
# the search can end there.
_ENOUGH_NODES = 32


def _effort_and_slices(n_rows: int, n_nodes: int) -> tuple[float, int]:
    """Return the default length of an epoch, as a share of the usual, and its number of slices."""
    enough_rows = min(_ENOUGH_ROWS, _ENOUGH_ROWS_PER_NODE * n_nodes)
    effort = float(np.clip((n_rows / enough_rows) ** 2, _MIN_EFFORT, 1.0))
    return effort, int(np.clip((_ENOUGH_NODES / n_nodes) ** 2, 1, effort / _MIN_EFFORT))


def resampled_rows(data: DataMatrix, rng: np.random.Generator) -> Ints:
    """Draw three quarters of each experiment's rows, and at least one, in ascending order.

    They are drawn without replacement, because repeated rows would make a spurious dependence look
    stronger than it is. Dependent rows are drawn in whole blocks.
    """
    experiments = data.experiments if len(data.targets) else np.zeros(data.n_rows, np.int32)
    if not len(data.blocks):
        return _drawn_units(experiments, rng)
    units, unit_of = np.unique([data.blocks, experiments], axis=1, return_inverse=True)
    return np.flatnonzero(np.isin(unit_of, _drawn_units(units[1], rng)))


def _drawn_units(experiments: Ints, rng: np.random.Generator) -> Ints:
    """Draw from the rows or blocks, given the experiment that each of them belongs to."""
    n_units = len(experiments)
    shuffled = rng.permutation(n_units)
    by_experiment = shuffled[np.argsort(experiments[shuffled], kind="stable")]
    sizes = np.bincount(experiments)
    position_in_experiment = np.arange(n_units) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    n_kept = np.maximum(np.floor(_SHARE_OF_ROWS * sizes), 1)
    return np.sort(by_experiment[position_in_experiment < np.repeat(n_kept, sizes)])


class Replicate:
    """The imputation and the hidden factors, if they are needed, and the search of one resample.

    Its result depends only on the seed and on `number`.
    """

    def __init__(
        self,
        number: int,
        plan: Plan,
        data: DataMatrix,
        knowledge: Knowledge,
        n_epochs: int | None,
        factors: Factors,
    ) -> None:
        self.number = number
        self._n_epochs = n_epochs
        self._rng = random_stream(plan.searching.seed, REPLICATE, number)
        self._data = data.take_rows(resampled_rows(data, self._rng))
        n_rows = self._data.n_rows
        n_nodes = plan.score.n_nodes
        effort, self._n_slices = (1.0, 1) if n_epochs else _effort_and_slices(n_rows, n_nodes)
        score = replace(plan.score, n_rows=n_rows)
        self._plan = replace(
            plan, score=score, epoch_work=plan.epoch_work * effort / self._n_slices
        )
        self._knowledge = knowledge
        self._factors = factors
        self._factor_fit: Position | None = None
        self._start = knowledge.parent_lists(knowledge.start)
        self._imputation = None
        # Each replicate has its own imputation, so that the strengths reflect that uncertainty.
        if (self._data.codes == MISSING_CODE).any():
            self._imputation = Imputation.first(self._data, self._start, self._rng)
        self._stage = self._next_stage()

    def _next_stage(self) -> Imputer | FactorFitter | QuickSearch:
        plan = self._plan
        knowledge = self._knowledge
        imputation = self._imputation
        if imputation and imputation.rounds < rounds_needed(self._data):
            constraints = knowledge.constraints
            return Imputer(plan, self._data, constraints, imputation, lambda *_: self._rng, Team())
        table = Table(self._data, knowledge, imputation)
        data = table.filled
        start = imputation.start_or(self._start) if imputation else self._start
        if (factors := self._factors).number:
            fitter = self._factor_fitter(table, arc_list(start))
            if not fitter.is_done:
                return fitter
            plan = replace(plan, score=factors.added_to_score(plan.score, fitter.drawn.divergence))
            data = with_values(data, fitter.drawn.values)
            knowledge = factors.added_to_knowledge(knowledge)
            start = knowledge.parent_lists(factors.added_to_arcs(fitter.arcs))
        algorithm = plan.searching.algorithm(self.number)
        prepared = plan.score.prepare(data)
        island = plan.island(prepared, knowledge.constraints, start, algorithm, self._rng)
        return QuickSearch(island, self._n_epochs, min_first_epochs=self._n_slices)

    def _factor_fitter(self, table: Table, start: Ints) -> FactorFitter:
        """Return a fit of as many factors as the whole table has, from where it stands."""
        plan = self._plan
        wanted = Wanted(self._factors.number, self._factors.number, self._factors.children)
        self._factor_fit = self._factor_fit or referee_of(plan, table, wanted).first(start)
        assert self._factor_fit
        streams = partial(random_stream, plan.searching.seed, REPLICATE_FACTORS, self.number)
        return FactorFitter(plan, table, wanted, self._factor_fit, streams, Team())

    def step(self) -> Ints | None:
        """Run one epoch. Return the learned arcs if that was the last, and otherwise None."""
        stage = self._stage
        stage.step()
        if isinstance(stage, QuickSearch):
            return self._factors.removed_from(arc_list(stage.parents())) if stage.is_done else None
        if isinstance(stage, Imputer):
            self._imputation = stage.imputation
        else:
            self._imputation = stage.table.imputation
            self._factor_fit = stage.position
        if stage.is_done:
            self._stage = self._next_stage()
        return None

    def state(self) -> State:
        """Return all that is needed to continue this replicate exactly."""
        imputation = under("imputation", self._imputation.arrays() if self._imputation else {})
        factor_fit = under("factor_fit", self._factor_fit.arrays() if self._factor_fit else {})
        return (
            self._stage.state() | imputation | factor_fit | {"replicate": np.array([self.number])}
        )

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from what `state` returned."""
        if factor_fit := part("factor_fit", state):
            self._factor_fit = Position.from_arrays(factor_fit)
        if self._imputation:
            self._imputation = Imputation.from_arrays(part("imputation", state))
        if self._imputation or self._factor_fit:
            self._stage = self._next_stage()
        self._stage.restore(state)
