"""The distributions of some variables in a single row, with standard errors where sampled."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.data.rows import Rows
from islands.inference.methods.choice import answer_or_repeats
from islands.inference.methods.closed_form import solve_together
from islands.inference.methods.particles import Particles, relative_weights
from islands.inference.methods.query import Query, components, queries, whole_query
from islands.inference.summaries import summaries_of
from islands.model.network import Network

_REPEATS = (8, 16, 32)  # a sampled answer pools the first of these that is precise enough
_PRECISE_MEAN = 0.01  # a standard error, in standard deviations of the target
_PRECISE_PROBABILITY = 0.0025


class ImpossibleError(Exception):
    """The evidence has probability zero or, unless `is_certain`, no draw has met it."""

    def __init__(self, nodes: list[int], is_certain: bool = True) -> None:
        super().__init__(nodes, is_certain)
        self.nodes = nodes  # the variables among which the conflict lies
        self.is_certain = is_certain


def conflict(network: Network, families: list[int], is_certain: bool = True) -> ImpossibleError:
    """Return the error for impossible evidence within these variables' families."""
    members = {member for node in families for member in (node, *network.families[node].parents)}
    return ImpossibleError(sorted(members), is_certain)


class Marginal(NamedTuple):
    """One target's distribution."""

    summary: Floats  # the states' probabilities, or else the mean, the deviation and the quantiles
    # If it was sampled, the standard error of each probability, or of the mean.
    errors: Floats | None = None


def _jackknife_errors(estimates: Floats, log_weights: Floats) -> Floats:
    """Return the standard errors of a weighted mean of repeats, by leaving each out in turn."""
    n_repeats = len(estimates)
    weights = relative_weights(np.where(np.eye(n_repeats), -np.inf, log_weights))
    means = weights @ np.nan_to_num(estimates) / weights.sum(axis=1, keepdims=True)
    return np.sqrt((n_repeats - 1) * means.var(axis=0))


def _pooled(
    network: Network, target: int, answers: Iterator[Particles], levels: Sequence[float]
) -> Marginal | None:
    """Pool repeats, whose spread tells the precision. Return None if too few have any weight."""
    n_states = len(network.states[target])
    taken: list[Particles] = []
    marginal = None
    for n_repeats in _REPEATS:
        taken += islice(answers, n_repeats - len(taken))
        log_evidence = np.concatenate([own.log_evidence() for own in taken])
        if np.isfinite(log_evidence).sum() < 2:
            continue
        values = np.concatenate([own.values for own in taken])
        log_weights = np.concatenate([own.log_weights for own in taken])
        pooled = Particles(taken[0].rows, np.zeros(len(values), np.intp), values, log_weights)
        summary = summaries_of(pooled, network, target, levels)[0]
        estimates = np.vstack([summaries_of(own, network, target, ()) for own in taken])
        errors = _jackknife_errors(estimates[:, : n_states or 1], log_evidence)
        marginal = Marginal(summary, errors)
        if errors.max() <= (_PRECISE_PROBABILITY if n_states else _PRECISE_MEAN * summary[1]):
            break
    return marginal


def _marginal(query: Query, target: int, levels: Sequence[float]) -> Marginal:
    found = answer_or_repeats(query)
    if not isinstance(found, Particles):
        if marginal := _pooled(query.network, target, found, levels):
            return marginal
        raise conflict(query.network, query.families, is_certain=False)
    if not np.isfinite(found.log_evidence()[0]):
        raise conflict(query.network, query.families)
    return Marginal(summaries_of(found, query.network, target, levels)[0])


def _from_one_factorisation(
    network: Network, row: Rows, targets: list[int], levels: Sequence[float]
) -> dict[int, Marginal]:
    """Answer for several unknown targets at once, if the evidence is possible and all is linear."""
    unknown = [target for target in targets if not row.is_known[target, 0]]
    if len(unknown) < 2:
        return {}
    found = solve_together(whole_query(network, row, unknown), unknown)
    if not found or not np.isfinite(found[0].log_evidence()[0]):
        return {}
    return {
        target: Marginal(summaries_of(own, network, target, levels)[0])
        for target, own in zip(unknown, found, strict=True)
    }


def _refuse_impossible(query: Query) -> None:
    """Raise ImpossibleError if the evidence in a query's families has probability zero."""
    found = answer_or_repeats(query)
    attempts = [found] if isinstance(found, Particles) else islice(found, _REPEATS[-1])
    if not any(np.isfinite(attempt.log_evidence()[0]) for attempt in attempts):
        raise conflict(query.network, query.families, is_certain=isinstance(found, Particles))


def _check_evidence(network: Network, row: Rows, settled: set[int]) -> None:
    """Check the evidence about all unknowns, but for those that are already `settled`."""
    is_wanted = ~row.is_known
    is_wanted[list(settled)] = False
    for query in components(network, row, is_wanted):
        _refuse_impossible(query)


def marginals(
    network: Network, row: Rows, targets: list[int], levels: Sequence[float]
) -> list[Marginal]:
    """Return each target's distribution, with quantiles at `levels`, or raise ImpossibleError."""
    together = _from_one_factorisation(network, row, targets, levels)
    found = []
    settled: set[int] = set()
    for target in targets:
        if target in together:
            found.append(together[target])
            continue
        if row.is_known[target, 0]:
            value = row.columns[target].item()
            certain = np.arange(len(network.states[target])) == value
            summary = certain if len(certain) else [value, 0, *[value] * len(levels)]
            found.append(Marginal(np.array(summary, float)))
            continue
        query = next(queries(network, row, target))
        settled.update(query.unknown)
        found.append(_marginal(query, target, levels))
    # Evidence that has no bearing on the targets may still be impossible.
    if not together:
        _check_evidence(network, row, settled)
    return found
