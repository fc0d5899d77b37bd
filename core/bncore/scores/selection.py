"""Count rows against a few candidate parents, at a cost independent of the table's width."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints, Unsigned
from bncore.bit_simd import count_bits
from bncore.jit import inlined, routine, wide
from bncore.references import by_reference
from bncore.scores.table import Bands, BitTable, row_words


@by_reference
class Selection(NamedTuple):
    """The columns of some variables, laid out in bands as if the table had no other variables."""

    columns: Ints  # the index in the whole table of each selected column
    bands: Bands
    totals: Unsigned  # the number of rows in each selected column
    mask: Ints  # scratch space: a bitset of the rows of one cell


def new_selection(table: BitTable) -> Selection:
    """Allocate a selection that can hold any of the table's variables."""
    return Selection(
        np.zeros(len(table.column_totals), np.int64),
        Bands(np.zeros_like(table.band_places), np.zeros_like(table.band_columns)),
        np.zeros_like(table.column_totals),
        np.zeros(row_words(table.codes.shape[1]), np.int64),
    )


@routine
def select(table: BitTable, nodes: Ints, selection: Selection) -> None:
    """Fill `selection` with the columns of `nodes`, which are sorted in place into band order."""
    for end in range(1, len(nodes)):
        node = nodes[end]
        place = end
        while place and table.place[nodes[place - 1]] > table.place[node]:
            nodes[place] = nodes[place - 1]
            place -= 1
        nodes[place] = node
    bands = selection.bands
    n_columns = 0
    band = 0
    for place, node in enumerate(nodes):
        while table.band_arity[band] < table.arity[node]:
            band += 1
            bands.first_place[band] = place
            bands.first_column[band] = n_columns
        first = table.first_column[node]
        for column in range(first, first + table.arity[node] - 1):
            selection.columns[n_columns] = column
            selection.totals[n_columns] = table.column_totals[column]
            n_columns += 1
    bands.first_place[band + 1 :] = len(nodes)
    bands.first_column[band + 1 :] = n_columns


@inlined
def _count_common(first: Ints, second: Ints) -> int:
    """Return the size of the intersection of two bitsets."""
    count = 0
    for word in range(len(first)):
        count += count_bits(first[word] & second[word])
    return count


@routine
def count_selected(by_column: Ints, selection: Selection, rows: Unsigned, counts: Unsigned) -> None:
    """Add to `counts[c]` the number of `rows` in the selection's column c."""
    mask = selection.mask
    mask[:] = 0
    for row in rows:
        mask[row >> 6] |= 1 << wide(row & 63)
    for place in range(len(counts)):
        counts[place] += _count_common(mask, by_column[selection.columns[place]])
