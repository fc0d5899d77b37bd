"""A fitted network that evaluates, predicts and samples rows without the run that learned it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bncore.arrays import Floats
from islands.api.frames import own_column, sampled_frame
from islands.api.keywords import FileKeywords
from islands.api.quantiles import DEFAULT_QUANTILES, Quantiles, quantile_columns
from islands.errors import InputError, suggestion, warn_caller
from islands.models.inference import prediction
from islands.models.likelihood import log_likelihoods
from islands.models.model import Model
from islands.schema.arcs import node_numbers
from islands.schema.dataset import Dataset
from islands.schema.new_rows import NewRows, count_rows, open_rows, read_rows
from islands.tables.settings import Reading
from islands.tables.sheet import Sheet, normalised
from islands.tasks.options import parse_options
from islands.units import counted, some

if TYPE_CHECKING:
    from pandas import DataFrame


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
    schema: Dataset  # has no rows: only the variables, and the columns that were left out
    reading: Reading  # how the training table was read
    n_training_rows: int  # determines the probability of a state that was never seen

    @classmethod
    def trained_on(
        cls, dataset: Dataset, reading: Reading, model: Model, model_without_arcs: Model
    ) -> Self:
        """Combine two models with the schema of the dataset to which they were fitted."""
        schema = Dataset(
            source="",
            variables=dataset.variables,
            codes=np.zeros((len(dataset.codes), 0), dataset.codes.dtype),
            values=np.zeros((len(dataset.values), 0)),
            left_out=dataset.left_out,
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
        n_cases = int(weights.sum())
        self._warn(sheet, rows, f"such a cell counts as 1 row in {self.n_training_rows + 1:,}")
        logs = log_likelihoods(self.model, self.model_without_arcs, rows, self.n_training_rows)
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
        rows = read_rows(sheet, self.schema, reading, ignored=node)
        self._warn(sheet, rows, "such a cell is treated as missing")
        # Each row has the states' probabilities, or a mean, a standard deviation and quantiles.
        answers = prediction.predict(self.model, rows, node, list(levels.values()))
        if states := self.model.states[node]:
            frame = pd.DataFrame(answers, columns=[f"P({target}={state})" for state in states])
            estimates = answers.argmax(axis=1)
        else:
            frame = pd.DataFrame({f"sd({target})": answers[:, 1]})
            for name, values in zip(levels, answers[:, 2:].T, strict=True):
                frame[name] = own_column(variable, values)
            estimates = answers[:, 0]
        frame.insert(0, target, own_column(variable, estimates))
        if isinstance(table, pd.DataFrame) and not reading.variables_in_rows:
            return frame.set_axis(table.index)
        return frame

    def sample(self, n_rows: int, rng: np.random.Generator) -> "DataFrame":
        """Draw rows, in which each column has the dtype that it had in the training table."""
        return sampled_frame(self.model, n_rows, rng, self.schema.variables)
