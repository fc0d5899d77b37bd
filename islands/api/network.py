"""What can be asked of any fitted network, whether it comes from a run or from a file."""

from abc import ABC, abstractmethod
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from islands.api.conditions import Statements
from islands.api.evaluation import Evaluation
from islands.api.fitted_network import FittedNetwork
from islands.api.keywords import FileKeywords, Location, Names, spelled_out
from islands.api.model_files import training_fields
from islands.api.quantiles import DEFAULT_QUANTILES, Quantiles
from islands.api.sample_files import sampling_plan
from islands.data.schema.arcs import Arc, node_numbers
from islands.data.schema.dataset import Dataset
from islands.data.schema.timing import split_lag
from islands.data.tables.names import normalised
from islands.formats import conversion, exporting
from islands.model.families.terms import Fields
from islands.model.graphs.structure import Structure, markov_blanket
from islands.model.network import Model
from islands.reporting import notebook

if TYPE_CHECKING:
    from pandas import DataFrame


class Network(ABC):
    """A graph with a fitted model: a run's `Result`, or a model that `load` has read from a file.

    >>> isinstance(result, islands.Network)
    True
    """

    @property
    @abstractmethod
    def structure(self) -> Structure:
        """The graph, with its variables and its undirected arcs."""

    @property
    @abstractmethod
    def fitted(self) -> FittedNetwork:
        """The model with the schema for new rows, and without the training table."""

    @property
    @abstractmethod
    def _dataset(self) -> Dataset:
        """A dataset that has the variables, with any lagged copies."""

    @property
    @abstractmethod
    def _parents(self) -> list[list[int]]:
        """The parents of each variable of `_dataset`."""

    @abstractmethod
    def _model_for_export(self, needs_categorical: bool) -> Model:
        """Return the model, with only categorical variables if a format needs that."""

    @property
    def _structure_with_facts(self) -> Structure:
        """The graph whose arcs carry whatever else is known of them."""
        return self.structure

    def _training(self) -> Fields:
        """Return what an exported JSON model says of the training table, if that is known."""
        return training_fields(self.fitted) if self.fitted.model_without_arcs else {}

    def _repr_svg_(self) -> str | None:
        """Draw the graph in a notebook, if the `report` extra is installed and the graph fits."""
        can_draw = find_spec("pygraphviz") and len(self.structure.names) <= notebook.MAX_NODES
        return notebook.as_svg(self.structure) if can_draw else None

    @property
    def variables(self) -> list[str]:
        """The names of the variables, in the order of the table's columns."""
        return [variable.name for variable in self._dataset.in_file_order]

    @property
    def arcs(self) -> list[Arc]:
        """The arcs of the DAG, as (parent, child) pairs. A lagged parent is named as `x[t-1]`."""
        return self.structure.arcs

    @property
    def lags(self) -> int:
        """The longest lag that an arc may have, which is 0 unless the rows are a time series."""
        return self._dataset.timing.n_lags

    @property
    def lagged_arcs(self) -> list[tuple[str, str, int]]:
        """The arcs as (parent, child, lag) triples. The lag is 0 within a step."""
        if not self.lags:
            return [(parent, child, 0) for parent, child in self.arcs]
        found = ((split_lag(parent), child) for parent, child in self.arcs)
        return [(parent, child, lag) for (parent, lag), child in found]

    @property
    def undirected(self) -> list[Arc]:
        """The arcs whose direction is determined by neither the data nor the constraints."""
        return sorted(self.structure.undirected)

    def _node(self, variable: str) -> int:
        return node_numbers([normalised(str(variable))], self._dataset, "the result").item()

    def _named(self, nodes: list[int]) -> list[str]:
        return [self._dataset.variables[node].name for node in nodes]

    def parents(self, variable: str) -> list[str]:
        """Return a variable's parents in `arcs`. See `undirected` for any that may be children."""
        return self._named(self._parents[self._node(variable)])

    def children(self, variable: str) -> list[str]:
        """Return a variable's children in `arcs`."""
        node = self._node(variable)
        families = enumerate(self._parents)
        return self._named([child for child, parents in families if node in parents])

    def markov_blanket(self, variable: str) -> list[str]:
        """Return a variable's parents, its children, and its children's other parents."""
        return self._named(markov_blanket(self._parents, self._node(variable)))

    @property
    def adjacency(self) -> "DataFrame":
        """The adjacency matrix, with 1 where an arc goes from the row to the column."""
        import pandas as pd

        names = pd.Index(self.structure.names)
        matrix = np.zeros((len(names), len(names)), np.int8)
        parents = pd.Index([parent for parent, _ in self.arcs])
        children = pd.Index([child for _, child in self.arcs])
        matrix[names.get_indexer(parents), names.get_indexer(children)] = 1
        return pd.DataFrame(matrix, names.rename("from"), names.rename("to"), copy=False)

    @spelled_out
    def evaluate(self, table: Any, **options: Unpack[FileKeywords]) -> Evaluation:
        """Compute the log-likelihood of new rows.

        Args:
            table: The new rows, which are read with this run's own schema.
            **options: How the new table's file is written, where that differs from the run's.

        >>> found = result.evaluate(islands.sample("garden", 500, seed=1))
        >>> found.log_likelihood > found.log_likelihood_no_arcs
        True
        """
        return self.fitted.evaluate(table, options)

    @spelled_out
    def predict(
        self,
        table: Any,
        target: str,
        *,
        quantiles: Quantiles = DEFAULT_QUANTILES,
        **options: Unpack[FileKeywords],
    ) -> "DataFrame":
        """Predict one column from the rest of each row.

        Args:
            table: The new rows, in which any value may be missing.
            target: The name of the column to predict. It is ignored if the table has it.
            quantiles: The probabilities at which a continuous target's quantiles are given.
                None gives no quantiles.
            **options: How the new table's file is written, where that differs from the run's.

        Returns:
            For a categorical target, the most probable state and then each state's probability.
            For a continuous one, the mean, the standard deviation and the quantiles.

        >>> list(result.predict(garden.drop(columns="growth"), "growth"))
        ['growth', 'sd(growth)', 'q05(growth)', 'q50(growth)', 'q95(growth)']
        """
        return self.fitted.predict(table, str(target), options, quantiles)

    @spelled_out
    def forecast(
        self,
        table: Any,
        steps: int = 1,
        *,
        quantiles: Quantiles = DEFAULT_QUANTILES,
        seed: int = 0,
        **options: Unpack[FileKeywords],
    ) -> "DataFrame":
        """Forecast the steps that follow a time series. The network must have lags.

        Args:
            table: The latest rows of one or more series, in which any value may be missing.
            steps: The number of steps to look ahead.
            quantiles: The probabilities at which continuous variables' quantiles are given.
            seed: Determines the simulated paths.
            **options: How the new table's file is written, where that differs from the run's.

        Returns:
            A row for each series and `step`, with the columns of `predict` for every variable.
        """
        return self.fitted.forecast(table, steps, options, quantiles, seed)

    def query(
        self,
        target: Names | None = None,
        *,
        given: Statements = None,
        do: Statements = None,
        quantiles: Quantiles = DEFAULT_QUANTILES,
    ) -> "DataFrame":
        """Give the distribution of some variables, under evidence and interventions.

        Args:
            target: A variable, or several. The default is all that are neither given nor set.
            given: What is observed. A value may be a set of states, a tuple (low, high) with None
                for an open end, or a text such as ">40".
            do: The variables that are set from outside, with their values.
            quantiles: The probabilities at which a continuous target's quantiles are given.

        Returns:
            One row, with the columns of `predict` for each target. If the answer is causal or
            sampled, it prints the lines in `attrs["notes"]`, and has `attrs["standard_errors"]`.

        >>> list(result.query("rain", given={"moisture": (30, None)}, do={"sprinkler": "off"}))
        ['rain', 'P(rain=no)', 'P(rain=yes)']
        """
        return self.fitted.questions.query(target, given, do, quantiles)

    @spelled_out
    def impute(
        self,
        table: Any,
        *,
        draws: int | None = None,
        seed: int = 0,
        **options: Unpack[FileKeywords],
    ) -> "DataFrame":
        """Fill in a table's missing values, and leave its other cells as they are.

        Args:
            table: The rows to complete.
            draws: The number of completed tables to draw. They come one after another, with a
                first column `draw`. By default there is one table, of best guesses.
            seed: Determines the draws.
            **options: How the new table's file is written, where that differs from the run's.

        >>> gaps = garden.assign(growth=garden["growth"].where(garden.index > 9))
        >>> int(result.impute(gaps).isna().sum().sum())
        0
        """
        return self.fitted.impute(table, draws, seed, options).typed()

    @spelled_out
    def factor_values(self, table: Any, **options: Unpack[FileKeywords]) -> "DataFrame":
        """Estimate the hidden factors in each row: their means, given the row's values.

        Args:
            table: The run's own table, or new rows. Any value may be missing.
            **options: How the table's file is written, where that differs from the run's.
        """
        return self.fitted.factor_values(table, options)

    def sample(
        self, rows: int, *, given: Statements = None, do: Statements = None, seed: int = 0
    ) -> "DataFrame":
        """Draw rows from the fitted network. If it has lags, they are steps of one series.

        Args:
            rows: The number of rows to draw.
            given: What is observed in every row, as for `query`. Rows are then independent, even
                if the network has lags.
            do: The variables that are set from outside, with their values.
            seed: Determines the rows.
        """
        return self.fitted.sample(*sampling_plan(rows, seed), given, do)

    def to_networkx(self) -> Any:
        """Return a `DiGraph` whose edges carry their `effects`, and `compelled` if directed."""
        return conversion.to_networkx(self._structure_with_facts)

    def to_pgmpy(self) -> Any:
        """Return a pgmpy `DiscreteBayesianNetwork`, with continuous variables cut into bins."""
        return conversion.to_pgmpy(self._model_for_export(needs_categorical=True))

    def to_pyagrum(self) -> Any:
        """Return a pyAgrum `BayesNet`, with continuous variables cut into bins."""
        return conversion.to_pyagrum(self._model_for_export(needs_categorical=True))

    def export(self, file: Location) -> list[Path]:
        """Write the network in the format that the suffix names, and return the files written."""
        has_facts = Path(file).suffix.lower() == ".graphml"
        structure = self._structure_with_facts if has_facts else self.structure
        return exporting.export(Path(file), structure, self._model_for_export, self._training)
