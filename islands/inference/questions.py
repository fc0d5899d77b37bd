"""Answer one question: some variables' distributions, or draws of all, under some conditions."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.data.schema.dataset import DataMatrix
from islands.inference.conditions import Conditions, ImpossibleError, Posed, pose
from islands.inference.drawing import complete
from islands.inference.methods.choice import answer_or_replicates
from islands.inference.methods.closed_form import solve_together
from islands.inference.methods.particles import Particles, relative_weights
from islands.inference.methods.query import Query, components, queries, whole_query
from islands.inference.prediction import summaries
from islands.model.network import Model

_REPLICATES = (8, 16, 32)  # a sampled answer pools the first of these that is precise enough
_PRECISE_MEAN = 0.01  # a standard error, in standard deviations of the target
_PRECISE_PROBABILITY = 0.0025
_MIN_BATCH = 1024  # rows; the particles of sequential Monte Carlo are in proportion
_MAX_BATCH = 4096
_MAX_EMPTY_BATCHES = 8


class Marginal(NamedTuple):
    """One target's distribution."""

    summary: Floats  # the states' probabilities, or else the mean, the deviation and the quantiles
    # If it was sampled, the standard error of each probability, or of the mean.
    errors: Floats | None = None


def _jackknife_errors(estimates: Floats, log_weights: Floats) -> Floats:
    """Return the standard errors of a weighted mean of replicates, by leaving each out in turn."""
    n_replicates = len(estimates)
    weights = relative_weights(np.where(np.eye(n_replicates), -np.inf, log_weights))
    means = weights @ np.nan_to_num(estimates) / weights.sum(axis=1, keepdims=True)
    return np.sqrt((n_replicates - 1) * means.var(axis=0))


def _pooled(
    model: Model, target: int, answers: Iterator[Particles], levels: Sequence[float]
) -> Marginal | None:
    """Pool replicates, whose spread tells the precision. Return None if too few have any weight."""
    n_states = len(model.states[target])
    taken: list[Particles] = []
    marginal = None
    for n_replicates in _REPLICATES:
        taken += islice(answers, n_replicates - len(taken))
        log_evidence = np.concatenate([own.log_evidence() for own in taken])
        if np.isfinite(log_evidence).sum() < 2:
            continue
        values = np.concatenate([own.values for own in taken])
        log_weights = np.concatenate([own.log_weights for own in taken])
        pooled = Particles(taken[0].rows, np.zeros(len(values), np.intp), values, log_weights)
        summary = summaries(pooled, model, target, levels)[0]
        estimates = np.vstack([summaries(own, model, target, ()) for own in taken])
        errors = _jackknife_errors(estimates[:, : n_states or 1], log_evidence)
        marginal = Marginal(summary, errors)
        if errors.max() <= (_PRECISE_PROBABILITY if n_states else _PRECISE_MEAN * summary[1]):
            break
    return marginal


def _marginal(posed: Posed, query: Query, target: int, levels: Sequence[float]) -> Marginal:
    found = answer_or_replicates(query)
    if not isinstance(found, Particles):
        if marginal := _pooled(posed.model, target, found, levels):
            return marginal
        raise posed.conflict(query.families, is_certain=False)
    if not np.isfinite(found.log_evidence()[0]):
        raise posed.conflict(query.families)
    return Marginal(summaries(found, posed.model, target, levels)[0])


def _from_one_factorisation(
    posed: Posed, targets: list[int], levels: Sequence[float]
) -> dict[int, Marginal]:
    """Answer for several unknown targets at once, if the evidence is possible and all is linear."""
    unknown = [target for target in targets if not posed.evidence.is_known[target, 0]]
    if len(unknown) < 2:
        return {}
    found = solve_together(whole_query(posed.model, posed.evidence, unknown), unknown)
    if not found or not np.isfinite(found[0].log_evidence()[0]):
        return {}
    return {
        target: Marginal(summaries(own, posed.model, target, levels)[0])
        for target, own in zip(unknown, found, strict=True)
    }


def _refuse_impossible(posed: Posed, query: Query) -> None:
    """Raise ImpossibleError if the evidence in a query's families has probability zero."""
    found = answer_or_replicates(query)
    attempts = [found] if isinstance(found, Particles) else islice(found, _REPLICATES[-1])
    if not any(np.isfinite(attempt.log_evidence()[0]) for attempt in attempts):
        raise posed.conflict(query.families, is_certain=isinstance(found, Particles))


def _check_evidence(posed: Posed, settled: set[int]) -> None:
    """Check the evidence about all unknowns, but for those that are already `settled`."""
    is_wanted = ~posed.evidence.is_known
    is_wanted[list(settled)] = False
    for query in components(posed.model, posed.evidence, is_wanted):
        _refuse_impossible(posed, query)


def marginals(
    model: Model, targets: list[int], conditions: Conditions, levels: Sequence[float]
) -> list[Marginal]:
    """Return each target's distribution, with quantiles at `levels`, or raise ImpossibleError."""
    posed = pose(model, conditions)
    evidence = posed.evidence
    together = _from_one_factorisation(posed, targets, levels)
    found = []
    settled: set[int] = set()
    for target in targets:
        if target in together:
            found.append(together[target])
            continue
        if evidence.is_known[target, 0]:
            value = evidence.columns[target].item()
            certain = np.arange(len(model.states[target])) == value
            summary = certain if len(certain) else [value, 0, *[value] * len(levels)]
            found.append(Marginal(np.array(summary, float)))
            continue
        query = next(queries(posed.model, evidence, target))
        settled.update(query.unknown)
        found.append(_marginal(posed, query, target, levels))
    # Evidence that has no bearing on the targets may still be impossible.
    if not together:
        _check_evidence(posed, settled)
    return found


class ConditionalSampler:
    """Draws independent rows under some conditions. It raises ImpossibleError if it cannot."""

    def __init__(self, model: Model, conditions: Conditions) -> None:
        self._model = model
        self._conditions = conditions
        self._posed = pose(model, conditions)
        _check_evidence(self._posed, set())
        self.is_exact = True  # until some rows come from sequential Monte Carlo

    def _batch(self, n_rows: int, rng: np.random.Generator) -> Floats:
        """Return some rows' codes and values, with shape (variables, rows)."""
        n_nodes = self._model.n_nodes
        found = complete(self._posed.model, self._posed.evidence, range(n_nodes), n_rows, rng)
        self.is_exact &= found.is_exact
        table = np.vstack(found.columns, dtype=float)
        is_kept = found.is_possible.repeat(n_rows)
        # Rounding its sources may move a derived value out of its range.
        for node, allowed in self._conditions.ranges.items():
            if node < n_nodes:
                is_kept &= allowed.holds(table[node])
        return table[:, is_kept]

    def __call__(self, n_rows: int, rng: np.random.Generator) -> DataMatrix:
        """Draw rows. Of a network with lags, each is the present step of a series of its own."""
        size = min(max(n_rows, _MIN_BATCH), _MAX_BATCH)
        batches = []
        n_drawn = 0
        while n_drawn < n_rows:
            batches.append(self._batch(size, rng))
            n_drawn += batches[-1].shape[1]
            if not n_drawn and len(batches) == _MAX_EMPTY_BATCHES:
                raise ImpossibleError(self._conditions.observed, is_certain=False)
        return self._model.as_data(np.hstack(batches)[:, :n_rows])
