"""A fitted network that evaluates, predicts and samples rows without the run that learned it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bncore.arrays import Bools, Floats
from islands.api.completing import Completed, completed_frame, like_table
from islands.api.conditions import Statements
from islands.api.evaluation import Evaluation
from islands.api.forecasting import answer_columns, forecast_frame, insert_series
from islands.api.frames import lined_up
from islands.api.keywords import FileKeywords
from islands.api.quantiles import DEFAULT_QUANTILES, Quantiles, quantile_columns
from islands.api.querying import Questions, Sampler
from islands.common.errors import InputError, suggestion, warn_caller
from islands.common.settings import parse_value, whole
from islands.common.units import counted, some
from islands.data.schema.arcs import Arc, node_numbers
from islands.data.schema.dataset import Dataset
from islands.data.schema.new_rows import NewRows, count_rows, open_rows, read_rows
from islands.data.schema.timing import Timing
from islands.data.tables.limits import check_shape
from islands.data.tables.names import normalised
from islands.data.tables.settings import Reading
from islands.data.tables.sheet import Sheet
from islands.data.time.timeline import has_past, read_series, timeline_of_new_rows
from islands.data.time.unrolling import unrolled_new_rows
from islands.inference import factors, filling
from islands.inference.surprise import surprises
from islands.learning.options import parse_options
from islands.model.network import Model
from islands.model.standalone import implied_baseline, schema_of, variables_of

if TYPE_CHECKING:
    from pandas import DataFrame

_MAX_STEPS = 100_000
_MAX_DRAWS = 1000
_PRESUMED_TRAINING_ROWS = 1000  # for a file that does not say


def _warn_of_impossible(sheet: Sheet, is_impossible: Bools, consequence: str) -> None:
    if is_impossible.any():
        place = sheet.place(int(is_impossible.argmax()))
        warn_caller(
            f"{sheet.source}: the network gives the values in {place} "
            f"a probability of 0 ({counted(is_impossible.sum(), 'row')} in all), so {consequence}."
        )


@dataclass(frozen=True, eq=False)
class FittedNetwork:
    """A model, with all that is needed to apply it to new rows. It holds no training data."""

    model: Model
    model_without_arcs: Model | None  # None for a file that has none; see `baseline`
    schema: Dataset  # has no rows or lagged copies: only the variables, and what was left out
    reading: Reading  # how the training table was read
    n_training_rows: int  # determines the probability of a state that was never seen
    undirected: frozenset[Arc] = frozenset()  # the arcs whose direction the data left open

    @classmethod
    def trained_on(
        cls,
        dataset: Dataset,
        reading: Reading,
        model: Model,
        model_without_arcs: Model,
        undirected: Iterable[Arc],
    ) -> Self:
        """Combine two models with the schema of the dataset to which they were fitted."""
        schema = schema_of(dataset.variables[: dataset.n_nodes], dataset.timing, dataset.left_out)
        return cls(
            model, model_without_arcs, schema, reading, dataset.n_rows, frozenset(undirected)
        )

    @classmethod
    def of_model(cls, model: Model) -> Self:
        """Wrap a model of whose training nothing is known. Its variables are its columns."""
        schema = schema_of(variables_of(model), Timing(model.n_lags), {})
        return cls(model, None, schema, Reading(), _PRESUMED_TRAINING_ROWS)

    @cached_property
    def baseline(self) -> Model:
        """The model without arcs, against which an evaluation measures this one."""
        return self.model_without_arcs or implied_baseline(self.model)

    @cached_property
    def questions(self) -> Questions:
        """The object that answers queries."""
        return Questions(self.model, self.schema, self.undirected)

    def _reading_with(self, options: Mapping[str, Any]) -> Reading:
        """Return the training table's settings, with the options for the new file applied."""
        known = FileKeywords.__annotations__
        if unknown := options.keys() - known:
            name = min(unknown)
            raise InputError(f"there is no option {name!r} for new rows{suggestion(name, known)}")
        # The name of a worksheet belongs to one file, so it is not carried over.
        return replace(replace(self.reading, sheet=None), **parse_options(options))

    def _warn(self, sheet: Sheet, rows: NewRows, treatment: str) -> None:
        """Pass on the file's warnings, and say which `treatment` any unseen values get."""
        for line in sheet.warnings:
            warn_caller(line)
        counts = [len(unseen.rows) for unseen in rows.unseen]
        if any(counts):
            names = [name for name, count in zip(self.schema.names, counts, strict=True) if count]
            warn_caller(
                f"{rows.first_unseen} is unlike anything that the run learned from; "
                f"{treatment} ({counted(sum(counts), 'cell')} in all), in {some(names)}. "
                "If it stands for a missing value, give it to --missing-values."
            )

    def _with_past(self, sheet: Sheet, rows: NewRows, reading: Reading) -> tuple[NewRows, Bools]:
        """Return the rows with their lagged copies, and which of them have a full past."""
        timeline = timeline_of_new_rows(sheet, self.schema.timing, reading)
        is_full = np.zeros(rows.n_rows, bool)
        is_full[timeline.rows] = has_past(timeline.steps, self.model.n_lags)
        return unrolled_new_rows(rows, timeline, self.model.n_lags), is_full

    def _surprises(self, rows: NewRows) -> Floats:
        """Return each cell's surprise, given its parents and the row's estimated factors."""
        if self.model.n_factors:
            rows = factors.with_known_factors(rows, factors.factor_values(self.model, rows))
        return surprises(self.model, rows, self.n_training_rows)

    def evaluate(self, table: Any, options: FileKeywords) -> Evaluation:
        """Return the log-likelihood of the rows of `table`. See `Network.evaluate`."""
        import pandas as pd

        reading = self._reading_with(options)
        sheet = open_rows(table, self.schema, reading)
        weights = count_rows(sheet, reading)
        rows = read_rows(sheet, self.schema, reading)
        # A row with no values has a likelihood of 1, which would inflate the mean.
        has_value = np.array(rows.is_known.any(axis=0))
        has_value[np.concatenate([unseen.rows for unseen in rows.unseen])] = True
        weights = weights * has_value
        if not weights.any():
            raise InputError(f"every cell of {sheet.source} is blank")
        unrolled = rows
        if self.model.n_lags:
            unrolled, is_scored = self._with_past(sheet, rows, reading)
            unrolled.is_natural &= is_scored
            weights = weights * is_scored
            if not weights.any():
                raise InputError(
                    f"no row of {sheet.source} can be evaluated, since the network needs "
                    f"{counted(self.model.n_lags, 'row')} before it, with no gap in time"
                )
        n_cases = int(weights.sum())
        self._warn(sheet, rows, f"such a cell counts as 1 row in {self.n_training_rows + 1:,}")
        logs = factors.marginal_log_likelihoods(
            self.model, self.baseline, unrolled, self.n_training_rows
        )
        cells = logs.with_arcs[: self.model.n_nodes]
        is_impossible = np.isneginf(cells).any(axis=0) & (weights > 0)
        _warn_of_impossible(sheet, is_impossible, "the log-likelihood is minus infinity")
        is_counted = weights > 0  # 0 times infinity would spoil a sum
        counted_weights = weights[is_counted]
        parts = {}
        for node, name in enumerate(self.schema.names):
            n_unseen = weights[rows.unseen[node].rows].sum()
            parts[name] = {
                "log_likelihood": cells[node, is_counted] @ counted_weights / n_cases,
                "log_likelihood_no_arcs": logs.no_arcs[node, is_counted]
                @ counted_weights
                / n_cases,
                "blank_cells": n_cases - weights @ rows.is_known[node] - n_unseen,
                "unseen_cells": n_unseen,
            }
        names = pd.Index([variable.name for variable in self.schema.in_file_order], name="variable")
        variables = pd.DataFrame([parts[name] for name in names], names)
        totals = {str(column): part.sum().item() for column, part in variables.items()}
        nodes = self.questions.file_order
        return Evaluation(
            rows=n_cases,
            variables=variables,
            by_row=logs.with_arcs.sum(axis=0),
            by_cell=lined_up(pd.DataFrame(cells[nodes].T, columns=list(names)), table, reading),
            _surprises=partial(self._surprises, unrolled),
            _nodes=nodes,
            **totals,
        )

    def predict(
        self,
        table: Any,
        target: str,
        options: FileKeywords,
        quantiles: Quantiles = DEFAULT_QUANTILES,
    ) -> "DataFrame":
        """Predict the column `target` from the rest of each row. See `Network.predict`."""
        import pandas as pd

        reading = self._reading_with(options)
        levels = quantile_columns(quantiles, target)
        node = node_numbers([normalised(target)], self.schema, "--target").item()
        variable = self.schema.variables[node]
        sheet = open_rows(table, self.schema, reading, variable)
        # With lags, the target's values are the past of later rows.
        rows = read_rows(sheet, self.schema, reading, ignored=None if self.model.n_lags else node)
        unrolled = self._with_past(sheet, rows, reading)[0] if self.model.n_lags else rows
        self._warn(sheet, rows, "such a cell is treated as missing")
        answers = factors.marginal_predictions(self.model, unrolled, node, list(levels.values()))
        frame = pd.DataFrame(answer_columns(replace(variable, name=target), answers, quantiles))
        is_impossible = np.isnan(answers[:, 0])
        if is_impossible.any():
            _warn_of_impossible(sheet, is_impossible, "such a row has no prediction")
            frame = frame[~is_impossible].reindex(frame.index)
        return lined_up(frame, table, reading)

    def factor_values(self, table: Any, options: FileKeywords) -> "DataFrame":
        """Estimate the hidden factors in each row. See `Network.factor_values`."""
        import pandas as pd

        if not self.model.n_factors:
            raise InputError("this network has no hidden factors. --factors N asks for some")
        reading = self._reading_with(options)
        sheet = open_rows(table, self.schema, reading)
        rows = read_rows(sheet, self.schema, reading)
        unrolled = self._with_past(sheet, rows, reading)[0] if self.model.n_lags else rows
        self._warn(sheet, rows, "such a cell is treated as missing")
        names = self.model.names[self.model.factors.start :]
        frame = pd.DataFrame(factors.factor_values(self.model, unrolled).T, columns=names)
        return lined_up(frame, table, reading)

    def forecast(
        self,
        table: Any,
        steps: Any,
        options: FileKeywords,
        quantiles: Quantiles = DEFAULT_QUANTILES,
        seed: Any = 0,
    ) -> "DataFrame":
        """Forecast the steps that follow each series of `table`. See `Network.forecast`."""
        if not self.model.n_lags:
            raise InputError(
                "a forecast needs a network with lags, and this one has none. If the rows are in "
                "time order, learn it again with --lags 1 or more"
            )
        n_steps = parse_value("steps", steps, whole(1, _MAX_STEPS))
        rng = np.random.default_rng(parse_value("seed", seed, whole(0)))
        reading = self._reading_with(options)
        sheet = open_rows(table, self.schema, reading)
        rows = read_rows(sheet, self.schema, reading)
        timeline = timeline_of_new_rows(sheet, self.schema.timing, reading)
        self._warn(sheet, rows, "such a cell is treated as missing")
        frame = forecast_frame(self.model, self.schema, rows, timeline, n_steps, quantiles, rng)
        if reading.series is not None and reading.series in sheet.names:
            insert_series(frame, reading.series, read_series(sheet, reading.series)[1])
        return frame

    def _filled(
        self,
        sheet: Sheet,
        rows: NewRows,
        is_missing: Bools,
        reading: Reading,
        draws: Any,
        seed: Any,
    ) -> filling.Filled:
        rng = np.random.default_rng(parse_value("seed", seed, whole(0)))
        timeline = None
        if self.model.n_lags:
            timeline = timeline_of_new_rows(sheet, self.schema.timing, reading)
        self._warn(sheet, rows, "such a cell is left as it is, and tells nothing of the others")
        n_draws = None
        if draws is not None:
            n_draws = parse_value("draws", draws, whole(1, _MAX_DRAWS))
            check_shape("the imputed table", n_draws * rows.n_rows, len(sheet.names))
        return filling.fill(self.model, rows, is_missing, timeline, n_draws, rng)

    def impute(self, table: Any, draws: Any, seed: Any, options: FileKeywords) -> Completed:
        """Fill in the missing cells of `table`. See `Network.impute`."""
        reading = self._reading_with(options)
        if reading.missing == "state" and any(own.n_missing for own in self.schema.variables):
            raise InputError(
                "this network has a state for a missing value, so it has nothing to impute. "
                "Learn it again without --missing state"
            )
        sheet = open_rows(table, self.schema, reading, as_text=True)
        rows = read_rows(sheet, self.schema, reading)
        is_missing = rows.is_missing
        is_missing[[variable.kind == "empty" for variable in self.schema.variables]] = False
        filled = self._filled(sheet, rows, is_missing, reading, draws, seed)
        if len(filled.impossible):
            raise InputError(
                f"{sheet.source}: the values in {sheet.place(filled.impossible[0])} are impossible "
                "under the network, so its missing ones cannot be imputed"
            )
        frame = completed_frame(sheet, self.schema, filled.columns, rows.is_known, is_missing)
        frame = like_table(frame, table, sheet, reading, is_numbered=draws is not None)
        return Completed(frame, not sheet.is_typed, int(is_missing.sum()), self.schema)

    def sample(
        self, n_rows: int, rng: np.random.Generator, given: Statements = None, do: Statements = None
    ) -> "DataFrame":
        """Draw rows, in which each column has the dtype that it had in the training table."""
        return Sampler(self.questions, given, do).frame(n_rows, rng)
