"""A run's outcome, in the user's names."""

import os
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from islands.api import applying
from islands.api.frames import sampled_frame
from islands.api.keywords import FileKeywords, Location, spelled_out
from islands.console import warn
from islands.errors import InputError
from islands.formats import conversion
from islands.formats.exporting import export
from islands.graphs.structure import Arc, Structure, markov_blanket
from islands.models.fitting import fit_model
from islands.models.model import Model
from islands.models.sampling import sampling_plan
from islands.reporting import notebook
from islands.runs.findings import Findings, header
from islands.runs.folder import RunFolder
from islands.runs.summary import summary
from islands.schema.arcs import node_numbers
from islands.schema.variables import as_binned
from islands.scores import choose_score
from islands.tables.settings import DEFAULT_BINS
from islands.tables.sheet import normalised
from islands.tasks.bootstrap import BootstrapRecord
from islands.tasks.record import Record
from islands.units import counted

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
        self.record = self.resampled = record  # the second has the strengths, if any has
        self.findings = Findings(record)

    def __repr__(self) -> str:
        return f"<Result: {self.status}, {len(self.arcs)} arcs, score {self.record.score}>"

    def _repr_svg_(self) -> str | None:
        """Without the `report` extra, or for a very large graph, a notebook shows the text."""
        can_draw = find_spec("pygraphviz") and len(self.variables) <= notebook.MAX_NODES
        return notebook.as_svg(self.structure) if can_draw else None

    @cached_property
    def structure(self) -> Structure:
        return self.record.structure()

    @property
    def variables(self) -> list[str]:
        return self.structure.names

    @property
    def arcs(self) -> list[Arc]:
        """(parent, child) pairs of column names."""
        return self.structure.arcs

    @property
    def undirected(self) -> list[Arc]:
        """Those of `arcs` whose direction neither the data nor the constraints tell."""
        return sorted(self.structure.undirected)

    @property
    def score(self) -> float:
        if self.record.score is None:
            raise InputError("the run has no network yet: it stopped while imputing. Resume it")
        return self.record.score

    @property
    def status(self) -> str:
        """`finished`, `stopped`, or `running` as of a periodic checkpoint."""
        return self.record.progress.status

    @property
    def history(self) -> list[tuple[float, int, float]]:
        """(seconds, epoch, score) at each improvement of the best score."""
        return self.record.history

    @property
    def strength(self) -> "DataFrame":
        """A bootstrap's `strength.csv`; no rows for a run."""
        import pandas as pd

        return pd.DataFrame(
            self.resampled.strength, columns=["from", "to", "strength", "direction"]
        )

    @property
    def summary(self) -> dict[str, Any]:
        return summary(self.record)

    def _node(self, variable: str) -> int:
        return node_numbers(
            [normalised(str(variable))], self.record.problem.dataset, "the result"
        ).item()

    def _named(self, nodes: list[int]) -> list[str]:
        return [self.record.problem.dataset.variables[node].name for node in nodes]

    def parents(self, variable: str) -> list[str]:
        """As in `arcs`; `undirected` tells which of those could as well be children."""
        return self._named(self.findings.parents[self._node(variable)])

    def children(self, variable: str) -> list[str]:
        node = self._node(variable)
        return self._named([child for child, of in enumerate(self.findings.parents) if node in of])

    def markov_blanket(self, variable: str) -> list[str]:
        """Its parents, its children and their other parents. Given these, no others matter."""
        return self._named(markov_blanket(self.findings.parents, self._node(variable)))

    @property
    def adjacency(self) -> "DataFrame":
        """1 where an arc goes from the row's variable to the column's, and 0 elsewhere."""
        import pandas as pd

        names = pd.Index(self.variables)
        matrix = np.zeros((len(names), len(names)), np.int8)
        parents, children = ([arc[end] for arc in self.arcs] for end in (0, 1))
        matrix[names.get_indexer(pd.Index(parents)), names.get_indexer(pd.Index(children))] = 1
        return pd.DataFrame(matrix, names.rename("from"), names.rename("to"), copy=False)

    @cached_property
    def _arc_facts(self) -> dict[Arc, dict[str, Any]]:
        return self.findings.arc_facts(self.resampled)

    @property
    def effects(self) -> "DataFrame":
        """`effects.csv`: what the score would lose without each arc, and what the arc does.

        >>> result.effects.set_index(["from", "to"]).loc[("rain", "moisture"), "sign"]
        '+'
        """
        import pandas as pd

        rows = [(*arc, *facts.values()) for arc, facts in self._arc_facts.items()]
        frame = pd.DataFrame(rows, columns=header(self.resampled))
        return frame.astype({"size": float})

    def with_bootstrap(self, bootstrap: "Result | Location | None") -> "Result":
        """The same network, with the strengths of a bootstrap of the same table."""
        if bootstrap is None:
            return self
        resampled, joined = as_result(bootstrap).record, Result(self.record)
        name = "the second result" if isinstance(bootstrap, Result) else bootstrap
        if not isinstance(resampled, BootstrapRecord):
            raise InputError(f"{name} holds a run, not a bootstrap")
        if resampled.problem.dataset.digest != self.record.problem.dataset.digest:
            raise InputError(f"{name} is a bootstrap of other data than the run")
        joined.resampled, joined.findings = resampled, self.findings
        return joined

    @cached_property
    def model(self) -> Model:
        """The graph with its fitted families."""
        return self.findings.model()

    @spelled_out
    def evaluate(self, table: Any, **options: Unpack[FileKeywords]) -> applying.Evaluation:
        """The log-likelihood of new rows, which are read by this run's own schema.

        >>> found = result.evaluate(islands.sample("garden", 500, seed=1))
        >>> found.log_likelihood > found.log_likelihood_no_arcs
        True
        """
        return applying.evaluate(self.record.problem, self.findings, table, options)

    @spelled_out
    def predict(self, table: Any, target: str, **options: Unpack[FileKeywords]) -> "DataFrame":
        """One column from the rest of each row, in which any cell may be blank.

        The first column has the likeliest state, or the mean. Then comes each state's probability,
        or the standard deviation. The target's own cells are not looked at, and may be absent.

        >>> list(result.predict(garden.drop(columns="growth"), "growth"))
        ['growth', 'sd(growth)']
        """
        return applying.predict(self.record.problem, self.model, table, str(target), options)

    def sample(self, rows: int, *, seed: int = 0) -> "DataFrame":
        """Rows drawn from the fitted network."""
        variables = self.record.problem.dataset.variables
        return sampled_frame(self.model, *sampling_plan(rows, seed), variables)[self.variables]

    def _fit(self, only_states: bool) -> Model:
        """Measurements are binned, over the same graph, for a tool that knows only states."""
        record, problem = self.record, self.record.problem
        if not (only_states and problem.score.transforms):
            return self.model
        variables, cells = list(problem.dataset.variables), record.data
        codes = cells.codes.copy()
        for node, values in zip(cells.continuous, cells.values, strict=True):
            coded = as_binned(variables[node].name, values, DEFAULT_BINS)
            variables[node], codes[node] = coded.variable, coded.codes
        warn(
            f"{counted(len(cells.values), 'measurement')} had to be cut into {DEFAULT_BINS} bins, "
            "over the learned graph; an export to .json holds the exact model"
        )
        binned = replace(problem.dataset, variables=variables, codes=codes, values=cells.values[:0])
        score = choose_score(problem.options.scoring, binned)
        return fit_model(variables, score, binned.data, record.arcs)

    def to_networkx(self) -> Any:
        """A `DiGraph`. An edge has its row of `effects`, and `compelled` if it is directed."""
        return conversion.to_networkx(replace(self.structure, facts=self._arc_facts))

    def to_pgmpy(self) -> Any:
        """A `DiscreteBayesianNetwork` with its probabilities."""
        return conversion.to_pgmpy(self._fit(only_states=True))

    def to_pyagrum(self) -> Any:
        """A `BayesNet` with its probabilities."""
        return conversion.to_pyagrum(self._fit(only_states=True))

    def export(self, file: Location) -> list[Path]:
        """Write the format that the suffix names; return the files written."""
        facts = self._arc_facts if Path(file).suffix.lower() == ".graphml" else {}
        return export(Path(file), replace(self.structure, facts=facts), self._fit)


def load(folder: Location) -> Result:
    """The run or bootstrap in `folder`, as of its last checkpoint.

    >>> saved = islands.learn(garden, out="garden-run", epochs=2)
    >>> islands.load("garden-run").arcs == saved.arcs
    True
    """
    return Result(RunFolder(Path(folder)).load())


def as_result(run: Result | Location) -> Result:
    if not isinstance(run, Result | str | os.PathLike):
        raise InputError(f"a run is a result or a folder's name, not {type(run).__name__}")
    return run if isinstance(run, Result) else load(run)
