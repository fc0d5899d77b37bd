"""Take the rows and the columns that a plan calls for out of a run's table."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.causal.effects import covariates
from islands.causal.effects.question import Method, Plan, Question
from islands.causal.effects.sample import Sample
from islands.causal.effects.series_levels import means_so_far, series_means
from islands.causal.regression.design import Predictors
from islands.causal.regression.stack import Progress, indicators
from islands.common.errors import InputError
from islands.common.units import counted
from islands.data.schema.timing import lagged_name
from islands.data.tables.numbers import is_number
from islands.data.time.dependence import estimate_penalty_factor
from islands.data.time.timeline import has_past
from islands.learning.problem import Problem

MIN_ROWS = 6


@dataclass
class Extract:
    """A sample, with what its covariates are and why the table's other rows are not in it."""

    sample: Sample
    columns: list[int]  # of the first covariates; any others describe a row's series
    everyone: Sample  # the same variables in all rows of the subgroup, even where some are missing
    through: Predictors  # the instruments or mediators, in the sample's rows
    n_candidates: int  # the covariates before any screening
    n_set: int  # rows in which an intervention set the outcome or a mediator
    n_incomplete: int  # rows that lack the cause or an important covariate
    is_by_series: bool  # whether the cause is the same throughout each series
    stretches: Ints | None  # of the sample's rows, where their order only hints at dependence

    @property
    def has_series_levels(self) -> bool:
        return len(self.sample.covariates.arity) > len(self.columns)


class Extractor:
    """Makes samples from the table of one problem, with none of its imputed values."""

    def __init__(self, problem: Problem, progress: Progress) -> None:
        self.problem = problem
        self._progress = progress
        self._dataset = dataset = problem.dataset
        self._data = dataset.data
        self._layout = dataset.layout
        self._rows = self._data.as_rows(self._data)
        self._has_series = problem.options.reading.series is not None
        self._is_in_series = self._has_series or dataset.timing.n_lags > 0

    @cached_property
    def _stretches(self) -> Ints | None:
        """Each row's stretch of the table, if it has no series but neighbouring rows are alike."""
        dataset = self._dataset
        if self._is_in_series or not len(dataset.blocks):
            return None
        # A penalty factor that the user chose makes blocks too, but says nothing of the rows.
        factor = estimate_penalty_factor(dataset, np.zeros(dataset.n_rows, np.int64))
        return dataset.blocks if factor > 1 else None

    def _source(self, question: Question, column: int) -> tuple[int, int]:
        """Return the table's column that holds an unrolled one, and how many rows earlier."""
        lag = question.layout.lag(column)
        back = min(lag, question.lag)
        return self._layout.column(question.layout.variable(column), lag - back), back

    def name(self, question: Question, column: int) -> str:
        """Return the name of an unrolled column."""
        present = self._layout.column(question.layout.variable(column))
        return lagged_name(self._dataset.names[present], question.layout.lag(column))

    def values(self, column: int) -> Floats:
        """Return a column of the table, with NaN where it is missing."""
        return np.where(self._rows.is_known[column], self._rows.columns[column], np.nan)

    def _is_ordered(self, column: int) -> bool:
        variable = self._dataset.variables[column]
        if len(variable.states) <= 2 or variable.cut_points:
            return len(variable.states) not in (1, 2)
        return variable.is_ordinal or all(is_number(state, ".") for state in variable.states)

    def _predictors(self, question: Question, columns: list[int], rows: Ints) -> Predictors:
        sources = [self._source(question, column) for column in columns]
        values = np.empty((len(sources), len(rows)))
        for place, (column, back) in enumerate(sources):
            values[place] = self.values(column)[rows - back]
        own = [column for column, _ in sources]
        is_ordered = np.array([self._is_ordered(column) for column in own], bool)
        # The states of the cause are compared as they are, so their order is not used.
        is_ordered &= (np.array(columns) != question.cause) | (self._data.arity[own] == 0)
        return Predictors(values, self._data.arity[own], is_ordered)

    def _subgroup(self, question: Question) -> Ints:
        """Return the rows of the outcome that reach back to the cause, and that were asked for."""
        is_kept = np.ones(self._data.n_rows, bool)
        if question.lag:
            is_kept = has_past(self._data.steps, question.lag)
        rows = np.flatnonzero(is_kept)
        given = question.given
        for column in given.observed:
            values = self._predictors(question, [column], rows).values[0]
            if column in given.ranges:
                rows = rows[given.ranges[column].holds(values)]
            else:
                rows = rows[np.isin(values, given.states.get(column) or given.values[column])]
        return rows

    def _was_set(self, question: Question, plan: Plan, rows: Ints) -> Bools:
        is_set = np.zeros(len(rows), bool)
        for column in {question.outcome, *plan.mediators} if len(self._data.targets) else ():
            source, back = self._source(question, column)
            is_set |= self._rows.is_set(source)[rows - back]
        return is_set

    def _is_constant_in_series(self, column: int) -> bool:
        values = self.values(column)
        is_seen = ~np.isnan(values)
        changes = np.diff(values[is_seen]) != 0
        return not (changes & (np.diff(self._data.blocks[is_seen]) == 0)).any()

    def _series_levels(self, question: Question, sample: Sample, rows: Ints) -> Predictors:
        """Return covariates that stand for whatever is the same throughout a series.

        With lags the series' whole means would depend on the outcome, so these are then the means
        so far of the cause and the outcome.
        """
        blocks = self._data.blocks
        if not self._layout.n_lags:
            return Predictors.continuous(*series_means(sample.predictors, blocks[rows]))
        variables = {question.layout.variable(question.cause), question.outcome}
        before = (self.values(self._layout.column(own, 1)) for own in sorted(variables))
        means = (means_so_far(own, blocks)[rows - question.lag] for own in before)
        return Predictors.continuous(*means)

    def _sample(self, question: Question, columns: list[int], rows: Ints) -> Sample:
        outcome = self._predictors(question, [question.outcome], rows)
        n_states = int(outcome.arity[0])
        return Sample(
            self._predictors(question, [question.cause, *columns], rows),
            indicators(outcome.values[0], n_states) if n_states else outcome.values,
            n_states > 0,
            np.ones(len(rows)) if question.weights is None else question.weights[rows],
            self._data.blocks[rows] if self._is_in_series else None,
            rows,
            self._progress,
        )

    def _refuse_few(self, question: Question, sample: Sample) -> None:
        n_rows = int(sample.is_observed.sum())
        if n_rows < MIN_ROWS:
            cause, outcome = (
                self.name(question, own) for own in (question.cause, question.outcome)
            )
            where = " that --given picks" if question.given.observed else ""
            hint = "; give a range such as 10..20 for a number" if question.given.values else ""
            raise InputError(
                f"both {cause!r} and {outcome!r} were observed in only {counted(n_rows, 'row')}"
                f"{where}, and an effect needs {MIN_ROWS}{hint}"
            )
        for column, values in (question.cause, sample.cause), (question.outcome, sample.outcome):
            if not np.ptp(values[..., sample.is_observed], axis=-1).any():
                name = self.name(question, column)
                raise InputError(f"{name!r} has one value in all the rows that can be used")

    def extract(self, question: Question, plan: Plan) -> Extract:
        """Return the sample for a plan, in a random order."""
        rows = self._subgroup(question)
        columns = sorted(plan.adjusted)
        cause = self._source(question, question.cause)[0]
        is_by_series = self._has_series and self._is_constant_in_series(cause)
        is_automatic = question.adjust is None and plan.method is Method.ADJUSTMENT
        if is_by_series and is_automatic and self._layout.n_lags:
            # The cause was in force at the earlier steps too, so what varied there may follow it.
            present = (own for own in columns if question.layout.lag(own) == question.lag)
            sources = {own: self._source(question, own)[0] for own in present}
            columns = [own for own in sources if self._is_constant_in_series(sources[own])]
        everyone = self._sample(question, columns, rows)
        through = self._predictors(question, sorted(plan.through), rows)
        is_set = self._was_set(question, plan, rows)
        is_wanted = ~is_set & (everyone.weights > 0)
        is_known = ~np.isnan(everyone.cause) & ~np.isnan(through.values).any(axis=0)

        def usable(whole: Sample) -> Sample:
            return whole.take_rows(np.flatnonzero(is_wanted & is_known)).shuffled(question.seed)

        sample = usable(everyone)
        self._refuse_few(question, sample)
        n_candidates = len(columns)
        if is_automatic:
            in_graph = plan.predictors | plan.parents
            kept = covariates.screened(
                sample, [i for i, own in enumerate(columns) if own in in_graph]
            )
            columns = [columns[place] for place in kept]
            sample, everyone = sample.take_covariates(kept), everyone.take_covariates(kept)
        if is_automatic and self._has_series and not is_by_series:
            levels = self._series_levels(question, everyone, rows)
            predictors = everyone.predictors.joined(levels)
            everyone = replace(everyone, predictors=predictors, has_levels=not self._layout.n_lags)
            sample = everyone.take_rows(np.searchsorted(rows, sample.places))
        sample = sample.take_rows(np.flatnonzero(covariates.complete_enough(sample)))
        self._refuse_few(question, sample)
        return Extract(
            sample,
            columns,
            everyone,
            through.take_rows(np.searchsorted(rows, sample.places)),
            n_candidates,
            int(is_set.sum()),
            int(is_wanted.sum()) - sample.n_rows,
            is_by_series,
            None if self._stretches is None else self._stretches[sample.places],
        )
