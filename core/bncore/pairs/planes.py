"""Categorical variables as bitsets over the rows, for cross-tabulating 16 variables with 16 others.

The variables are taken in *groups* of 16, and a variable's *lane* is its place in its group. A
*plane* holds one state of all the variables of a group: for each run of 32 rows it has 16 words,
which fill one 512-bit vector. The last state of a group has no plane, since its counts follow from
the others. A variable with fewer states than its group has counts of zero for the rest.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bncore.arrays import Ints, Singles, Unsigned
from bncore.float_simd import WIDTH, aligned_zeros

LANES = WIDTH
WORD_BITS = 32

_WORD = ir.IntType(WORD_BITS)
_WORDS = ir.VectorType(_WORD, LANES)
_COUNTS = ir.VectorType(ir.FloatType(), LANES)


class Planes(NamedTuple):
    """The bitsets of all groups. Lanes beyond the last variable hold a constant."""

    bits: Unsigned  # (planes + 1, words, lanes) uint32; the extra plane has every bit set
    first_plane: Ints  # (groups,)
    arity: Ints  # (groups, lanes): the number of states
    totals: Singles  # (groups, states, lanes): the number of rows in each state


def count_words(n_rows: int) -> int:
    """Return the number of words in one variable's bitset."""
    return -(-n_rows // WORD_BITS)


def in_groups(values: Ints, padding: int) -> Ints:
    """Arrange one value for each variable in the shape (groups, lanes)."""
    return np.append(values, np.full(-len(values) % LANES, padding)).reshape(-1, LANES)


def build_planes(columns: list[Unsigned], arity: Ints) -> Planes:
    """Lay out the state codes of some variables, which are grouped in the order given."""
    n_rows = len(columns[0])
    n_words = count_words(n_rows)
    arity = in_groups(arity, 1)
    n_planes = arity.max(axis=1) - 1
    first_plane = np.cumsum(n_planes) - n_planes
    bits = aligned_zeros(int(n_planes.sum()) + 1, n_words, LANES).view(np.uint32)
    bits[-1] = np.iinfo(np.uint32).max
    totals = np.zeros((len(arity), arity.max(), LANES), np.float32)
    is_in_state = np.zeros((LANES, n_words * WORD_BITS), np.bool_)
    for group in range(len(arity)):
        members = columns[group * LANES : (group + 1) * LANES]
        codes = np.zeros((LANES, n_rows), np.uint16)
        codes[: len(members)] = members
        for state in range(n_planes[group] + 1):
            np.equal(codes, state, out=is_in_state[:, :n_rows])
            words = np.packbits(is_in_state, axis=1).view(np.uint32)
            totals[group, state] = np.bitwise_count(words).sum(axis=1)
            if state < n_planes[group]:
                bits[first_plane[group] + state] = words.T
    return Planes(bits, first_plane, arity, totals)


@intrinsic
def count_common_rows(
    _: Any, bits: Any, mask: Any, lane: Any, first: Any, second: Any, counts: Any, offset: Any
) -> Any:
    """Cross-tabulate the planes `first` and `second`, within one lane of the plane `mask`.

    Element `offset + 16 i + j` of the float32 array `counts` becomes the number of those rows that
    are in lane i of `first` and in lane j of `second`.

    The 256 sums stay in 16 vector registers, and 512 bits take one AND, one population count and
    one addition. These are LLVM vectors, which become the instructions that the processor has.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        planes = context.make_array(signature.args[0])(context, builder, arguments[0])
        output = context.make_array(signature.args[5])(context, builder, arguments[5])
        n_words = builder.extract_value(planes.shape, 1)
        index = n_words.type
        kind = ir.FunctionType(_WORDS, [_WORDS])
        name = f"llvm.ctpop.v{LANES}i{WORD_BITS}"
        population_count = cgutils.get_or_insert_function(builder.module, kind, name)

        def address(plane: Any, word: Any) -> Any:
            vector = builder.add(builder.mul(plane, n_words), word)
            return builder.gep(planes.data, [builder.mul(vector, index(LANES))])

        def in_every_lane(vector: Any, place: Any) -> Any:
            word = builder.load(builder.gep(vector, [place]))
            single = builder.insert_element(_WORDS(None), word, _WORD(0))
            return builder.shuffle_vector(single, single, _WORDS(None))

        sums = [cgutils.alloca_once_value(builder, _WORDS(None)) for _ in range(LANES)]
        with cgutils.for_range(builder, n_words) as loop:
            selected = in_every_lane(address(arguments[1], loop.index), arguments[2])
            across = builder.bitcast(address(arguments[4], loop.index), _WORDS.as_pointer())
            selected = builder.and_(selected, builder.load(across, align=4))
            down = address(arguments[3], loop.index)
            for place, total in enumerate(sums):
                common = builder.and_(selected, in_every_lane(down, index(place)))
                added = builder.call(population_count, [common])
                builder.store(builder.add(builder.load(total), added), total)
        start = builder.bitcast(builder.gep(output.data, [arguments[6]]), _COUNTS.as_pointer())
        for place, total in enumerate(sums):
            as_floats = builder.sitofp(builder.load(total), _COUNTS)
            builder.store(as_floats, builder.gep(start, [index(place)]), align=4)

    integer = types.int64
    return types.none(bits, integer, integer, integer, integer, counts, integer), emit
