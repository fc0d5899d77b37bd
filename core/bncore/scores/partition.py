"""Sort the rows into the cells of a family's contingency table."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints, Unsigned
from bncore.jit import inlined, routine
from bncore.references import by_reference

_KEYS = 1 << 16  # the number of distinct 16-bit sort keys
_WAYS = 4  # the number of parts of the table that are sorted side by side


@by_reference
class Partition(NamedTuple):
    """The rows grouped by cell, and the cells grouped by configuration of the parents.

    Only cells and configurations that occur in the data are listed.
    """

    rows: Unsigned  # (rows,)
    cell_start: Ints  # index into `rows`
    configuration_start: Ints  # index into `cell_start`
    keys: Unsigned  # This field and the next two are scratch space for sorting.
    histogram: Unsigned
    unsorted: Unsigned


def new_partition(n_rows: int) -> Partition:
    """Allocate a partition for a table of `n_rows`."""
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
    """Return the number of configurations of the parents, as a float since it can exceed 2^63."""
    product = 1.0
    for parent in parents:
        product *= arity[parent]
    return product


@inlined
def _accumulate(counts: Unsigned) -> None:
    """Replace each count by the sum of those before it."""
    total = 0
    for key in range(len(counts)):
        count = counts[key]
        counts[key] = total
        total += count


@inlined
def _sort_by_key(keys: Unsigned, places: Unsigned, rows: Unsigned) -> None:
    """Write the row numbers to `rows` in order of their keys, by a counting sort.

    The four quarters of the table are handled side by side. Each has keys of its own, and all loads
    come before the stores, so the processor can overlap the four. Afterwards `places` holds the end
    of each key's rows.
    """
    quarter = len(keys) // _WAYS
    first = keys[:quarter]
    second = keys[quarter:]
    third = keys[2 * quarter :]
    fourth = keys[3 * quarter :]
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
    """Partition the rows by one counting sort, on a key that encodes the whole family's states."""
    keys = into.keys
    n_rows = codes.shape[1]
    quarter = len(keys) // _WAYS
    for way in range(_WAYS):
        keys[way * quarter : (way + 1) * quarter] = way
    n_keys = _WAYS
    for turn in range(len(parents) + 1):
        node = parents[turn - 1] if turn else child
        states = codes[node]
        weight = np.uint16(n_keys)
        for row in range(n_rows):
            keys[row] += weight * states[row]
        n_keys *= arity[node]
    # The padding and the rows left out get the highest keys, so they fall outside every cell.
    for row in range(n_rows, len(keys)):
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
    """Partition the rows by one stable sort for each variable, if 16-bit keys are too short."""
    rows = into.rows
    n_rows = 0
    for row in range(codes.shape[1]):
        if row - n_rows == len(left_out) or row != left_out[row - n_rows]:
            rows[n_rows] = row
            n_rows += 1
    for turn in range(len(parents) + 1):
        node = parents[turn - 1] if turn else child
        states = codes[node]
        places = into.histogram[: arity[node]]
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
    """Sort all rows except `left_out` into the family's cells, and store the result in `into`.

    Returns the number of parent configurations that occur, and the work done.
    """
    n_keys = _WAYS * arity[child] * count_configurations(arity, parents)
    n_rows = codes.shape[1]
    if n_keys < _KEYS:
        work = 1.5 * (n_rows + n_keys)
        return _split_at_once(codes, arity, child, parents, left_out, into), work
    work = 3.0 * n_rows * (len(parents) + 1)
    return _split_in_turn(codes, arity, child, parents, left_out, into), work
