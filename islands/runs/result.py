"""A run's outcome, in the user's names."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from islands.data.arcs import Arc
from islands.errors import InputError
from islands.graphs.consensus import strengths
from islands.graphs.equivalence import reversible_arcs
from islands.models import conversion
from islands.models.exporting import export
from islands.models.network import Network, Structure, fit_network
from islands.runs.record import Record
from islands.runs.summary import summary


class Result:
    def __init__(self, record: Record) -> None:
        self.record = record
        self._names = record.problem.dataset.names

    def __repr__(self) -> str:
        return f"<Result: {self.status}, {len(self.arcs)} arcs, score {self.record.score}>"

    def _named(self, arcs: Any) -> list[Arc]:
        return sorted((self._names[parent], self._names[child]) for parent, child in arcs)

    @property
    def variables(self) -> list[str]:
        return [variable.name for variable in self.record.problem.dataset.in_file_order]

    @cached_property
    def arcs(self) -> list[Arc]:
        """(parent, child) pairs of column names."""
        return self._named(self.record.arcs.tolist())

    @cached_property
    def undirected(self) -> list[Arc]:
        """Those of `arcs` whose direction neither the data nor the constraints tell."""
        is_fixed = self.record.problem.knowledge.fixer()
        return self._named(reversible_arcs(map(tuple, self.record.arcs.tolist()), is_fixed))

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
        tally = self.record.replicates
        rows = strengths(tally.votes, len(tally.done)) if tally else []
        return [
            (self._names[r.parent], self._names[r.child], r.strength, r.direction) for r in rows
        ]

    @property
    def summary(self) -> dict[str, Any]:
        return summary(self.record)

    @property
    def structure(self) -> Structure:
        return Structure(self.variables, self.arcs, set(self.undirected))

    def fit(self) -> Network:
        """The network with its probability tables."""
        record, problem = self.record, self.record.problem
        states = [variable.states for variable in problem.dataset.variables]
        return fit_network(self._names, states, record.arcs, record.codes, problem.options.ess)

    def to_networkx(self) -> Any:
        """A `DiGraph`. Each edge's `compelled` says whether its direction is known."""
        return conversion.to_networkx(self.structure)

    def to_pgmpy(self) -> Any:
        """A `DiscreteBayesianNetwork` with its probabilities."""
        return conversion.to_pgmpy(self.fit())

    def to_pyagrum(self) -> Any:
        """A `BayesNet` with its probabilities."""
        return conversion.to_pyagrum(self.fit())

    def export(self, file: str | os.PathLike[str]) -> list[Path]:
        """Write the format that the suffix names; return the files written."""
        return export(Path(file), self.structure, self.fit)
