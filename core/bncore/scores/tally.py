"""Count, for every column, how many of some rows have it set (a positional population count).

Each row is a bitset over the columns of all variables. Carry-save adders (Harley and Seal) sum the
rows, 256 columns at a time, into eight *bit planes*: plane i holds bit i of every column's count.
One pass over a cell's rows thus cross-tabulates the cell with every variable at once.
"""

from bncore.arrays import Unsigned
from bncore.bit_simd import BITS, BYTES, Lanes, add_bytes, broadcast, load, prefetch
from bncore.jit import inlined, routine

_STRIDE = 8  # rows added in each turn of the inner loop
_BATCH = 248  # the largest multiple of the stride that eight bit planes can count
_BLOCKS_AHEAD = 8  # how far to prefetch; the processor cannot track so many rows by itself


@inlined
def _add_three(first: Lanes, second: Lanes, third: Lanes) -> tuple[Lanes, Lanes]:
    """Add three bit vectors position by position, and return the sum bits and the carry bits."""
    partial = first ^ second
    return partial ^ third, (first & second) | (partial & third)


@inlined
def _swap_bits(low: Lanes, high: Lanes, distance: int, mask: int) -> tuple[Lanes, Lanes]:
    """Exchange the `mask` bits of `high` with the bits `distance` further up in `low`.

    This is one butterfly step in transposing the 8 x 8 bit matrix at each byte of eight planes.
    """
    shift = broadcast(distance)
    moved = ((low >> shift) ^ high) & broadcast(mask)
    return low ^ (moved << shift), high ^ moved


@inlined
def _transpose_four(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Do the first two of the three stages of the bit transposition, on four planes."""
    a, b = _swap_bits(a, b, 1, 0x5555555555555555)
    c, d = _swap_bits(c, d, 1, 0x5555555555555555)
    a, c = _swap_bits(a, c, 2, 0x3333333333333333)
    b, d = _swap_bits(b, d, 2, 0x3333333333333333)
    return a, b, c, d


@inlined
def _add_planes(planes: tuple[Lanes, ...], counts: Unsigned, offset: int) -> None:
    """Turn eight bit planes into 256 counts, and add those to `counts` from `offset` on."""
    low = _transpose_four(planes[0], planes[1], planes[2], planes[3])
    high = _transpose_four(planes[4], planes[5], planes[6], planes[7])
    for bit in range(4):
        lower, upper = _swap_bits(low[bit], high[bit], 4, 0x0F0F0F0F0F0F0F0F)
        add_bytes(counts, offset + bit * BYTES, lower)
        add_bytes(counts, offset + (bit + 4) * BYTES, upper)


@inlined
def _add_four_rows(
    bitsets: Unsigned, block: int, rows: Unsigned, at: int, ones: Lanes, twos: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Add `rows[at : at + 4]` to the two lowest planes; also return the carry into the third."""
    width = bitsets.shape[1] * BYTES
    start = block * BYTES
    a, b = load(bitsets, start + rows[at] * width), load(bitsets, start + rows[at + 1] * width)
    c, d = load(bitsets, start + rows[at + 2] * width), load(bitsets, start + rows[at + 3] * width)
    ones, first_carry = _add_three(a, b, ones)
    ones, second_carry = _add_three(c, d, ones)
    twos, carry = _add_three(first_carry, second_carry, twos)
    return ones, twos, carry


@inlined
def _sum_batch(bitsets: Unsigned, block: int, rows: Unsigned) -> tuple[Lanes, ...]:
    """Return the bit planes of the sum of `rows`, whose number is a multiple of 8 up to 248.

    Each plane is named after the value of its bit.
    """
    p1 = p2 = p4 = p8 = p16 = p32 = p64 = p128 = broadcast(0)
    for stride in range(len(rows) // _STRIDE):
        p1, p2, first_carry = _add_four_rows(bitsets, block, rows, stride * _STRIDE, p1, p2)
        p1, p2, second_carry = _add_four_rows(bitsets, block, rows, stride * _STRIDE + 4, p1, p2)
        p4, carry = _add_three(first_carry, second_carry, p4)
        p8, carry = p8 ^ carry, p8 & carry
        p16, carry = p16 ^ carry, p16 & carry
        p32, carry = p32 ^ carry, p32 & carry
        p64, carry = p64 ^ carry, p64 & carry
        p128 = p128 ^ carry
    return p1, p2, p4, p8, p16, p32, p64, p128


@routine
def tally(bitsets: Unsigned, rows: Unsigned, padded: Unsigned, counts: Unsigned) -> None:
    """Add to `counts[c]` the number of `rows` with column c set.

    `counts` spans whole blocks of columns. `padded` is scratch space for 248 rows.
    """
    zero_row = len(bitsets) - 1
    for start in range(0, len(rows), _BATCH):
        batch = rows[start : start + _BATCH]
        size = len(batch)
        if size % _STRIDE:
            for index in range(size):
                padded[index] = batch[index]
            for index in range(size, size + -size % _STRIDE):
                padded[index] = zero_row
            batch = padded[: size + -size % _STRIDE]
        n_blocks = len(counts) // BITS
        for block in range(n_blocks):
            if block % 2 == 0 and block + _BLOCKS_AHEAD < n_blocks:
                for row in batch:
                    prefetch(bitsets, (row * bitsets.shape[1] + block + _BLOCKS_AHEAD) * BYTES)
            _add_planes(_sum_batch(bitsets, block, batch), counts, block * BITS)
