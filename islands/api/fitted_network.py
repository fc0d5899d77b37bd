"""What can be asked of any fitted network, whether it comes from a run or from a file."""

from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from islands.api.completing import completed
from islands.api.evaluation import Evaluation, evaluation_of
from islands.api.keywords import FileKeywords, Location, Names, spelled_out
from islands.api.new_table import NewTable
from islands.api.prediction import factor_frame, forecast_frame, prediction_frame
from islands.api.quantiles import DEFAULT_QUANTILES, Quantiles
from islands.api.querying import Querier, Sampler
from islands.api.sample_files import sampling_plan
from islands.api.statements import Statements
from islands.api.training import Training, training_fields
from islands.common.errors import InputError
from islands.common.units import some
from islands.data.schema.arcs import Arc, node_numbers
from islands.data.schema.dataset import Dataset
from islands.data.schema.timing import split_lag
from islands.data.tables.names import normalised
from islands.data.time.unrolling import variables_in
from islands.formats import conversion, exporting
from islands.model.graphs.structure import Structure, markov_blanket
from islands.model.network import Network
from islands.reporting import notebook

if TYPE_CHECKING:
    from pandas import DataFrame


class FittedNetwork:
    """A network that takes and gives tables. Users know it as `islands.Network`.

    It is a model that `load` has read from a file, or else a run's `Result`.

    >>> isinstance(result, islands.Network)
    True
    """

    def __init__(self, network: Network, training: Training, source: str = "") -> None:
        self.network = network
        self.training = training
        self.source = source  # the file that it was read from

    def __repr__(self) -> str:
        return f"<Network: {len(self.variables)} variables, {len(self.arcs)} arcs>"

    @cached_property
    def structure(self) -> Structure:
        """The graph, with its variables and its undirected arcs."""
        network = self.network
        # A lagged copy is in the graph only if it is a parent.
        copies = [network.names[copy] for copy in network.layout.copies if network.children[copy]]
        arcs = sorted(network.observed_arcs)
        return Structure(self.variables + copies, arcs, set(self.training.undirected))

    @cached_property
    def dataset(self) -> Dataset:
        """A dataset that has the variables, with any lagged copies."""
        schema = self.training.schema
        return replace(schema, variables=variables_in(self.network.layout, schema.variables))

    @cached_property
    def querier(self) -> Querier:
        """The object that reads and answers questions."""
        return Querier(self.network, self.training)

    @property
    def _parents(self) -> list[list[int]]:
        """The measured parents of each variable of `dataset`."""
        first = self.network.layout.factors.start
        return [[p for p in parents if p < first] for parents in self.network.parents[:first]]

    def _network_for_export(self, needs_categorical: bool) -> Network:
        """Return the network, with only categorical variables if a format needs that."""
        if needs_categorical and self.network.continuous:
            names = some([self.network.names[node] for node in self.network.continuous])
            raise InputError(
                f"that format needs {names} cut into bins, which takes the table: "
                f"export the run, not {self.source}"
            )
        return self.network

    @property
    def _structure_with_facts(self) -> Structure:
        """The graph whose arcs carry whatever else is known of them."""
        return self.structure

    def _repr_svg_(self) -> str | None:
        """Draw the graph in a notebook, if the `report` extra is installed and the graph fits."""
        can_draw = find_spec("pygraphviz") and len(self.structure.names) <= notebook.MAX_NODES
        return notebook.as_svg(self.structure) if can_draw else None

    @property
    def variables(self) -> list[str]:
        """The names of the variables, in the order of the table's columns."""
        return [variable.name for variable in self.dataset.in_file_order]

    @property
    def arcs(self) -> list[Arc]:
        """The arcs of the DAG, as (parent, child) pairs. A lagged parent is named as `x[t-1]`."""
        return self.structure.arcs

    @property
    def lags(self) -> int:
        """The longest lag that an arc may have, which is 0 unless the rows are a time series."""
        return self.dataset.timing.n_lags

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
        return node_numbers([normalised(str(variable))], self.dataset, "the result").item()

    def _named(self, nodes: list[int]) -> list[str]:
        return [self.dataset.variables[node].name for node in nodes]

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
        return evaluation_of(self.network, self.training, NewTable(table, self.training, options))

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
        node = node_numbers([normalised(str(target))], self.training.schema, "--target").item()
        rows = NewTable(table, self.training, options, target=node)
        return prediction_frame(self.network, rows, node, str(target), quantiles)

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
        if not self.lags:
            raise InputError(
                "a forecast needs a network with lags, and this one has none. If the rows are in "
                "time order, learn it again with --lags 1 or more"
            )
        rows = NewTable(table, self.training, options)
        return forecast_frame(self.network, rows, steps, quantiles, seed)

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
        return self.querier.query(target, given, do, quantiles)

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
        rows = NewTable(table, self.training, options, as_text=True)
        return completed(self.network, rows, draws, seed).typed()

    @spelled_out
    def factor_values(self, table: Any, **options: Unpack[FileKeywords]) -> "DataFrame":
        """Estimate the hidden factors in each row: their means, given the row's values.

        Args:
            table: The run's own table, or new rows. Any value may be missing.
            **options: How the table's file is written, where that differs from the run's.
        """
        if not self.network.n_factors:
            raise InputError("this network has no hidden factors. --factors N asks for some")
        return factor_frame(self.network, NewTable(table, self.training, options))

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
        n_rows, rng = sampling_plan(rows, seed)
        return Sampler(self.querier, given, do).frame(n_rows, rng)

    def to_networkx(self) -> Any:
        """Return a `DiGraph` whose edges carry their `effects`, and `compelled` if directed."""
        return conversion.to_networkx(self._structure_with_facts)

    def to_pgmpy(self) -> Any:
        """Return a pgmpy `DiscreteBayesianNetwork`, with continuous variables cut into bins."""
        return conversion.to_pgmpy(self._network_for_export(needs_categorical=True))

    def to_pyagrum(self) -> Any:
        """Return a pyAgrum `BayesNet`, with continuous variables cut into bins."""
        return conversion.to_pyagrum(self._network_for_export(needs_categorical=True))

    def export(self, file: Location) -> list[Path]:
        """Write the network in the format that the suffix names, and return the files written."""
        has_facts = Path(file).suffix.lower() == ".graphml"
        structure = self._structure_with_facts if has_facts else self.structure
        return exporting.export(
            Path(file), structure, self._network_for_export, lambda: training_fields(self.training)
        )
