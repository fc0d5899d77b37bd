"""Decide whether a column of whole numbers is a quantity, such as a count, or codes for categories.

Both models give a probability to each whole number, so their penalised log-likelihoods can be
compared. A column's gain is that of the quantity less that of the categories, in nats.

In this module, `steps` are the distinct values as whole numbers from 0, and `proportions` their
relative frequencies. Distributions are fitted by their moments.
"""

import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.scores.penalties import regret
from islands.data.tables.numbers import are_whole, frequencies

# With fewer distinct values, a two-parameter distribution fits almost any frequencies.
MIN_VALUES = 6

# A longer table is weighted as if it had this many rows. No parametric distribution is exact, so
# with enough rows the categorical model would always win. But a network divides the rows among
# the configurations of a variable's parents, and a categorical variable is penalised in each.
_MAX_EFFECTIVE_ROWS = 1000
_MIN_GAIN = 2.0  # in nats; the frequencies of codes are often somewhat smooth by coincidence
_MIN_VARIANCE = 1e-12  # less is a rounding error, in a standardised column
_MAX_PARTNER_CELLS = 1 << 19  # bounds the work of comparing a column with the continuous ones
_MAX_CODES_ANYWHERE = 256
_MIN_ROWS_PER_CODE = 10
_MAX_SMOOTH_SHARE = 0.5  # a third is what any numbering gives by chance


def _each(function: Callable[[float], float], values: Floats) -> Floats:
    """Apply a scalar function to each value."""
    return np.fromiter(map(function, values.tolist()), float)


def _rounded_normal(
    steps: Floats, proportions: Floats, scale: Callable[[Floats], Floats]
) -> Floats:
    """Return each step's log probability if `scale(x)` is normal and x is then rounded."""
    mean = proportions @ scale(steps)
    width = math.sqrt(2 * proportions @ (scale(steps) - mean) ** 2)
    below = _each(math.erf, (scale(steps - 0.5) - mean) / width)
    above = _each(math.erf, (scale(steps + 0.5) - mean) / width)
    return np.log(np.maximum((above - below) / 2, 1e-12))


def _negative_binomial(steps: Floats, proportions: Floats) -> Floats:
    """Return each step's log probability under a negative binomial distribution.

    If the variance is no greater than the mean, the fit is practically Poisson.
    """
    mean = proportions @ steps
    size = mean**2 / max(proportions @ (steps - mean) ** 2 - mean, mean / 1000)
    log_ways = _each(math.lgamma, steps + size) - _each(math.lgamma, steps + 1) - math.lgamma(size)
    return log_ways - size * math.log1p(mean / size) - steps * math.log1p(size / mean)


def _binomial(steps: Floats, proportions: Floats) -> Floats:
    """Return each step's log probability under a binomial, whose variance is below its mean."""
    mean = float(proportions @ steps)
    variance = float(proportions @ (steps - mean) ** 2)
    n_trials = max(round(mean**2 / max(mean - variance, mean / 1000)), int(steps.max()))
    log_ways = (
        math.lgamma(n_trials + 1)
        - _each(math.lgamma, steps + 1)
        - _each(math.lgamma, n_trials - steps + 1)
    )
    return (
        log_ways
        + steps * math.log(mean / n_trials)
        + (n_trials - steps) * math.log1p(-mean / n_trials)
    )


def _categorical_penalty(n_states: int, n_rows: int) -> float:
    """Return the multinomial regret, in Szpankowski and Weinberger's approximation."""
    return inspect.unwrap(regret)(n_rows, n_states)  # Python cannot call the compiled routine


def _gain_by_shape(distinct: Floats, counts: Ints) -> float:
    """Return the gain of the best parametric distribution over a free frequency for each value."""
    # Values are counted in steps from the minimum, so that their unit and origin do not matter.
    with np.errstate(over="ignore"):
        steps = np.minimum((distinct - distinct[0]) / np.diff(distinct).min(), 1e9).round()
    proportions = counts / counts.sum()
    n_rows = min(int(counts.sum()), _MAX_EFFECTIVE_ROWS)
    log_probabilities = (
        _rounded_normal(steps, proportions, np.positive),
        _rounded_normal(steps, proportions, np.log1p),
        _negative_binomial(steps, proportions),
        _binomial(steps, proportions),
        _binomial(steps[-1] - steps, proportions),  # counted down from the maximum
    )
    # BIC's penalty for two parameters is log(n).
    parametric = n_rows * (np.array(log_probabilities) @ proportions).max() - math.log(n_rows)
    categorical = n_rows * float(proportions @ np.log(proportions)) - _categorical_penalty(
        len(steps), n_rows
    )
    uniform = -n_rows * math.log(steps[-1] + 1)  # a uniform distribution suits both models
    return float(max(parametric, uniform) - max(categorical, uniform))


def _gain_by_partners(numbers: Floats, partners: Floats, cases: Ints) -> float:
    """Return the gain of a linear effect on a continuous variable over a mean for each value.

    `partners` holds the continuous variables, one in each row, and `cases` the weight of each row
    of the table. Each model is credited with the partner that it explains best.
    """
    partners = partners - np.average(partners, 1, cases, keepdims=True)
    weighted = partners * cases
    totals = np.maximum(np.einsum("ij,ij->i", weighted, partners), 1e-12)
    order = numbers.argsort()
    starts = np.unique(numbers[order], return_index=True)[1]
    counts = np.add.reduceat(cases[order], starts)
    sums = np.add.reduceat(weighted[:, order], starts, 1)
    line = _standardised(numbers, cases)
    n_rows = min(int(cases.sum()), _MAX_EFFECTIVE_ROWS)

    def gain(explained: Floats, n_parameters: int) -> float:
        """Return the best regression's gain in BIC, less a penalty for choosing the partner."""
        fit = -n_rows / 2 * math.log(max(1 - (explained / totals).max(), 1e-12))
        return max(fit - n_parameters / 2 * math.log(n_rows) - math.log(len(partners)), 0)

    by_line = gain((weighted @ line) ** 2 / (cases @ line**2), 1)
    return by_line - gain((sums**2 / counts).sum(axis=1), len(counts) - 1)


def _standardised(values: Floats, cases: Ints) -> Floats:
    """Centre the values and scale them into [-1, 1], with 0 for a missing value.

    The scaling keeps their squares from overflowing or underflowing.
    """
    scaled = values / (np.nanmax(np.abs(values)) or 1)
    mean = np.nansum(scaled * cases) / cases[~np.isnan(values)].sum()
    centred = np.nan_to_num(scaled - mean)
    return centred / (np.abs(centred).max() or 1)


def gains_as_continuous(
    columns: Sequence[Floats], continuous: Sequence[Floats], counts: Ints | None = None
) -> Floats:
    """Return each column's gain, in nats, from being read as continuous.

    A uniform distribution fits both models equally well. So a column that does not win by the shape
    of its distribution may still gain by a linear effect on one of the `continuous` variables.
    `counts` gives the number of cases that each row stands for, or is None if that is one.
    """
    if not columns:
        return np.zeros(0)
    cases = np.ones(len(columns[0]), np.int64) if counts is None else counts
    n_partners = 1 + _MAX_PARTNER_CELLS // int(cases.sum())
    partners = np.array([_standardised(values, cases) for values in continuous[:n_partners]])
    gains = []
    for values in columns:
        is_known = np.isfinite(values)
        gain = _gain_by_shape(*frequencies(values, is_known, counts))
        if gain <= _MIN_GAIN and continuous:
            gain += _gain_by_partners(values[is_known], partners[:, is_known], cases[is_known])
        gains.append(gain)
    return np.array(gains)


def is_dense_run(values: Floats, n_cases: int) -> bool:
    """Return whether a column fills most of a run of whole numbers, with many rows at each."""
    if (values[:_MAX_CODES_ANYWHERE] % 1 > 0).any():
        return False  # the first values settle it, which saves sorting them all
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not high - low < min(_MAX_CODES_ANYWHERE, n_cases / _MIN_ROWS_PER_CODE):
        return False
    distinct = np.unique(values[~np.isnan(values)])
    return are_whole(distinct) and 2 * len(distinct) > max(high - low, 2 * MIN_VALUES)


def act_as_codes(columns: Sequence[Floats], others: Iterable[Floats], counts: Ints | None) -> Bools:
    """Return which columns of whole numbers are codes, by what they do to the `others`.

    Neighbouring values of a quantity have like effects, and those of a code do not. So a column is
    a code if other columns' means differ between its values, but follow no smooth curve.
    """
    if not columns:
        return np.zeros(0, bool)
    cases = np.ones(len(columns[0]), np.int64) if counts is None else counts
    listed = list(islice(others, 2 + _MAX_PARTNER_CELLS // len(cases)))
    partners = np.array([_standardised(values, cases) for values in listed])
    weighted, squares = partners * cases, partners**2
    are_codes = []
    for values in columns:
        is_known = ~np.isnan(values)
        weights = np.where(is_known, cases, 0.0)
        distinct, places = np.unique(values, return_inverse=True)  # any NaN comes last
        n_groups = np.count_nonzero(~np.isnan(distinct))
        sizes = np.bincount(places, weights)[:n_groups]
        is_other = [other is not values for other in listed]
        sums = np.array([np.bincount(places, own)[:n_groups] for own in weighted])[is_other]
        centres = sums.sum(axis=1) / sizes.sum()
        variances = (squares @ weights)[is_other] / sizes.sum() - centres**2
        # Each group's mean, in units of its standard error were the partner unrelated.
        spreads = np.sqrt(np.outer(np.maximum(variances, _MIN_VARIANCE), sizes))
        means = (sums - np.outer(centres, sizes)) / spreads
        along = (np.arange(len(sizes)) + 0.5) / len(sizes)
        cosines = np.cos(np.pi * np.outer(along, np.arange(1 + len(sizes) // 3)))
        smooth = np.linalg.qr(cosines * np.sqrt(sizes)[:, np.newaxis])[0]
        between = (means**2).sum(axis=1)
        is_clear = between > len(sizes) * math.log(weights.sum())  # BIC's penalty
        of_curve = np.sum((means[is_clear] @ smooth) ** 2)
        are_codes.append(of_curve < _MAX_SMOOTH_SHARE * between[is_clear].sum())
    return np.array(are_codes)


def are_continuous(gains: Floats) -> Bools:
    """Return which columns to read as continuous, given their gains.

    Where most columns are category codes, one with smooth frequencies is probably an ordinal code
    too. So the threshold rises by the ratio of the columns that stay categorical to those that
    become continuous.
    """
    ranked = np.sort(gains)[::-1]
    n_taken = np.arange(1, len(gains) + 1)
    passes = ranked > _MIN_GAIN + (len(gains) - n_taken) / n_taken
    return gains >= ranked[passes].min(initial=np.inf)
