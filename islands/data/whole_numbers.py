"""Counts or codes? Both readings give a probability to whole numbers, so they compare in nats."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bncore.arrays import Bools, Floats

FEWEST_VALUES = 6  # a curve of two parameters can pass near any fewer frequencies

# No curve is exact, so with rows enough states would always win. But a network splits the rows
# among each family's cells, where states pay again and a curve does not.
_MOST_ROWS = 1000
_LEAST_GAIN = 2.0  # nats; codes are often a little smooth by chance
_MOST_PARTNER_CELLS = 1 << 19


def _each(function: Callable[[float], float], values: Floats) -> Floats:
    return np.fromiter(map(function, values.tolist()), float)


def _rounded_normal(steps: Floats, shares: Floats, scale: Callable[[Floats], Floats]) -> Floats:
    """Each step's log probability, if it is normal on the `scale` before it is rounded."""
    mean = shares @ scale(steps)
    width = math.sqrt(2 * shares @ (scale(steps) - mean) ** 2)
    below, above = (_each(math.erf, (scale(steps + half) - mean) / width) for half in (-0.5, 0.5))
    return np.log(np.maximum((above - below) / 2, 1e-12))


def _negative_binomial(steps: Floats, shares: Floats) -> Floats:
    """Each step's log probability as a count, which is Poisson if it is spread no wider."""
    mean = shares @ steps
    size = mean**2 / max(shares @ (steps - mean) ** 2 - mean, mean / 1000)
    ways = _each(math.lgamma, steps + size) - _each(math.lgamma, steps + 1) - math.lgamma(size)
    return ways - size * math.log1p(mean / size) - steps * math.log1p(size / mean)


def _binomial(steps: Floats, shares: Floats) -> Floats:
    """Each step's log probability as marks out of a most, which are spread less than counts."""
    mean = float(shares @ steps)
    variance = float(shares @ (steps - mean) ** 2)
    most = max(round(mean**2 / max(mean - variance, mean / 1000)), int(steps.max()))
    ways = (
        math.lgamma(most + 1) - _each(math.lgamma, steps + 1) - _each(math.lgamma, most - steps + 1)
    )
    return ways + steps * math.log(mean / most) + (most - steps) * math.log1p(-mean / most)


def _cost_of_states(n_states: int, n_rows: int) -> float:
    """The regret of a multinomial, in Szpankowski and Weinberger's approximation."""
    a = n_states / n_rows
    c = 0.5 + 0.5 * math.sqrt(1 + 4 / a)
    return n_rows * (math.log(a) + (a + 2) * math.log(c) - 1 / c) - 0.5 * math.log(c + 2 / a)


def _gain_by_shape(numbers: Floats) -> float:
    """How much better a curve tells the numbers' frequencies than a free one for each does."""
    distinct, counts = np.unique(numbers, return_counts=True)
    # Counted in steps from the least, so that no unit or origin matters.
    with np.errstate(over="ignore"):
        steps = np.minimum((distinct - distinct[0]) / np.diff(distinct).min(), 1e9).round()
    shares, n_rows = counts / len(numbers), min(len(numbers), _MOST_ROWS)
    curves = (
        _rounded_normal(steps, shares, np.positive),
        _rounded_normal(steps, shares, np.log1p),
        _negative_binomial(steps, shares),
        _binomial(steps, shares),
        _binomial(steps[-1] - steps, shares),  # the marks that were lost
    )
    by_curve = n_rows * (np.array(curves) @ shares).max() - math.log(n_rows)
    by_states = n_rows * float(shares @ np.log(shares)) - _cost_of_states(len(steps), n_rows)
    evenly = -n_rows * math.log(steps[-1] + 1)  # which is open to both readings
    return float(max(by_curve, evenly) - max(by_states, evenly))


def _gain_by_partners(numbers: Floats, partners: Floats) -> float:
    """How much better a line explains one of `partners` than a mean for each number does."""
    partners = partners - partners.mean(axis=1, keepdims=True)
    totals = np.maximum(np.einsum("ij,ij->i", partners, partners), 1e-12)
    counts = np.unique(numbers, return_counts=True)[1]
    sums = np.add.reduceat(partners[:, numbers.argsort()], counts.cumsum() - counts, axis=1)
    line, n_rows = _standardised(numbers), min(len(numbers), _MOST_ROWS)

    def gain(explained: Floats, n_parameters: int) -> float:
        fit = -n_rows / 2 * math.log(max(1 - (explained / totals).max(), 1e-12))
        return max(fit - n_parameters / 2 * math.log(n_rows) - math.log(len(partners)), 0)

    by_line = gain((partners @ line) ** 2 / (line @ line), 1)
    return by_line - gain((sums**2 / counts).sum(axis=1), len(counts) - 1)


def _standardised(values: Floats) -> Floats:
    """Centred, and within ±1 so that no square overflows or vanishes. A missing value is 0."""
    scaled = values / (np.nanmax(np.abs(values)) or 1)
    centred = np.nan_to_num(scaled - np.nanmean(scaled))
    return centred / (np.abs(centred).max() or 1)


def gains_as_measurements(columns: Sequence[Floats], measurements: Sequence[Floats]) -> Floats:
    """In nats, against reading each column as states. An even spread tells nothing by its shape,
    so a column that loses by shape may still gain by what it explains of the `measurements`.
    """
    n_partners = 1 + _MOST_PARTNER_CELLS // len(measurements[0]) if measurements and columns else 0
    partners = np.array([_standardised(values) for values in measurements[:n_partners]])
    gains = []
    for values in columns:
        is_known = np.isfinite(values)
        gain = _gain_by_shape(values[is_known])
        if gain <= _LEAST_GAIN and measurements:
            gain += _gain_by_partners(values[is_known], partners[:, is_known])
        gains.append(gain)
    return np.array(gains)


def are_measurements(gains: Floats) -> Bools:
    """Where most columns are codes, a smooth one is likely an ordered code. So each measurement
    must also gain a nat for each column of codes that there is to a measurement.
    """
    ranked, n_taken = np.sort(gains)[::-1], np.arange(1, len(gains) + 1)
    pays = ranked > _LEAST_GAIN + (len(gains) - n_taken) / n_taken
    return gains >= ranked[pays].min(initial=np.inf)
