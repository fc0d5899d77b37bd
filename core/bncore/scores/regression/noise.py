"""The likelihood of residuals under a normal density, and under one that is estimated from them.

The estimate is a kernel density of asinh(residual / scale), which reaches into heavy tails. Each
row is left out of its own density, so that the likelihood is not that of an overfitted model.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Singles
from bncore.float_simd import (
    CHUNK,
    WIDTH,
    absolute,
    aligned_zeros,
    chunk,
    copy_sign,
    filled,
    largest,
    load,
    log,
    maximum,
    minimum,
    sqrt,
    store,
    total,
)
from bncore.jit import routine
from bncore.references import by_reference
from bncore.scores.regression.backfitting import TINY

BINS = 128
_REACH = 40  # of the kernel, in bins at the most
_BANDWIDTHS = (0.8, 0.35)  # times the standard deviation, and rows^(-1/5)
_NARROWEST = 0.65  # bandwidth, in bins or in steps between recorded values
LONE_ROW = 0.2  # the density at a row with no neighbours, times the rows
# A Jarque-Bera statistic that normal residuals pass with a chance of 0.05. Below it, the estimated
# density does not repay its penalty.
_NORMAL_ENOUGH = 6.0


@by_reference
class Histogram(NamedTuple):
    """Scratch space."""

    positions: Singles  # (slots,) of the residuals, in bins
    counts: Singles  # with `_REACH` empty bins at each end
    kernel: Singles


def new_histogram(n_slots: int) -> Histogram:
    return Histogram(
        aligned_zeros(n_slots),
        aligned_zeros(BINS + 2 * _REACH),
        aligned_zeros(_REACH),
    )


@routine
def residual_moments(
    residuals: Singles, present: Singles, n_slots: int, n_rows: int
) -> tuple[float, float, float, float]:
    """Return the mean square, the mean size, the skewness and the excess kurtosis."""
    size = variance = third = fourth = 0.0
    for start in range(0, n_slots, CHUNK):
        sizes = squares = cubes = fourths = filled(0.0)
        for slot in chunk(start, n_slots):
            values = load(residuals, slot) * load(present, slot)
            square = values * values
            sizes += absolute(values)
            squares += square
            cubes += square * values
            fourths += square * square
        size += total(sizes) / n_rows
        variance += total(squares) / n_rows
        third += total(cubes) / n_rows
        fourth += total(fourths) / n_rows
    variance += TINY
    return variance, size, third / variance**1.5, fourth / variance**2 - 3


@routine
def _robust_scale(residuals: Singles, trust: Singles, n_slots: int, n_rows: int) -> float:
    """Return about twice the residuals' typical size, by a mean that heavy tails leave finite."""
    roots = filled(0.0)
    for slot in range(0, n_slots, WIDTH):
        roots += sqrt(absolute(load(residuals, slot))) * load(trust, slot)
    return 2.4 * (total(roots) / n_rows) ** 2 + 1e-20


@routine
def _compress(
    residuals: Singles, present: Singles, n_slots: int, scale: float, compressed: Singles
) -> tuple[float, float, float, float]:
    """Set `compressed` to asinh(residual / scale).

    Returns its least and greatest value, its sum of squares, and the sum of its log slopes.
    """
    low = high = squares = filled(0.0)
    log_slope = 0.0
    for start in range(0, n_slots, CHUNK):
        log_slopes = filled(0.0)
        for slot in chunk(start, n_slots):
            values = load(residuals, slot) * load(present, slot) * (1 / scale)
            root = sqrt(values * values + 1.0)
            values = copy_sign(log(absolute(values) + root), values)
            store(compressed, slot, values)
            low = minimum(low, values)
            high = maximum(high, values)
            squares += values * values
            log_slopes -= log(root)
        log_slope += total(log_slopes)
    return -largest(0.0 - low), largest(high), total(squares), log_slope


@routine
def _left_out_likelihood(histogram: Histogram, bandwidth: float, step: float, n_rows: int) -> float:
    """Return the sum over the binned rows of the log of the other rows' density."""
    counts = histogram.counts
    kernel = histogram.kernel
    reach = min(int(3.5 * bandwidth / step) + 1, _REACH - 1)
    mass = -1.0
    ratio = math.exp(-0.5 * (step / bandwidth) ** 2)
    height = 1.0
    fall = ratio
    for distance in range(reach + 1):
        kernel[distance] = height
        mass += 2 * height
        height *= fall
        fall *= ratio * ratio
    logs = filled(0.0)
    for first in range(_REACH, _REACH + BINS, WIDTH):
        own = load(counts, first)
        near = own - 1.0
        for distance in range(1, reach + 1):
            near += kernel[distance] * (
                load(counts, first - distance) + load(counts, first + distance)
            )
        logs += own * log(maximum(near, 0.0) * (1 / (mass * step)) + LONE_ROW)
    return total(logs) - n_rows * math.log(n_rows)


@routine
def noise_likelihood(
    residuals: Singles,
    present: Singles,
    trust: Singles,
    n_slots: int,
    n_rows: int,
    rounding: float,
    penalty: float,
    histogram: Histogram,
) -> tuple[float, bool]:
    """Return the better of the two log-likelihoods, and whether that is the estimated density's.

    It pays `penalty`. `rounding` is the step between recorded values, which it must not resolve.
    Rows of little `trust` count in the density, but do not set its scale.
    """
    variance, _, skewness, kurtosis = residual_moments(residuals, present, n_slots, n_rows)
    normal = -n_rows / 2 * (math.log(2 * math.pi * variance) + 1)
    if n_rows / 6 * (skewness**2 + kurtosis**2 / 4) < _NORMAL_ENOUGH:
        return normal, False
    scale = _robust_scale(residuals, trust, n_slots, n_rows)
    positions = histogram.positions
    low, high, squares, log_slopes = _compress(residuals, present, n_slots, scale, positions)
    step = max((high - low) / (BINS - 2), 1e-9)
    counts = histogram.counts
    counts[:] = 0.0
    per_step = np.float32(1 / step)
    origin = np.float32(_REACH - low / step)
    for slot in range(n_slots):
        position = positions[slot] * per_step + origin
        below = np.uint32(position)
        share = (position - np.float32(below)) * present[slot]
        counts[below] += present[slot] - share
        counts[below + np.uint32(1)] += share
    free = -np.inf
    for factor in _BANDWIDTHS:
        bandwidth = factor * math.sqrt(squares / n_rows) * n_rows**-0.2
        bandwidth = max(bandwidth, _NARROWEST * max(rounding / scale, step))
        free = max(free, _left_out_likelihood(histogram, bandwidth, step, n_rows))
    free += log_slopes - n_rows * math.log(scale) - penalty
    return max(normal, free), free > normal
