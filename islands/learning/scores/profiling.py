"""Choose each continuous column's transform and profile. No choice depends on the column's unit."""

import math
from dataclasses import replace

import numpy as np

from bncore.arrays import Floats, Ints
from islands.common.units import some
from islands.data.schema.dataset import DataMatrix, Dataset
from islands.data.schema.transform import Profile, Transform

# An outlier is one of very few values, far outside the others, and twice as far out as any of them.
_ROWS_PER_OUTLIER = 200
_OUTLIER_DEVIATIONS = 5.0
_OUTLIER_GAP = 2.0
_MIN_ROWS_FOR_OUTLIERS = 10
_SHIFT_QUANTILE = 0.05
# A point mass holds this share of the rows, and this many times as many as the values beside it.
_POINT_MASS_SHARE_OF_ZERO = 0.05
_POINT_MASS_SHARE_AT_AN_END = 0.1
_POINT_MASS_SHARE_ELSEWHERE = 0.25
_POINT_MASS_RATIO = 2.0
_MIN_ROWS_BESIDE_POINT_MASS = 5
_SPLINE_REACH = 1.75  # times the distance from the median to the 1st or the 99th percentile


def standardising(values: Floats, log_shift: float | None = None) -> Transform:
    """Return the transform that gives the values, or their logarithms, mean 0 and variance 1."""
    shaped = Transform(log_shift=log_shift).standardise(values)
    unit = np.abs(shaped).max() or 1.0  # the square of 1e-300 is zero
    shaped /= unit
    return Transform(float(shaped.mean() * unit), float(shaped.std() * unit or unit), log_shift)


def _outlier_bounds(ordered: Floats, log_shift: float | None) -> Profile:
    """Return a profile whose bounds are the extremes of the values that are no outliers."""
    n_rows = len(ordered)
    max_outliers = 1 + n_rows // _ROWS_PER_OUTLIER
    shaped = standardising(ordered, log_shift).standardise(ordered)
    # Outliers swell the standard deviation that they are measured in, but only so far.
    swelling = math.sqrt(1 + max_outliers * _OUTLIER_DEVIATIONS**2 / n_rows)
    is_tame = max(-shaped[0], shaped[-1]) < 0.9 * _OUTLIER_DEVIATIONS / swelling
    if is_tame or n_rows < _MIN_ROWS_FOR_OUTLIERS:
        return Profile()
    shaped = Transform(log_shift=log_shift).standardise(ordered)
    by_row = np.abs(shaped - shaped[n_rows // 2])
    distances = np.sort(by_row)[::-1]
    for n_outliers in range(max_outliers, 0, -1):
        fence = _OUTLIER_GAP * distances[n_outliers]
        if 0 < fence < distances[n_outliers - 1]:
            deviation = fence * math.sqrt(np.mean((distances[n_outliers:] / fence) ** 2))
            if distances[n_outliers - 1] > _OUTLIER_DEVIATIONS * deviation:
                low, high = ordered[by_row < fence][[0, -1]].tolist()
                return Profile(
                    low=low if low > ordered[0] else None,
                    high=high if high < ordered[-1] else None,
                    low_stand_in=float(ordered[n_rows // 10]),
                    high_stand_in=float(ordered[-1 - n_rows // 10]),
                )
    return Profile()


def _log_shift(values: Floats) -> float:
    """Return 0 if there are no zeros; else the step of a count, or a small positive value."""
    positive = values[values > 0]
    if len(positive) == len(values) or not len(positive):
        return 0.0 if len(positive) else 1.0
    steps = positive / positive.min()
    is_count = steps.max() < 1e9 and np.abs(steps - steps.round()).max() < 1e-3
    return float(positive.min() if is_count else np.quantile(positive, _SHIFT_QUANTILE))


def _normal_likelihood(values: Floats, log_shift: float | None) -> float:
    """Return the log-likelihood of the best normal density on one scale, less a constant."""
    fitted = standardising(values, log_shift)
    return float(fitted.log_slope(fitted.standardise(values)).sum())


def _distinct(ordered: Floats) -> tuple[Floats, Ints]:
    """Return the distinct values among sorted ones, and how often each occurs."""
    ends = np.append(np.flatnonzero(ordered[1:] != ordered[:-1]), len(ordered) - 1)
    return ordered[ends], np.diff(ends, prepend=-1)


def _point_mass(ordered: Floats) -> float | None:
    """Return the commonest value that stands out from those beside it, if one does."""
    values, counts = _distinct(ordered)
    if counts.max() < _MIN_ROWS_BESIDE_POINT_MASS or len(values) < 3:
        return None
    shares = np.full(len(values), _POINT_MASS_SHARE_ELSEWHERE)
    shares[[0, -1]] = _POINT_MASS_SHARE_AT_AN_END
    shares[values == 0] = _POINT_MASS_SHARE_OF_ZERO
    beside = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    # Two standard errors keep the chance peaks of a short table out.
    stands_out = counts - 2 * np.sqrt(counts) >= _POINT_MASS_RATIO * beside
    stands_out &= counts >= shares * len(ordered)
    stands_out &= counts <= len(ordered) - _MIN_ROWS_BESIDE_POINT_MASS
    return float(values[np.argmax(counts * stands_out)]) if stands_out.any() else None


def _rounding(ordered: Floats, transform: Transform) -> float:
    """Return the median, over the rows, of the step of z at a row's value; 0 where it is untied."""
    values, counts = _distinct(ordered)
    if len(values) < 2 or 2 * np.count_nonzero(counts == 1) > len(ordered):
        return 0.0
    steps = np.gradient(transform.standardise(values)) * (counts > 1)
    return float(np.median(steps.repeat(counts)))


def _spline_range(standardised: Floats) -> tuple[float, float]:
    """Return a range for sorted values of z that leaves out a few rows, and any long tail."""
    n_rows = len(standardised)
    trimmed = min(2, n_rows // 400)
    places = [trimmed, n_rows // 100, n_rows // 2, -1 - n_rows // 100, -1 - trimmed]
    lowest, low, median, high, highest = standardised[places].tolist()
    low = max(lowest, median - _SPLINE_REACH * (median - low)) if low < median else lowest
    high = min(highest, median + _SPLINE_REACH * (high - median)) if high > median else highest
    return (low, high) if high > low else (low - 1, high + 1)


def _flexible_profile(values: Floats, set_values: Floats) -> tuple[Transform, Profile]:
    """Profile a column. A logarithm is preferred where it makes a normal clearly likelier."""
    ordered = np.sort(values)
    point_mass = _point_mass(ordered)
    rest = ordered if point_mass is None else ordered[ordered != point_mass]
    profile = _outlier_bounds(rest, None)
    log_shift = None
    if ordered[0] >= 0 and set_values.min(initial=0) >= 0:
        shift = _log_shift(np.append(ordered, set_values))
        logged = _outlier_bounds(rest, shift)
        winsorised = rest[~(profile.is_outlier(rest) | logged.is_outlier(rest))]
        if _normal_likelihood(winsorised, shift) > _normal_likelihood(winsorised, None) + math.log(
            len(winsorised)
        ):
            profile = logged
            log_shift = shift
    # A point mass, or what an experimenter sets, may be far out and is no mistake.
    intended = set_values if point_mass is None else np.append(set_values, point_mass)
    if profile.low is not None:
        profile = replace(profile, low=float(intended.min(initial=profile.low)))
    if profile.high is not None:
        profile = replace(profile, high=float(intended.max(initial=profile.high)))
    if profile.has_outliers:
        ordered = np.sort(profile.winsorised(ordered))
        rest = np.sort(profile.winsorised(rest))
    transform = standardising(ordered, log_shift)
    spline_low, spline_high = _spline_range(transform.standardise(ordered))
    profile = replace(
        profile,
        point_mass=point_mass,
        spline_low=spline_low,
        spline_high=spline_high,
        rounding=_rounding(rest, transform),
    )
    if log_shift is not None:
        other = standardising(ordered)
        profile = replace(
            profile, untransformed=other, untransformed_rounding=_rounding(rest, other)
        )
    return transform, profile


def profiles_of(data: DataMatrix, is_flexible: bool) -> dict[int, tuple[Transform, Profile]]:
    """Return each continuous variable's transform and profile. A plain score only standardises."""
    intervention_rows = data.intervention_rows()
    found = {}
    for node, column in zip(data.continuous.tolist(), data.values, strict=True):
        is_own = ~np.isnan(column)
        set_rows = intervention_rows[node]
        set_values = column[set_rows][is_own[set_rows]]
        if is_own.sum() > len(set_values) + 1:
            is_own[set_rows] = False
        if is_flexible:
            found[node] = _flexible_profile(column[is_own], set_values)
        else:
            found[node] = standardising(column[is_own]), Profile()
    return found


def profile_columns(dataset: Dataset, is_flexible: bool) -> None:
    """Give each continuous variable its transform and profile."""
    with_outliers = []
    profiles = profiles_of(dataset.data, is_flexible)
    for (node, (transform, profile)), column in zip(profiles.items(), dataset.values, strict=True):
        variable = dataset.variables[node]
        variable.transform = transform
        variable.profile = profile
        if (
            not is_flexible
            and _outlier_bounds(np.sort(column[~np.isnan(column)]), None).has_outliers
        ):
            with_outliers.append(variable.name)
    if with_outliers:
        dataset.warnings.append(
            f"Outliers, which may make arcs of their own, were left as they are in "
            f"{some(with_outliers)}. --score mdl limits their influence."
        )
