"""A fitted network that evaluates, predicts and samples rows without the run that learned it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bncore.arrays import Bools, Floats
from islands.api.forecasting import answer_columns, forecast_frame, insert_series
from islands.api.frames import sampled_frame
from islands.api.keywords import FileKeywords
from islands.api.quantiles import DEFAULT_QUANTILES, Quantiles, quantile_columns
from islands.errors import InputError, suggestion, warn_caller
from islands.models.inference import prediction
from islands.models.likelihood import log_likelihoods
from islands.models.model import Model
from islands.schema.arcs import node_numbers
from islands.schema.dataset import Dataset
from islands.schema.new_rows import NewRows, count_rows, open_rows, read_rows
from islands.settings import parse_value, whole
from islands.tables.settings import Reading
from islands.tables.sheet import Sheet, normalised
from islands.tasks.options import parse_options
from islands.time.timeline import has_past, read_series, timeline_of_new_rows
from islands.time.unrolling import unrolled_new_rows
from islands.units import counted, some

if TYPE_CHECKING:
    from pandas import DataFrame

_MAX_STEPS = 100_000


@dataclass(eq=False)
class Evaluation:
    """How well a network explains new rows. Log-likelihoods are in nats, and higher is better.

    Attributes:
        log_likelihood: The mean over the rows.
        log_likelihood_no_arcs: The same for the graph with no arcs, fitted to the same table.
        rows: The number of rows that were evaluated.
        blank_cells: The number of missing values, which are integrated out.
        unseen_cells: The number of new states, and of values that the model cannot have.
        variables: Each variable's part of the log-likelihoods and of the counts of cells.
        by_row: The log-likelihood of each row.
    """

    log_likelihood: float
    log_likelihood_no_arcs: float
    rows: int
    blank_cells: int
    unseen_cells: int
    variables: "DataFrame" = field(repr=False)
    by_row: Floats = field(repr=False)


@dataclass(frozen=True, eq=False)
class FittedNetwork:
    """A model, with all that is needed to apply it to new rows. It holds no training data."""

    model: Model
    model_without_arcs: Model  # the baseline of an evaluation
    schema: Dataset  # has no rows or lagged copies: only the variables, and what was left out
    reading: Reading  # how the training table was read
    n_training_rows: int  # determines the probability of a state that was never seen

    @classmethod
    def trained_on(
        cls, dataset: Dataset, reading: Reading, model: Model, model_without_arcs: Model
    ) -> Self:
        """Combine two models with the schema of the dataset to which they were fitted."""
        dataset = dataset.without_copies()
        schema = Dataset(
            source="",
            variables=dataset.variables,
            codes=np.zeros((len(dataset.codes), 0), dataset.codes.dtype),
            values=np.zeros((len(dataset.values), 0)),
            left_out=dataset.left_out,
            timing=dataset.timing,
        )
        return cls(model, model_without_arcs, schema, reading, dataset.n_rows)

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

    def evaluate(self, table: Any, options: FileKeywords) -> Evaluation:
        """Return the log-likelihood of the rows of `table`. See `Result.evaluate`."""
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
        logs = log_likelihoods(self.model, self.model_without_arcs, unrolled, self.n_training_rows)
        parts = {}
        for node, name in enumerate(self.schema.names):
            n_unseen = weights[rows.unseen[node].rows].sum()
            parts[name] = {
                "log_likelihood": logs.with_arcs[node] @ weights / n_cases,
                "log_likelihood_no_arcs": logs.no_arcs[node] @ weights / n_cases,
                "blank_cells": n_cases - weights @ rows.is_known[node] - n_unseen,
                "unseen_cells": n_unseen,
            }
        names = pd.Index([variable.name for variable in self.schema.in_file_order], name="variable")
        variables = pd.DataFrame([parts[name] for name in names], names)
        totals = {str(column): part.sum().item() for column, part in variables.items()}
        return Evaluation(
            rows=n_cases, variables=variables, by_row=logs.with_arcs.sum(axis=0), **totals
        )

    def predict(
        self,
        table: Any,
        target: str,
        options: FileKeywords,
        quantiles: Quantiles = DEFAULT_QUANTILES,
    ) -> "DataFrame":
        """Predict the column `target` from the rest of each row. See `Result.predict`."""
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
        answers = prediction.predict(self.model, unrolled, node, list(levels.values()))
        frame = pd.DataFrame(answer_columns(replace(variable, name=target), answers, quantiles))
        if isinstance(table, pd.DataFrame) and not reading.variables_in_rows:
            return frame.set_axis(table.index)
        return frame

    def forecast(
        self,
        table: Any,
        steps: Any,
        options: FileKeywords,
        quantiles: Quantiles = DEFAULT_QUANTILES,
        seed: Any = 0,
    ) -> "DataFrame":
        """Forecast the steps that follow each series of `table`. See `Result.forecast`."""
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

    def sample(self, n_rows: int, rng: np.random.Generator) -> "DataFrame":
        """Draw rows, in which each column has the dtype that it had in the training table."""
        return sampled_frame(self.model, n_rows, rng, self.schema.variables)
