"""The search against an exact dynamic programme (Silander and Myllymäki 2006), under BIC.

A set of variables is a bit mask, and an array has one entry for every set.
"""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import islands
from reference import best_graph_score, least_squares_bic, local_score

N_ROWS = 400


def gaussian_likelihoods(values):
    """Return the joint log-likelihood of every set. Each step conditions on one more variable."""
    covariances = np.cov(values, bias=True)[np.newaxis]
    likelihoods = np.zeros(1)
    for _ in values:
        variances = covariances[:, 0, 0]
        own = -N_ROWS / 2 * (np.log(2 * np.pi * variances) + 1)
        likelihoods = np.concatenate((likelihoods, likelihoods + own))
        rest = covariances[:, 1:, 1:]
        explained = covariances[:, 1:, :1] * covariances[:, :1, 1:] / variances[:, None, None]
        covariances = np.concatenate((rest, rest - explained))
    return likelihoods


def binary_likelihoods(bits):
    """Return the joint log-likelihood of every set, from the runs of equal rows."""
    rows = (bits.T @ 2 ** np.arange(len(bits))).astype(np.int32)
    likelihoods = []
    for sets in np.arange(2 ** len(bits), dtype=np.int32).reshape(32, -1, 1):
        starts = np.flatnonzero(np.diff(np.sort(sets & rows), prepend=np.int32(-1)))
        counts = np.diff(starts, append=len(sets) * N_ROWS)
        likelihoods.append(np.bincount(starts // N_ROWS, counts * np.log(counts / N_ROWS)))
    return np.concatenate(likelihoods)


def exact_optimum(likelihoods, n_parameters):
    """Return the best BIC of any DAG. `n_parameters` is a function of the number of parents."""
    sets = np.arange(len(likelihoods))
    sizes = np.bitwise_count(sets).astype(int)
    nodes = range(sizes[-1])
    penalties = math.log(N_ROWS) / 2 * n_parameters(sizes)
    best_family = np.array([likelihoods[sets | 1 << n] - likelihoods - penalties for n in nodes])
    for node in nodes:  # afterwards, each set has the score of its best subset
        halves = best_family.reshape(len(nodes), -1, 2, 1 << node)
        np.maximum(halves[:, :, 0], halves[:, :, 1], out=halves[:, :, 1])
    best_graph = np.where(sets, -np.inf, 0.0)
    for size in nodes:
        layer = sets[sizes == size]
        for last in nodes:
            before = layer[layer >> last & 1 == 0]
            scores = best_graph[before] + best_family[last, before]
            np.maximum.at(best_graph, before | 1 << last, scores)
    return best_graph[-1]


def dense_table(n_nodes, is_binary, seed):
    """Draw the values of a network with a mean degree of about 6, in shuffled order."""
    rng = np.random.default_rng(seed)
    values = np.zeros((n_nodes, N_ROWS))
    for node in range(n_nodes):
        signal = (rng.normal(size=node) * (rng.random(node) < 6 / n_nodes)) @ values[:node]
        if is_binary:
            values[node] = np.where(rng.random(N_ROWS) < expit(2 * signal), 1, -1)
        else:
            values[node] = signal + rng.normal(size=N_ROWS)
    values = rng.permutation(values)
    return (values > 0).astype(int) if is_binary else values


def optimum_of(values, is_binary):
    if is_binary:
        return exact_optimum(binary_likelihoods(values), lambda n_parents: 2.0**n_parents)
    return exact_optimum(gaussian_likelihoods(values), lambda n_parents: n_parents + 2)


@pytest.mark.parametrize("is_binary", [True, False])
def test_the_programme_agrees_with_a_plain_recursion(is_binary):
    values = dense_table(6, is_binary, 0)

    def family_score(child, parents):
        if is_binary:
            return local_score(values, [2] * 6, child, parents, "bic")
        return least_squares_bic(values, child, sorted(parents))

    assert optimum_of(values, is_binary) == pytest.approx(best_graph_score(6, family_score))


@pytest.mark.usefixtures("compiled_for_regressions")
@pytest.mark.parametrize("is_binary", [True, False])
@pytest.mark.parametrize("n_nodes", [12, 15, 18])
def test_the_search_finds_the_optimum(n_nodes, is_binary):
    values = dense_table(n_nodes, is_binary, seed=n_nodes)
    result = islands.learn(pd.DataFrame(values.T).add_prefix("v"), score="bic", epochs=10)
    assert result.score == pytest.approx(optimum_of(values, is_binary), abs=1e-3)
