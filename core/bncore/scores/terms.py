"""The function of a count that every categorical score sums, and lookup tables of its values.

With a Dirichlet pseudo-count a > 0, called the *prior*, the term of a count n is lnΓ(n + a) -
lnΓ(a). A prior of 0 stands for maximum likelihood, whose term is n ln n.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from bncore.jit import inlined, routine, wide
from bncore.references import by_reference

_MAX_TABLE_LENGTH = 1 << 15
_UNUSED = -1.0


@by_reference
class TermTables(NamedTuple):
    """Lookup tables of terms, found by hashing the prior, and filled only as far as needed."""

    priors: Floats  # (tables,) the prior of each table, or _UNUSED
    filled: Ints  # (tables,) the number of valid entries
    values: Floats  # (tables, length) the term of each count
    logarithms: Floats  # (length,) the logarithm of each count


def new_term_tables(n_rows: int, n_bytes: int) -> TermTables:
    """Allocate as many empty tables as fit in `n_bytes`, from 2 to 4,096."""
    length = min(n_rows + 1, _MAX_TABLE_LENGTH)
    n_tables = int(np.clip(n_bytes // (8 * length), 2, 4096))
    priors = np.full(n_tables, _UNUSED)
    filled = np.zeros(n_tables, np.int64)
    logarithms = np.log(np.arange(length).clip(1))
    return TermTables(priors, filled, np.zeros((n_tables, length)), logarithms)


@inlined
def term(prior: float, count: int) -> float:
    """Compute the term of a count directly, without a table."""
    if count == 0:
        return 0.0
    if prior == 0:
        return count * math.log(count)
    return math.lgamma(count + prior) - math.lgamma(prior)


@routine
def _extend_table(values: Floats, logarithms: Floats, prior: float, start: int) -> None:
    """Fill `values` from the count `start` on, by term(n) = term(n - 1) + ln(n - 1 + prior).

    BDeu needs a table for each size of family, so this must be quick. For all but the first counts,
    the logarithm comes from the tabulated ln(n - 1) and a series for ln(1 + prior / (n - 1)).
    """
    start = max(start, 1)
    if prior == 0:
        for count in range(start, len(values)):
            values[count] = count * logarithms[count]
        return
    total = values[start - 1]
    series_start = min(max(start, 2 + int(1000 * prior)), len(values))
    for count in range(start, series_start):
        values[count] = total = total + math.log(count - 1 + prior)
    for count in range(np.uint64(series_start), np.uint64(len(values))):
        before = count - np.uint64(1)
        ratio = prior / before  # below 0.001, where three terms of ln(1 + x) are exact enough
        values[count] = total = total + (
            logarithms[before] + ratio * (1 - ratio * (0.5 - ratio * (1 / 3)))
        )


@inlined
def table_for(tables: TermTables, prior: float, largest: int) -> int:
    """Return the index of a table for `prior` that is filled up to the count `largest`.

    Returns -1 if the tables are too short. If eight probes find no room, another prior is evicted.
    """
    if largest >= tables.values.shape[1]:
        return -1
    n_tables = len(tables.priors)
    home = (int(np.float64(prior).view(np.int64)) * 0x2545F4914F6CDD1D >> 40) & 0xFFFFFF
    for probe in range(8):
        index = ((home * n_tables >> 24) + probe) % n_tables
        if tables.priors[index] == prior or tables.priors[index] == _UNUSED:
            break
    if tables.priors[index] != prior:
        tables.priors[index] = prior
        tables.filled[index] = 0
    if tables.filled[index] <= largest:
        _extend_table(
            tables.values[index, : largest + 1], tables.logarithms, prior, tables.filled[index]
        )
        tables.filled[index] = largest + 1
    return index


@inlined
def lookup_term(tables: TermTables, prior: float, count: int) -> float:
    """Return the term of a count, from a table if the count is small enough."""
    index = table_for(tables, prior, count)
    return term(prior, count) if index < 0 else tables.values[index, count]


@inlined
def _add_tabulated(
    values: Floats, n_rows: int, width: int, sign: float, counts: Unsigned, sums: Floats
) -> None:
    """Do the work of `add_terms` with the lookup table `values`."""
    for place in range(np.uint64(len(sums))):
        rest = np.uint64(n_rows)
        total = 0.0
        for state in range(np.uint64(width)):
            count = counts[place * np.uint64(width) + state]
            rest = rest - count
            total = total + values[count]
        sums[place] += sign * (total + values[rest])


@routine
def add_terms(
    tables: TermTables,
    prior: float,
    n_rows: int,
    width: int,
    sign: float,
    counts: Unsigned,
    sums: Floats,
) -> None:
    """Add to `sums[v]`, for each variable v of a band, `sign` times the terms of its state counts.

    Each variable has `width` consecutive entries of `counts`. The count of its last state is what
    remains of `n_rows`.
    """
    index = table_for(tables, prior, n_rows)
    if index < 0:
        for place in range(len(sums)):
            rest = n_rows
            for count in counts[place * width : (place + 1) * width]:
                sums[place] += sign * term(prior, wide(count))
                rest -= wide(count)
            sums[place] += sign * term(prior, rest)
    elif width == 1:  # as a constant, the width lets the compiler unroll the loop
        _add_tabulated(tables.values[index], n_rows, wide(1), sign, counts, sums)
    elif width == 2:
        _add_tabulated(tables.values[index], n_rows, wide(2), sign, counts, sums)
    else:
        _add_tabulated(tables.values[index], n_rows, width, sign, counts, sums)
