"""The result of a run, and the commands that load and export one."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from islands.api.effect_questions import Asked
from islands.api.fitted_network import FittedNetwork
from islands.api.keywords import Location
from islands.api.statements import Statements
from islands.api.total_effects import TotalEffects
from islands.api.training import Training
from islands.common.console import warn
from islands.common.errors import InputError
from islands.common.units import counted, some
from islands.data.schema.arcs import Arc
from islands.data.schema.dataset import Dataset
from islands.data.schema.timing import split_lag
from islands.data.schema.variables import as_binned
from islands.data.tables.settings import DEFAULT_BINS
from islands.learning.fitting import fit_network
from islands.learning.scores import choose_score
from islands.model.graphs.structure import Structure
from islands.model.network import Network
from islands.model.standalone import schema_of
from islands.running.checkpoints.folder import RunFolder
from islands.running.results.findings import Findings, header, loadings
from islands.running.results.summary import summary
from islands.running.tasks.bootstrap import STRENGTH_COLUMNS, BootstrapRecord
from islands.running.tasks.given import FitRecord
from islands.running.tasks.record import Record

if TYPE_CHECKING:
    from pandas import DataFrame

_PAG_ASSUMPTION = (
    "Allows for hidden causes, but assumes no feedback, no selection of the rows, and no effects "
    "that cancel."
)


class Result(FittedNetwork):
    """A learned network, with the table that it was learned from.

    >>> result.parents("moisture"), result.children("moisture")
    (['rain', 'sprinkler'], ['growth', 'slugs'])
    >>> result.markov_blanket("rain")
    ['moisture', 'season', 'sprinkler']
    >>> int(result.adjacency.loc["rain", "moisture"])
    1
    """

    def __init__(self, record: Record) -> None:
        # The network is fitted only when it is first needed, so the base class is not set up.
        self.record = record
        self.assessment = record  # supplies statistics on the arcs; `with_bootstrap` changes it
        self.findings = Findings(record)

    def __repr__(self) -> str:
        return f"<Result: {self.status}, {len(self.arcs)} arcs, score {self.record.score}>"

    @cached_property
    def structure(self) -> Structure:
        """The graph, with its variables and its undirected arcs."""
        return self.record.structure()

    @property
    def score(self) -> float:
        """The score of the graph, in nats. Higher is better."""
        if self.record.score is None:
            raise InputError("the run has no network yet: it stopped before its search. Resume it")
        return self.record.score

    @property
    def status(self) -> str:
        """The state of the run: "finished", "stopped", or "running" at a periodic checkpoint."""
        return self.record.progress.status

    @property
    def history(self) -> list[tuple[float, int, float]]:
        """The (seconds, epoch, score) of each improvement in the best score."""
        return self.record.history

    @cached_property
    def _strength_rows(self) -> list[Sequence[Any]]:
        has_bootstrap = isinstance(self.assessment, BootstrapRecord)
        return list(self.assessment.result_content().rows) if has_bootstrap else []

    @property
    def strength(self) -> "DataFrame":
        """The content of `strength.csv`. It has no rows unless the result has a bootstrap."""
        import pandas as pd

        return pd.DataFrame(
            self._strength_rows, columns=[*self.record.arc_header, *STRENGTH_COLUMNS]
        )

    @property
    def tests(self) -> "DataFrame":
        """The content of `tests.csv`: what the data say of a graph that was given to `fit`."""
        import pandas as pd

        if not isinstance(self.record, FitRecord):
            raise InputError("only a given graph has tests: use islands.fit(table, result)")
        names, rows = self.record.result_content()
        return pd.DataFrame(list(rows), columns=list(names)).astype({"evidence": float})

    @property
    def factors(self) -> "DataFrame":
        """The content of `factors.csv`: the loadings, with a column for each hidden factor."""
        import pandas as pd

        names, rows = loadings(self.record)
        return pd.DataFrame(list(rows), columns=list(names)).set_index(names[0])

    @property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        return summary(self.record)

    @cached_property
    def dataset(self) -> Dataset:
        """The table, with any lagged copies and hidden factors."""
        return self.record.problem.dataset

    @property
    def _parents(self) -> list[list[int]]:
        return self.findings.parents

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
        frame = pd.DataFrame(rows, columns=header(self.record, self.assessment))
        return frame.astype(dict.fromkeys(("size", "low", "high", "shape_lead"), float))

    @property
    def pag(self) -> "DataFrame":
        """The content of `pag.csv`: which arcs are causal even if some causes were not measured.

        >>> result.pag.set_index(["from", "to"]).loc[("moisture", "slugs")].tolist()
        ['tail', 'arrow']
        """
        import pandas as pd

        from islands.api.answers import with_notes

        names, rows = self.findings.pag
        return with_notes(pd.DataFrame(list(rows), columns=list(names)), [_PAG_ASSUMPTION])

    @cached_property
    def _total_effects(self) -> TotalEffects:
        return TotalEffects(self.record, self.findings, self.assessment)

    def effect(
        self,
        cause: str,
        outcome: str,
        *,
        values: Any = None,
        lags: Any = None,
        among: str = "all",
        given: Statements = None,
        weights: Any = None,
        adjust: Any = None,
        seed: int = 0,
        quiet: bool = False,
    ) -> "DataFrame":
        """Estimate the total effect of setting one variable on the mean of another.

        The graph says what to adjust for, and a doubly robust estimate is made from the rows.

        Args:
            cause: The variable that is set.
            outcome: The variable that responds. If it is categorical, its probabilities do.
            values: The cause's values or states to compare, with the baseline first. By default
                these are all its states, or the effect is per unit between its quartiles.
            lags: The numbers of steps by which the cause precedes the outcome, by default from 0
                to the network's longest lag.
            among: The rows to average over: "all", "treated" or "untreated".
            given: A subgroup, written as the evidence of `query` is.
            weights: The name of a column of survey weights, or a weight for each row.
            adjust: The variables to adjust for, in place of those that the graph gives.
            seed: Determines the folds.
            quiet: Whether to show no progress, even on a large table.

        Returns:
            A row for each contrast, with its `estimate`, a 95% interval from `low` to `high`, and
            the variables under `adjust_for`. Where unknown `directions` change the answer, each
            possible one has its rows. `attrs["notes"]` says what is assumed, whether overlap
            fails, and how strong a hidden confounder would have to be.

        >>> "temperature" in result.effect("moisture", "growth")["adjust_for"][0]
        True
        """
        asked = Asked(cause, outcome, values, lags, among, given, weights, adjust, seed)
        return self._total_effects.effect(asked, quiet)

    def row_effects(
        self,
        cause: str,
        outcome: str,
        *,
        values: Any = None,
        given: Statements = None,
        weights: Any = None,
        adjust: Any = None,
        seed: int = 0,
        quiet: bool = False,
    ) -> "DataFrame":
        """Estimate the total effect in each row: its mean among rows with the same covariates.

        The arguments are those of `effect`. A lag goes in the cause's name, as in `dose[t-2]`.

        Returns:
            Each row's `estimate` and whether it has `overlap`, indexed by its position in the
            table. `attrs["modifiers"]` names the variables on which the effect depends.

        >>> len(result.row_effects("rain", "growth")) == len(garden)
        True
        """
        asked = Asked(cause, outcome, values, None, "all", given, weights, adjust, seed)
        return self._total_effects.row_effects(asked, quiet)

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
    def network(self) -> Network:  # type: ignore[override]
        """The graph with each variable's fitted conditional distribution."""
        return self.findings.network()

    @cached_property
    def training(self) -> Training:  # type: ignore[override]
        """What the network needs to know of the table, in order to take new rows."""
        dataset = self.dataset
        return Training(
            schema_of(dataset.variables[: dataset.n_nodes], dataset.timing, dataset.left_out),
            self.record.problem.options.reading,
            dataset.n_rows,
            self.findings.network_without_arcs,
            frozenset(self.structure.undirected),
        )

    def _network_for_export(self, needs_categorical: bool) -> Network:
        """Return the model, refitted with continuous variables in bins if a format needs that."""
        record = self.record
        problem = record.problem
        if not needs_categorical or all(own.table is not None for own in self.network.families):
            return self.network
        variables = [replace(own, is_ordinal=False) for own in problem.dataset.variables]
        data = record.data
        codes = data.codes.copy()
        layout = self.dataset.layout
        nodes = data.continuous[data.continuous < layout.n_nodes].tolist()
        columns = data.columns()
        # A variable and its lagged copies share their bins.
        for group in (*map(layout.columns_of, nodes), *([factor] for factor in layout.factors)):
            coded = as_binned("", np.concatenate([columns[own] for own in group]), DEFAULT_BINS)
            codes[group] = coded.codes.reshape(-1, data.n_rows)
            for own in group:
                old = variables[own]
                variables[own] = replace(
                    coded.variable, name=old.name, lag=old.lag, is_hidden=old.is_hidden
                )
        names = [variables[node].name for node in nodes]
        change = "the ordered variables had to be fitted with no account of their order"
        if names:
            change = (
                f"{counted(len(names), 'continuous variable')} had to be cut into {DEFAULT_BINS} "
                f"bins, over the learned graph: {some(names)}"
            )
        warn(f"{change}. An export to .json holds the exact model")
        binned = replace(problem.dataset, variables=variables, codes=codes, values=data.values[:0])
        score = choose_score(problem.options.scoring, binned)
        return fit_network(variables, score, binned.data, record.network_arcs)


def load_result(folder: Location) -> Result:
    """Load the result in the folder of a run or a bootstrap."""
    return Result(RunFolder(Path(folder)).load())


def as_result(run: Result | Location) -> Result:
    """Return `run` if it is a result, and otherwise load it from that folder."""
    is_file = isinstance(run, str | os.PathLike) and Path(run).is_file()
    if is_file or (isinstance(run, FittedNetwork) and not isinstance(run, Result)):
        raise InputError(
            f"this needs a run's folder, which has the table, and {run} is "
            f"{'a file' if is_file else 'only a model'}"
        )
    if not isinstance(run, Result | str | os.PathLike):
        raise InputError(f"a run is a result or a folder's name, not {type(run).__name__}")
    return run if isinstance(run, Result) else load_result(run)
