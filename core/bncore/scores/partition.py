"""Sort the rows into the cells of a family's contingency table."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints, Unsigned
from bncore.jit import inlined, routine

_KEYS = 1 << 16
_WAYS = 4


class Partition(NamedTuple):
    """Rows grouped by cell, and cells by configuration of the parents. None is empty."""

    rows: Unsigned  # (rows,)
    cell_start: Ints  # index into `rows`
    configuration_start: Ints  # index into `cell_start`
    keys: Unsigned  # scratch, as are the next two
    histogram: Unsigned
    unsorted: Unsigned


def new_partition(n_rows: int) -> Partition:
    n_padded = n_rows + -n_rows % _WAYS
    return Partition(
        rows=np.zeros(n_padded, np.uint32),
        cell_start=np.zeros(n_rows + 1, np.int32),
        configuration_start=np.zeros(n_rows + 1, np.int32),
        keys=np.zeros(n_padded, np.uint16),
        histogram=np.zeros(_KEYS, np.uint32),
        unsorted=np.zeros(n_rows, np.uint32),
    )


@inlined
def count_configurations(arity: Ints, parents: Ints) -> float:
    """A float, since the product can pass 2^63."""
    product = 1.0
    for parent in parents:
        product *= arity[parent]
    return product


@inlined
def _accumulate(counts: Unsigned) -> None:
    """Replace each count by the sum of those before it."""
    total = 0
    for key in range(len(counts)):
        counts[key], total = total, total + counts[key]


@inlined
def _sort_by_key(keys: Unsigned, places: Unsigned, rows: Unsigned) -> None:
    """A counting sort of the four quarters of the table side by side.

    Each quarter has its own keys, and all loads come before the stores, so the four do not wait
    for one another. Leaves in `places` the end of each key's rows.
    """
    quarter = len(keys) // _WAYS
    first, second = keys[:quarter], keys[quarter:]
    third, fourth = keys[2 * quarter :], keys[3 * quarter :]
    places[:] = 0
    for row in range(quarter):
        a, b, c, d = first[row], second[row], third[row], fourth[row]
        at_a, at_b, at_c, at_d = places[a], places[b], places[c], places[d]
        places[a], places[b], places[c], places[d] = at_a + 1, at_b + 1, at_c + 1, at_d + 1
    _accumulate(places)
    for row in range(quarter):
        a, b, c, d = first[row], second[row], third[row], fourth[row]
        at_a, at_b, at_c, at_d = places[a], places[b], places[c], places[d]
        places[a], places[b], places[c], places[d] = at_a + 1, at_b + 1, at_c + 1, at_d + 1
        rows[at_a], rows[at_b] = row, row + quarter
        rows[at_c], rows[at_d] = row + 2 * quarter, row + 3 * quarter


@routine
def _split_at_once(
    codes: Unsigned, arity: Ints, child: int, parents: Ints, left_out: Unsigned, into: Partition
) -> int:
    """One counting sort on a key that holds the whole family."""
    keys, n_rows = into.keys, codes.shape[1]
    quarter = len(keys) // _WAYS
    for way in range(_WAYS):
        keys[way * quarter : (way + 1) * quarter] = way
    n_keys = _WAYS
    for turn in range(len(parents) + 1):
        node = parents[turn - 1] if turn else child
        states, weight = codes[node], np.uint16(n_keys)
        for row in range(n_rows):
            keys[row] += weight * states[row]
        n_keys *= arity[node]
    for row in range(n_rows, len(keys)):  # the padding sorts last, as do the rows left out
        keys[row] = n_keys + row // quarter
    for row in left_out:
        keys[row] = n_keys + row // quarter
    _sort_by_key(keys, into.histogram[: n_keys + _WAYS], into.rows)

    n_cells = n_configurations = 0
    for first_key in range(0, n_keys, _WAYS * arity[child]):
        for state in range(arity[child]):
            end = into.histogram[first_key + _WAYS * state + _WAYS - 1]
            if end > into.cell_start[n_cells]:
                n_cells += 1
                into.cell_start[n_cells] = end
        if n_cells > into.configuration_start[n_configurations]:
            n_configurations += 1
            into.configuration_start[n_configurations] = n_cells
    return n_configurations


@routine
def _split_in_turn(
    codes: Unsigned, arity: Ints, child: int, parents: Ints, left_out: Unsigned, into: Partition
) -> int:
    """One stable counting sort for each variable, for families with too many cells to key."""
    rows, n_rows = into.rows, 0
    for row in range(codes.shape[1]):
        if row - n_rows == len(left_out) or row != left_out[row - n_rows]:
            rows[n_rows] = row
            n_rows += 1
    for turn in range(len(parents) + 1):
        node = parents[turn - 1] if turn else child
        states, places = codes[node], into.histogram[: arity[node]]
        places[:] = 0
        for index in range(n_rows):
            into.unsorted[index] = rows[index]
            places[states[rows[index]]] += 1
        _accumulate(places)
        for row in into.unsorted[:n_rows]:
            rows[places[states[row]]] = row
            places[states[row]] += 1

    n_cells = n_configurations = 0
    for end in range(1, n_rows + 1):
        ends_configuration = end == n_rows
        for parent in parents:
            if ends_configuration:
                break
            ends_configuration = codes[parent, rows[end]] != codes[parent, rows[end - 1]]
        if ends_configuration or codes[child, rows[end]] != codes[child, rows[end - 1]]:
            n_cells += 1
            into.cell_start[n_cells] = end
        if ends_configuration:
            n_configurations += 1
            into.configuration_start[n_configurations] = n_cells
    return n_configurations


@inlined
def split(
    codes: Unsigned, arity: Ints, child: int, parents: Ints, left_out: Unsigned, into: Partition
) -> tuple[int, float]:
    """Partition the other rows by the family; return the configurations seen, and the work done."""
    n_keys = _WAYS * arity[child] * count_configurations(arity, parents)
    n_rows = codes.shape[1]
    if n_keys < _KEYS:
        return _split_at_once(codes, arity, child, parents, left_out, into), 1.5 * (n_rows + n_keys)
    return _split_in_turn(codes, arity, child, parents, left_out, into), 3.0 * n_rows * (
        len(parents) + 1
    )
