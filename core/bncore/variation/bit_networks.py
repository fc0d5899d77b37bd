"""Learn and sample Bayesian networks over bits, which are the models of MIMIC and BOA.

Each bit says whether a graph has one arc, and `bits` has shape (samples, bits). A model consists of
each bit's parents and a topological order in which to sample the bits.
"""

import math

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.graphs.dag import NONE, count_parents, find_cycle, new_walk, random_below, shuffle
from bncore.jit import kernel, routine, wide


@routine
def _configuration(sample: Bools, parents: Ints) -> int:
    """Return the values of the parent bits in one sample, read as a binary number."""
    key = 0
    for parent in parents:
        if parent != NONE:
            key = 2 * key + sample[parent]
    return key


@routine
def _count(bits: Bools, child: int, parents: Ints, counts: Ints) -> None:
    """Set `counts[2 j + k]` to the number of samples with parent configuration j and child k."""
    counts[:] = 0
    for sample in bits:
        counts[2 * _configuration(sample, parents) + sample[child]] += 1


@kernel
def learn_chain(bits: Bools, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Learn MIMIC's chain, and return its parent lists and order.

    The chain starts at the bit with the lowest entropy. Each next bit is the one with the lowest
    conditional entropy given the previous bit.
    """
    n_samples, n_bits = bits.shape
    n_ln_n = np.zeros(n_samples + 1)
    for count in range(1, n_samples + 1):
        n_ln_n[count] = count * math.log(count)
    parents = np.full((n_bits, 1), NONE, np.int32)
    order = np.arange(n_bits, dtype=np.int32)
    shuffle(rng, order)  # a few samples give many ties, which must not favour any bit
    counts: Ints = np.zeros(4, np.int64)
    last = np.full(1, NONE, np.int32)
    for step in range(n_bits):
        min_entropy = np.inf
        chosen = step
        for place in range(step, n_bits):
            _count(bits, wide(order[place]), last, counts)
            entropy = n_ln_n[counts[0] + counts[1]] + n_ln_n[counts[2] + counts[3]]
            for cell in counts:
                entropy -= n_ln_n[cell]
            if entropy < min_entropy - 1e-9:
                min_entropy = float(entropy)
                chosen = place
        order[step], order[chosen] = order[chosen], order[step]
        parents[order[step], 0] = last[0]
        last[0] = order[step]
    return parents, order


@routine
def _k2(bits: Bools, child: int, parents: Ints, counts: Ints, ln_factorial: Floats) -> float:
    """Return the K2 score of a bit given its parents. `counts` is scratch space."""
    _count(bits, child, parents, counts)
    score = 0.0
    for key in range(0, len(counts), 2):
        zeros = counts[key]
        ones = counts[key + 1]
        score += ln_factorial[zeros] + ln_factorial[ones] - ln_factorial[zeros + ones + 1]
    return score


@routine
def _update_gains(
    bits: Bools, child: int, row: Ints, counts: Ints, ln_factorial: Floats, gains: Floats
) -> None:
    """Set each `gains[p]` to the gain from adding parent p to `row`. Minus infinity rules p out."""
    size = count_parents(row)
    before = _k2(bits, child, row, counts, ln_factorial)
    for parent in range(len(gains)):
        if size == len(row):
            gains[parent] = -np.inf
        elif gains[parent] > -np.inf:
            row[size] = parent
            gains[parent] = _k2(bits, child, row, counts, ln_factorial) - before
            row[size] = NONE


@routine
def _argmax(values: Floats, start: int) -> int:
    """Return the index of the maximum. A tie goes to the first from `start` on, wrapping round."""
    best = start
    for turn in range(len(values)):
        place = start + turn - (len(values) if start + turn >= len(values) else 0)
        if values[place] > values[best]:
            best = place
    return best


@kernel
def learn_network(bits: Bools, max_parents: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Learn BOA's network, and return its parent lists and a topological order.

    The arc that most raises the K2 score is added repeatedly, until no arc raises it.
    """
    n_samples, n_bits = bits.shape
    ln_factorial = np.zeros(n_samples + 2)
    for count in range(2, n_samples + 2):
        ln_factorial[count] = ln_factorial[count - 1] + math.log(count)
    parents = np.full((n_bits, max_parents), NONE, np.int32)
    counts = np.zeros(2 << max_parents, np.int64)
    gains = np.zeros((n_bits, n_bits))
    best_gain = np.zeros(n_bits)
    order = np.arange(n_bits, dtype=np.int32)
    walk = new_walk(n_bits)
    for child in range(n_bits):
        gains[child, child] = -np.inf
        _update_gains(bits, child, parents[child], counts, ln_factorial, gains[child])
        best_gain[child] = gains[child, _argmax(gains[child], 0)]
    while True:
        child = _argmax(best_gain, random_below(rng, n_bits))
        if best_gain[child] <= 1e-9:
            break
        parent = _argmax(gains[child], random_below(rng, n_bits))
        place = count_parents(parents[child])
        parents[child, place] = parent
        gains[child, parent] = -np.inf
        if find_cycle(parents, order[child : child + 1], walk)[0]:
            parents[child, place] = NONE
        else:
            _update_gains(bits, child, parents[child], counts, ln_factorial, gains[child])
        best_gain[child] = gains[child, _argmax(gains[child], 0)]
    find_cycle(parents, order, walk)
    return parents, walk.finished


@kernel
def sample_bits(
    bits: Bools, parents: Ints, order: Ints, n_samples: int, rng: np.random.Generator
) -> Bools:
    """Draw samples from a model, with the conditional frequencies that `bits` has.

    A configuration of the parents that does not occur in `bits` gives a probability of one half.
    """
    samples = np.zeros((n_samples, bits.shape[1]), np.bool_)
    counts = np.zeros(2 << parents.shape[1], np.int64)
    for child in order:
        _count(bits, wide(child), parents[child], counts)
        for sample in samples:
            key = 2 * _configuration(sample, parents[child])
            zeros = counts[key]
            ones = counts[key + 1]
            sample[child] = rng.random() < (ones / (zeros + ones) if zeros + ones else 0.5)
    return samples
