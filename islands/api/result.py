"""The result of a run, and the commands that load and export one."""

import os
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from islands.api.fitted_network import Evaluation, FittedNetwork
from islands.api.keywords import FileKeywords, Location, spelled_out
from islands.api.quantiles import DEFAULT_QUANTILES, Quantiles
from islands.console import warn
from islands.errors import InputError
from islands.formats import conversion, exporting
from islands.graphs.structure import Arc, Structure, markov_blanket
from islands.models.fitting import fit_model
from islands.models.model import Model
from islands.models.sampling import sampling_plan
from islands.reporting import notebook
from islands.runs.findings import Findings, header
from islands.runs.folder import RunFolder
from islands.runs.summary import summary
from islands.schema.arcs import node_numbers
from islands.schema.timing import split_lag
from islands.schema.variables import as_binned
from islands.scores import choose_score
from islands.tables.settings import DEFAULT_BINS
from islands.tables.sheet import normalised
from islands.tasks.given import FitRecord
from islands.tasks.record import Record
from islands.units import counted, some

if TYPE_CHECKING:
    from pandas import DataFrame


class Result:
    """A learned network, with the table that it was learned from.

    >>> result.parents("moisture"), result.children("moisture")
    (['rain', 'sprinkler'], ['growth', 'slugs'])
    >>> result.markov_blanket("rain")
    ['moisture', 'season', 'sprinkler']
    >>> int(result.adjacency.loc["rain", "moisture"])
    1
    """

    def __init__(self, record: Record) -> None:
        self.record = record
        self.assessment = record  # supplies statistics on the arcs; `with_bootstrap` changes it
        self.findings = Findings(record)

    def __repr__(self) -> str:
        return f"<Result: {self.status}, {len(self.arcs)} arcs, score {self.record.score}>"

    def _repr_svg_(self) -> str | None:
        """Draw the graph in a notebook, if the `report` extra is installed and the graph fits."""
        can_draw = find_spec("pygraphviz") and len(self.structure.names) <= notebook.MAX_NODES
        return notebook.as_svg(self.structure) if can_draw else None

    @cached_property
    def structure(self) -> Structure:
        """The graph, with its variables and its undirected arcs."""
        return self.record.structure()

    @property
    def variables(self) -> list[str]:
        """The names of the variables, in the order of the table's columns."""
        return [variable.name for variable in self.record.problem.dataset.in_file_order]

    @property
    def arcs(self) -> list[Arc]:
        """The arcs of the DAG, as (parent, child) pairs. A lagged parent is named as `x[t-1]`."""
        return self.structure.arcs

    @property
    def lags(self) -> int:
        """The longest lag that an arc may have, which is 0 unless the rows are a time series."""
        return self.record.problem.dataset.timing.n_lags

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

    @property
    def score(self) -> float:
        """The score of the graph, in nats. Higher is better."""
        if self.record.score is None:
            raise InputError("the run has no network yet: it stopped while imputing. Resume it")
        return self.record.score

    @property
    def status(self) -> str:
        """The state of the run: "finished", "stopped", or "running" at a periodic checkpoint."""
        return self.record.progress.status

    @property
    def history(self) -> list[tuple[float, int, float]]:
        """The (seconds, epoch, score) of each improvement in the best score."""
        return self.record.history

    @property
    def strength(self) -> "DataFrame":
        """The content of `strength.csv`. It has no rows unless the result has a bootstrap."""
        import pandas as pd

        rows = [
            (*self.record.arc_cells(arc), values["strength"], values["direction"])
            for arc, values in self.assessment.arc_statistics().items()
            if "strength" in values
        ]
        return pd.DataFrame(rows, columns=[*self.record.arc_header, "strength", "direction"])

    @property
    def tests(self) -> "DataFrame":
        """The content of `tests.csv`: what the data say of a graph that was given to `fit`."""
        import pandas as pd

        if not isinstance(self.record, FitRecord):
            raise InputError("only a given graph has tests: use islands.fit(table, result)")
        names, rows = self.record.result_content()
        return pd.DataFrame(list(rows), columns=list(names)).astype({"evidence": float})

    @property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        return summary(self.record)

    def _node(self, variable: str) -> int:
        dataset = self.record.problem.dataset
        return node_numbers([normalised(str(variable))], dataset, "the result").item()

    def _named(self, nodes: list[int]) -> list[str]:
        return [self.record.problem.dataset.variables[node].name for node in nodes]

    def parents(self, variable: str) -> list[str]:
        """Return a variable's parents in `arcs`. See `undirected` for any that may be children."""
        return self._named(self.findings.parents[self._node(variable)])

    def children(self, variable: str) -> list[str]:
        """Return a variable's children in `arcs`."""
        node = self._node(variable)
        families = enumerate(self.findings.parents)
        return self._named([child for child, parents in families if node in parents])

    def markov_blanket(self, variable: str) -> list[str]:
        """Return a variable's parents, its children, and its children's other parents."""
        return self._named(markov_blanket(self.findings.parents, self._node(variable)))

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

    @cached_property
    def _arc_facts(self) -> dict[Arc, dict[str, Any]]:
        return self.findings.arc_facts(self.assessment)

    @property
    def _structure_with_facts(self) -> Structure:
        """The graph whose arcs carry their `effects`, and their `lag` if the network has lags."""
        facts = self._arc_facts
        if self.lags:
            facts = {arc: {"lag": split_lag(arc[0])[1]} | own for arc, own in facts.items()}
        return replace(self.structure, facts=facts)

    @property
    def effects(self) -> "DataFrame":
        """The content of `effects.csv`: the evidence for each arc, and the size of its effect.

        >>> result.effects.set_index(["from", "to"]).loc[("rain", "moisture"), "sign"]
        '+'
        """
        import pandas as pd

        cells = self.record.arc_cells
        rows = [(*cells(arc), *facts.values()) for arc, facts in self._arc_facts.items()]
        frame = pd.DataFrame(rows, columns=header(self.assessment))
        return frame.astype({"size": float, "shape_lead": float})

    def with_bootstrap(self, bootstrap: "Result | Location | None") -> "Result":
        """Return the same network, with the arc strengths from a bootstrap.

        Args:
            bootstrap: The result or the folder of a bootstrap of the same table.
        """
        if bootstrap is None:
            return self
        assessment = as_result(bootstrap).record
        name = "the second result" if isinstance(bootstrap, Result) else bootstrap
        if not assessment.arc_columns:
            raise InputError(f"{name} holds a {assessment.kind}, not a bootstrap")
        if assessment.problem.dataset.digest != self.record.problem.dataset.digest:
            raise InputError(f"{name} is a bootstrap of other data than the run")
        joined = Result(self.record)
        joined.assessment = assessment
        joined.findings = self.findings
        return joined

    @cached_property
    def model(self) -> Model:
        """The graph with each variable's fitted conditional distribution."""
        return self.findings.model()

    @cached_property
    def fitted(self) -> FittedNetwork:
        """The model with the schema for new rows, and without the training table."""
        problem = self.record.problem
        return FittedNetwork.trained_on(
            problem.dataset, problem.options.reading, self.model, self.findings.model_without_arcs
        )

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

    def sample(self, rows: int, *, seed: int = 0) -> "DataFrame":
        """Draw rows from the fitted network. If it has lags, they are steps of one series.

        Args:
            rows: The number of rows to draw.
            seed: Determines the rows.
        """
        return self.fitted.sample(*sampling_plan(rows, seed))[self.variables]

    def _model_for_export(self, needs_categorical: bool) -> Model:
        """Return the model, refitted with continuous variables in bins if a format needs that."""
        record = self.record
        problem = record.problem
        if not (needs_categorical and problem.score.transforms):
            return self.model
        variables = list(problem.dataset.variables)
        data = record.data
        codes = data.codes.copy()
        n_nodes = problem.score.n_nodes
        nodes = data.continuous[data.continuous < n_nodes].tolist()
        for place, node in enumerate(nodes):
            # A variable and its lagged copies share their bins.
            coded = as_binned("", data.values[place :: len(nodes)].ravel(), DEFAULT_BINS)
            codes[node::n_nodes] = coded.codes.reshape(-1, data.n_rows)
            variables[node::n_nodes] = [
                replace(coded.variable, name=old.name, lag=old.lag)
                for old in variables[node::n_nodes]
            ]
        names = [variables[node].name for node in nodes]
        warn(
            f"{counted(len(names), 'continuous variable')} had to be cut into {DEFAULT_BINS} bins, "
            f"over the learned graph: {some(names)}. An export to .json holds the exact model"
        )
        binned = replace(problem.dataset, variables=variables, codes=codes, values=data.values[:0])
        score = choose_score(problem.options.scoring, binned)
        return fit_model(variables, score, binned.data, record.arcs)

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
        return exporting.export(Path(file), structure, self._model_for_export)


def load(folder: Location) -> Result:
    """Load a result from its last checkpoint.

    Args:
        folder: The folder of a run or a bootstrap, which need not have finished.

    >>> saved = islands.learn(garden, out="garden-run", epochs=2)
    >>> islands.load("garden-run").arcs == saved.arcs
    True
    """
    return Result(RunFolder(Path(folder)).load())


def export(
    run: Result | Location, file: Location, *, bootstrap: Result | Location | None = None
) -> list[Path]:
    """Write a run's network for other tools, and return the files that were written.

    Args:
        run: A result, or the folder of a run or a bootstrap.
        file: The file to write. Its suffix selects the format.
        bootstrap: A bootstrap of the same table, whose strengths are added to GraphML.

    >>> [path.name for path in islands.export(result, "network.json")]
    ['network.json']
    """
    return as_result(run).with_bootstrap(bootstrap).export(file)


def as_result(run: Result | Location) -> Result:
    """Return `run` if it is a result, and otherwise load it from that folder."""
    if not isinstance(run, Result | str | os.PathLike):
        raise InputError(f"a run is a result or a folder's name, not {type(run).__name__}")
    return run if isinstance(run, Result) else load(run)
