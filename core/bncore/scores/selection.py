"""Count against a few chosen variables, at a cost that does not grow with the table's width."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints, Unsigned
from bncore.graphs.dag import NONE
from bncore.jit import inlined, routine, wide
from bncore.lanes import count_bits
from bncore.scores.table import Table, row_words


class Selection(NamedTuple):
    """The columns of some variables, in the table's order, as if they were all of it."""

    columns: Ints  # the table's; NONE for a variable's last, which is got by subtraction
    band_start: Ints
    totals: Unsigned
    mask: Ints  # scratch: the rows of one cell


def new_selection(table: Table) -> Selection:
    return Selection(
        np.zeros(len(table.column_totals), np.int64),
        np.zeros_like(table.band_start),
        np.zeros_like(table.column_totals),
        np.zeros(row_words(table.codes.shape[1]), np.int64),
    )


@routine
def select(table: Table, nodes: Ints, selection: Selection) -> None:
    """Sorts `nodes` by their columns."""
    for end in range(1, len(nodes)):
        node, place = nodes[end], end
        while place and table.first_column[nodes[place - 1]] > table.first_column[node]:
            nodes[place] = nodes[place - 1]
            place -= 1
        nodes[place] = node
    n_columns = band = 0
    for node in nodes:
        while table.band_arity[band] < table.arity[node]:
            band += 1
            selection.band_start[band] = n_columns
        for column in range(table.first_column[node], table.first_column[node] + table.arity[node]):
            selection.columns[n_columns] = column
            selection.totals[n_columns] = table.column_totals[column]
            n_columns += 1
        selection.columns[n_columns - 1] = NONE
    selection.band_start[band + 1 :] = n_columns


@inlined
def _count_common(first: Ints, second: Ints) -> int:
    count = 0
    for word in range(len(first)):
        count += count_bits(first[word] & second[word])
    return count


@routine
def count_selected(by_column: Ints, selection: Selection, rows: Unsigned, counts: Unsigned) -> None:
    """Add to `counts[c]` the number of `rows` in the selection's column c."""
    mask, rest = selection.mask, len(rows)
    mask[:] = 0
    for row in rows:
        mask[row >> 6] |= 1 << wide(row & 63)
    for place in range(len(counts)):
        column = selection.columns[place]
        count = rest if column == NONE else _count_common(mask, by_column[column])
        rest = len(rows) if column == NONE else rest - count
        counts[place] += count
