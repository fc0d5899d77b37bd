"""A run's outcome, in the user's names."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from islands.console import warn
from islands.data.settings import USUAL_BINS
from islands.data.variables import as_binned
from islands.errors import InputError
from islands.graphs.structure import Arc, Structure
from islands.models import conversion
from islands.models.exporting import export
from islands.models.fitting import fit_model
from islands.models.model import Model
from islands.runs.folder import RunFolder
from islands.runs.summary import summary
from islands.scores import choose_score
from islands.search.warm_up import Compiler
from islands.tasks.record import Record
from islands.units import counted


class Result:
    def __init__(self, record: Record) -> None:
        self.record = record

    def __repr__(self) -> str:
        return f"<Result: {self.status}, {len(self.arcs)} arcs, score {self.record.score}>"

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
    def strength(self) -> list[tuple[str, str, float, float]]:
        """A bootstrap's (from, to, strength, direction) rows; none for a run."""
        return self.record.strength

    @property
    def summary(self) -> dict[str, Any]:
        return summary(self.record)

    @cached_property
    def model(self) -> Model:
        """The graph with its fitted families."""
        record, problem = self.record, self.record.problem
        if problem.score.transforms:
            Compiler(problem.score, None).imputing()
        return fit_model(problem.dataset.variables, problem.score, record.cells, record.arcs)

    def _fit(self, only_states: bool) -> Model:
        """Measurements are binned, over the same graph, for a tool that knows only states."""
        record, problem = self.record, self.record.problem
        if not (only_states and problem.score.transforms):
            return self.model
        variables, cells = list(problem.dataset.variables), record.cells
        codes = cells.codes.copy()
        for node, values in zip(cells.measured, cells.values, strict=True):
            coded = as_binned(variables[node].name, values, USUAL_BINS)
            variables[node], codes[node] = coded.variable, coded.codes
        warn(
            f"{counted(len(cells.values), 'measurement')} had to be cut into {USUAL_BINS} bins, "
            "over the learned graph; an export to .json holds the exact model"
        )
        binned = replace(problem.dataset, variables=variables, codes=codes, values=cells.values[:0])
        score = choose_score(problem.options.scoring, binned)
        return fit_model(variables, score, binned.cells, record.arcs)

    def to_networkx(self) -> Any:
        """A `DiGraph`. Each edge's `compelled` says whether its direction is known."""
        return conversion.to_networkx(self.structure)

    def to_pgmpy(self) -> Any:
        """A `DiscreteBayesianNetwork` with its probabilities."""
        return conversion.to_pgmpy(self._fit(only_states=True))

    def to_pyagrum(self) -> Any:
        """A `BayesNet` with its probabilities."""
        return conversion.to_pyagrum(self._fit(only_states=True))

    def export(self, file: str | os.PathLike[str]) -> list[Path]:
        """Write the format that the suffix names; return the files written."""
        return export(Path(file), self.structure, self._fit)


def load(folder: str | os.PathLike[str]) -> Result:
    """The run or bootstrap in `folder`, as of its last checkpoint."""
    return Result(RunFolder(Path(folder)).load())
