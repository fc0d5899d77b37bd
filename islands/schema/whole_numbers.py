"""Counts or codes? Both readings give a probability to whole numbers, so they compare in nats."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.tables.numbers import frequencies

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


def _gain_by_shape(distinct: Floats, counts: Ints) -> float:
    """How much better a curve tells the numbers' frequencies than a free one for each does."""
    # Counted in steps from the least, so that no unit or origin matters.
    with np.errstate(over="ignore"):
        steps = np.minimum((distinct - distinct[0]) / np.diff(distinct).min(), 1e9).round()
    shares, n_rows = counts / counts.sum(), min(int(counts.sum()), _MOST_ROWS)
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


def _gain_by_partners(numbers: Floats, partners: Floats, cases: Ints) -> float:
    """How much better a line explains one of `partners` than a mean for each number does."""
    partners = partners - np.average(partners, 1, cases, keepdims=True)
    weighted = partners * cases
    totals = np.maximum(np.einsum("ij,ij->i", weighted, partners), 1e-12)
    order = numbers.argsort()
    starts = np.unique(numbers[order], return_index=True)[1]
    counts, sums = (
        np.add.reduceat(cases[order], starts),
        np.add.reduceat(weighted[:, order], starts, 1),
    )
    line, n_rows = _standardised(numbers, cases), min(int(cases.sum()), _MOST_ROWS)

    def gain(explained: Floats, n_parameters: int) -> float:
        fit = -n_rows / 2 * math.log(max(1 - (explained / totals).max(), 1e-12))
        return max(fit - n_parameters / 2 * math.log(n_rows) - math.log(len(partners)), 0)

    by_line = gain((weighted @ line) ** 2 / (cases @ line**2), 1)
    return by_line - gain((sums**2 / counts).sum(axis=1), len(counts) - 1)


def _standardised(values: Floats, cases: Ints) -> Floats:
    """Centred, and within ±1 so that no square overflows or vanishes. A missing value is 0."""
    scaled = values / (np.nanmax(np.abs(values)) or 1)
    mean = np.nansum(scaled * cases) / cases[~np.isnan(values)].sum()
    centred = np.nan_to_num(scaled - mean)
    return centred / (np.abs(centred).max() or 1)


def gains_as_measurements(
    columns: Sequence[Floats], measurements: Sequence[Floats], counts: Ints | None = None
) -> Floats:
    """In nats, against reading each column as states. An even spread tells nothing by its shape,
    so a column that loses by shape may still gain by what it explains of the `measurements`.
    """
    if not columns:
        return np.zeros(0)
    cases = np.ones(len(columns[0]), np.int64) if counts is None else counts
    n_partners = 1 + _MOST_PARTNER_CELLS // int(cases.sum())
    partners = np.array([_standardised(values, cases) for values in measurements[:n_partners]])
    gains = []
    for values in columns:
        is_known = np.isfinite(values)
        gain = _gain_by_shape(*frequencies(values, is_known, counts))
        if gain <= _LEAST_GAIN and measurements:
            gain += _gain_by_partners(values[is_known], partners[:, is_known], cases[is_known])
        gains.append(gain)
    return np.array(gains)


def are_measurements(gains: Floats) -> Bools:
    """Where most columns are codes, a smooth one is likely an ordered code. So each measurement
    must also gain a nat for each column of codes that there is to a measurement.
    """
    ranked, n_taken = np.sort(gains)[::-1], np.arange(1, len(gains) + 1)
    pays = ranked > _LEAST_GAIN + (len(gains) - n_taken) / n_taken
    return gains >= ranked[pays].min(initial=np.inf)
