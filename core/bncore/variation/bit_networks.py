"""Bayesian networks over bits, learned from a few samples: the models of MIMIC and BOA.

`bits` has shape (samples, bits). A model is its parent lists and an order in which to sample.
"""

import math

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.graphs.dag import NONE, count_parents, find_cycle, new_walk, random_below, shuffle
from bncore.jit import kernel, routine, wide


@routine
def _configuration(sample: Bools, parents: Ints) -> int:
    key = 0
    for parent in parents:
        if parent != NONE:
            key = 2 * key + sample[parent]
    return key


@routine
def _count(bits: Bools, child: int, parents: Ints, counts: Ints) -> None:
    """counts[2 j + k]: the samples with the parents in configuration j and the child at k."""
    counts[:] = 0
    for sample in bits:
        counts[2 * _configuration(sample, parents) + sample[child]] += 1


@kernel
def learn_chain(bits: Bools, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """MIMIC: start at the bit of least entropy, and add the one of least entropy given the last."""
    n_samples, n_bits = bits.shape
    n_ln_n = np.zeros(n_samples + 1)
    for count in range(1, n_samples + 1):
        n_ln_n[count] = count * math.log(count)
    parents, order = np.full((n_bits, 1), NONE, np.int32), np.arange(n_bits, dtype=np.int32)
    shuffle(rng, order)  # few samples give many ties
    counts: Ints = np.zeros(4, np.int64)
    last = np.full(1, NONE, np.int32)
    for rank in range(n_bits):
        least, chosen = np.inf, rank
        for place in range(rank, n_bits):
            _count(bits, wide(order[place]), last, counts)
            entropy = n_ln_n[counts[0] + counts[1]] + n_ln_n[counts[2] + counts[3]]
            for cell in counts:
                entropy -= n_ln_n[cell]
            if entropy < least - 1e-9:
                least, chosen = float(entropy), place
        order[rank], order[chosen] = order[chosen], order[rank]
        parents[order[rank], 0], last[0] = last[0], order[rank]
    return parents, order


@routine
def _k2(bits: Bools, child: int, parents: Ints, counts: Ints, ln_factorial: Floats) -> float:
    _count(bits, child, parents, counts)
    score = 0.0
    for key in range(0, len(counts), 2):
        zeros, ones = counts[key], counts[key + 1]
        score += ln_factorial[zeros] + ln_factorial[ones] - ln_factorial[zeros + ones + 1]
    return score


@routine
def _price_parents(
    bits: Bools, child: int, row: Ints, counts: Ints, ln_factorial: Floats, gains: Floats
) -> None:
    """Set `gains[p]`, unless it is ruled out, to the gain in score from adding p to `row`."""
    size, before = count_parents(row), _k2(bits, child, row, counts, ln_factorial)
    for parent in range(len(gains)):
        if size == len(row):
            gains[parent] = -np.inf
        elif gains[parent] > -np.inf:
            row[size] = parent
            gains[parent] = _k2(bits, child, row, counts, ln_factorial) - before
            row[size] = NONE


@routine
def _argmax(values: Floats, start: int) -> int:
    """The place of the largest value; of equal ones, the first from `start` round."""
    best = start
    for turn in range(len(values)):
        place = start + turn - (len(values) if start + turn >= len(values) else 0)
        if values[place] > values[best]:
            best = place
    return best


@kernel
def learn_network(bits: Bools, max_parents: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """BOA: add the arc that most raises the Bayesian Dirichlet (K2) score, while one does."""
    n_samples, n_bits = bits.shape
    ln_factorial = np.zeros(n_samples + 2)
    for count in range(2, n_samples + 2):
        ln_factorial[count] = ln_factorial[count - 1] + math.log(count)
    parents, counts = (
        np.full((n_bits, max_parents), NONE, np.int32),
        np.zeros(2 << max_parents, np.int64),
    )
    gains, best_gain = np.zeros((n_bits, n_bits)), np.zeros(n_bits)
    order, walk = np.arange(n_bits, dtype=np.int32), new_walk(n_bits)
    for child in range(n_bits):
        gains[child, child] = -np.inf
        _price_parents(bits, child, parents[child], counts, ln_factorial, gains[child])
        best_gain[child] = gains[child, _argmax(gains[child], 0)]
    while True:
        child = _argmax(best_gain, random_below(rng, n_bits))
        if best_gain[child] <= 1e-9:
            break
        parent, place = (
            _argmax(gains[child], random_below(rng, n_bits)),
            count_parents(parents[child]),
        )
        parents[child, place], gains[child, parent] = parent, -np.inf
        if find_cycle(parents, order[child : child + 1], walk)[0]:
            parents[child, place] = NONE
        else:
            _price_parents(bits, child, parents[child], counts, ln_factorial, gains[child])
        best_gain[child] = gains[child, _argmax(gains[child], 0)]
    find_cycle(parents, order, walk)
    return parents, walk.finished


@kernel
def sample_bits(
    bits: Bools, parents: Ints, order: Ints, n_samples: int, rng: np.random.Generator
) -> Bools:
    """Draw with the frequencies in `bits`; a configuration never seen gives even odds."""
    samples = np.zeros((n_samples, bits.shape[1]), np.bool_)
    counts = np.zeros(2 << parents.shape[1], np.int64)
    for child in order:
        _count(bits, wide(child), parents[child], counts)
        for sample in samples:
            key = 2 * _configuration(sample, parents[child])
            zeros, ones = counts[key], counts[key + 1]
            sample[child] = rng.random() < (ones / (zeros + ones) if zeros + ones else 0.5)
    return samples
