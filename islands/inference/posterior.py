"""What a network says of the cells that some rows lack."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from bncore.arrays import Bools, Floats
from islands.data.rows import OBSERVED, Rows
from islands.inference.derived_cells import DerivedCells, derive
from islands.inference.drawing import Completions, complete
from islands.inference.hidden_factors import (
    SCORE_GRID,
    FactorDraws,
    averaged,
    factor_draws,
    mixture_summaries,
)
from islands.inference.likelihood import cell_parts
from islands.inference.marginals import Marginal, marginals
from islands.inference.methods.particles import chosen
from islands.inference.summaries import summarise
from islands.model.network import Network
from islands.model.normal import normal_cdf

_Answer = TypeVar("_Answer")


class Likelihoods(NamedTuple):
    """The log-likelihood of some rows, split among their cells as `likelihood.py` describes."""

    by_cell: Floats  # (columns, rows); 0 for a cell that was not observed
    # For each derived variable, the rows in which the other cells determine it.
    is_redundant: dict[int, Bools]


class Posterior:
    """The distribution of some target columns in each row, given the row's known cells."""

    def __init__(self, network: Network, rows: Rows, targets: Sequence[int]) -> None:
        self._network = network
        self._rows = rows
        self._targets = targets

    def _forgiving(self, attempt: Callable[[DerivedCells], tuple[_Answer, Bools]]) -> _Answer:
        """Return the answer of an `attempt`, which also tells the rows that are impossible.

        A derived value can be impossible whatever its missing sources are, as after rounding. Such
        rows are tried once more, with their derived cells taken as missing.
        """
        answer, is_impossible = attempt(derive(self._network, self._rows))
        if self._network.identities and is_impossible.any():
            return attempt(derive(self._network, self._rows, is_impossible))[0]
        return answer

    def summaries(self, levels: Sequence[float] = ()) -> list[Floats]:
        """Return an array for each target, with a summary of each row, or NaN if it is impossible.

        It has the probability of each state, or else the mean, the standard deviation and the
        quantile at each of the `levels`. Those are values that the target's column could hold.
        """

        def attempt(target: int, derived: DerivedCells) -> tuple[Floats, Bools]:
            return summarise(self._network, derived.rows, target, levels)

        return [self._forgiving(partial(attempt, target)) for target in self._targets]

    def marginals(self, levels: Sequence[float] = ()) -> list[Marginal]:
        """Summarise the targets of a single row, sampling for as long as precision requires.

        Raise ImpossibleError if the known cells have no probability, whether or not they bear on
        the targets.
        """
        row = derive(self._network, self._rows).rows
        return marginals(self._network, row, list(self._targets), levels)

    def draws(self, n_draws: int, rng: np.random.Generator, is_strict: bool = False) -> Completions:
        """Draw the targets together. If `is_strict`, no impossible derived cell is forgiven."""

        def attempt(derived: DerivedCells) -> tuple[Completions, Bools]:
            found = complete(self._network, derived.rows, self._targets, n_draws, rng)
            return found, ~(found.is_possible | is_strict)

        return self._forgiving(attempt)

    def likelihoods(self) -> Likelihoods:
        """Return the log-likelihood of the observed cells, with all others integrated out."""

        def attempt(derived: DerivedCells) -> tuple[Likelihoods, Bools]:
            with np.errstate(invalid="ignore"):
                parts = cell_parts(self._network, derived)
                is_impossible = ~np.isfinite(parts.sum(axis=0))
            # After a cell that has no probability, the chain rule would divide zero by zero.
            parts[np.isnan(parts)] = 0.0
            return Likelihoods(parts, derived.is_redundant), is_impossible

        return self._forgiving(attempt)


class _OverFactors(Posterior):
    """The average of the posteriors given draws of the factors, which the rows lack."""

    def _given(self, repeated: Rows) -> Posterior:
        return Posterior(self._network, repeated, self._targets)

    def _weighted_draws(self) -> Iterator[tuple[FactorDraws, Floats]]:
        for draws in factor_draws(self._network, self._rows):
            yield draws, draws.weights(self._given(draws.repeated).likelihoods().by_cell)[0]

    def summaries(self, levels: Sequence[float] = ()) -> list[Floats]:
        grid = normal_cdf(SCORE_GRID).tolist() if levels else []
        found: list[list[Floats]] = [[] for _ in self._targets]
        for draws, weights in self._weighted_draws():
            by_target = self._given(draws.repeated).summaries(grid)
            for target, by_draw, own in zip(self._targets, by_target, found, strict=True):
                if family := self._network.continuous.get(target):
                    own.append(mixture_summaries(family, by_draw, weights, levels))
                else:
                    own.append(averaged(by_draw.T, weights).T)
        return list(map(np.vstack, found))

    def marginals(self, levels: Sequence[float] = ()) -> list[Marginal]:
        return self._given(self._rows.padded(self._network.layout.width)).marginals(levels)

    def draws(self, n_draws: int, rng: np.random.Generator, is_strict: bool = False) -> Completions:
        chosen_values = []
        for draws, weights in self._weighted_draws():
            with np.errstate(divide="ignore"):
                picks = chosen(np.log(weights), rng.random((len(weights), n_draws)))
            chosen_values.append(np.take_along_axis(draws.values, picks[np.newaxis], axis=2))
        values = np.concatenate(chosen_values, axis=1).reshape(self._network.n_factors, -1)
        repeated = self._rows.take(np.arange(self._rows.n_rows).repeat(n_draws))
        found = self._given(repeated.with_columns(values, OBSERVED)).draws(1, rng, is_strict)
        return Completions(
            [column.reshape(-1, n_draws) for column in found.columns],
            np.asarray(found.is_possible.reshape(-1, n_draws).all(axis=1)),
            is_exact=False,
        )

    def likelihoods(self) -> Likelihoods:
        """Give each cell its mean log density given the factors, and a share of what those cost."""
        by_cell = []
        is_redundant: dict[int, list[Bools]] = {node: [] for node in self._network.identities}
        for draws in factor_draws(self._network, self._rows):
            given = self._given(draws.repeated).likelihoods()
            weights, totals = draws.weights(given.by_cell)
            own = averaged(given.by_cell[: len(self._rows.columns)], weights)
            costs = np.zeros_like(totals)
            np.subtract(totals, own.sum(axis=0), out=costs, where=totals > -np.inf)
            by_cell.append(own + draws.shares * costs)
            for node, by_draw in given.is_redundant.items():
                is_redundant[node].append(by_draw[:: weights.shape[1]])
        return Likelihoods(np.hstack(by_cell), {n: np.hstack(v) for n, v in is_redundant.items()})


def posterior(network: Network, rows: Rows, targets: Sequence[int] = ()) -> Posterior:
    """Return the distribution of the `targets` in each row, given the row's known cells.

    The rows have the network's columns. If they leave out those of its hidden factors, a
    few draws of the factors serve each row, which is quick if its other cells tell much of them.
    Factors that are given as missing cells are unknowns like any other.
    """
    if len(rows.columns) < network.layout.width:
        return _OverFactors(network, rows, targets)
    return Posterior(network, rows, targets)


def factor_means(network: Network, rows: Rows) -> Floats:
    """Return the mean of each hidden factor in each row, with shape (factors, rows)."""
    summaries = (
        posterior(network, rows, network.layout.factors).summaries() if network.n_factors else []
    )
    return np.reshape([own[:, 0] for own in summaries], (network.n_factors, rows.n_rows))
