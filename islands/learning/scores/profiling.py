"""Choose each continuous column's transform and profile. No choice depends on the column's unit."""

from dataclasses import replace

import numpy as np

from bncore.arrays import Floats, Ints
from islands.common.units import some
from islands.data.schema.dataset import DataMatrix, Dataset
from islands.data.schema.monotone import MonotoneMap
from islands.data.schema.transform import Profile, Transform
from islands.learning.scores.johnson import QuantilePlot
from islands.learning.scores.scales import as_normal_scores
from islands.model.families.normal_scores import KNOT_PRICE, fit_normal_scores
from islands.model.families.support import Support, interval
from islands.model.normal import log_normal_density, normal_quantile

_MIN_ROWS_FOR_A_SHAPE = 10
_MAX_ROWS_FOR_KNOTS = 20_000  # a longer column is represented by this many of its quantiles
# A value is far out by this many standard deviations beyond the largest that a normal would give.
_FAR = 1.5
# A point mass holds this share of the rows, and this many times as many as the values beside it.
_POINT_MASS_SHARE_OF_ZERO = 0.05
_POINT_MASS_SHARE_AT_AN_END = 0.1
_POINT_MASS_SHARE_ELSEWHERE = 0.25
_POINT_MASS_RATIO = 2.0
_MIN_ROWS_BESIDE_POINT_MASS = 5
_SPLINE_REACH = 1.75  # times the distance from the median to the 1st or the 99th percentile


def standardising(values: Floats, shape: Transform | None = None) -> Transform:
    """Return the transform of some shape that gives the values mean 0 and variance 1."""
    shape = replace(shape or Transform(), centre=0.0, scale=1.0)
    shaped = shape.standardise(values)
    unit = np.abs(shaped).max() or 1.0  # the square of 1e-300 is zero
    shaped /= unit
    return replace(
        shape, centre=float(shaped.mean() * unit), scale=float(shaped.std() * unit or unit)
    )


def _fenced(along_line: Transform, ordered: Floats, intended: Floats) -> Profile:
    """Return a profile with a fence on each side where a value is far out and not `intended`."""
    reach = _FAR - float(normal_quantile(np.array(0.5 / len(ordered))))
    low, high = along_line.invert(np.array([-reach, reach]))
    low, high = float(intended.min(initial=low)), float(intended.max(initial=high))
    return Profile(low if ordered[0] < low else None, high if ordered[-1] > high else None)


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


def _spline_range(standardised: Floats) -> tuple[float, float]:
    """Return a range for sorted values of z that leaves out a few rows, and any long tail."""
    n_rows = len(standardised)
    trimmed = min(2, n_rows // 400)
    places = [trimmed, n_rows // 100, n_rows // 2, -1 - n_rows // 100, -1 - trimmed]
    lowest, low, median, high, highest = standardised[places].tolist()
    low = max(lowest, median - _SPLINE_REACH * (median - low)) if low < median else lowest
    high = min(highest, median + _SPLINE_REACH * (high - median)) if high > median else highest
    return (low, high) if high > low else (low - 1, high + 1)


def _normal_scores(ordered: Floats, transform: Transform, resolution: float) -> MonotoneMap | None:
    """Return the map from z to normal scores, for sorted values with some resolution."""
    edges = None
    if resolution:
        distinct = _distinct(ordered)[0]
        low, high = interval(distinct, resolution, transform)
        midpoints = distinct[:-1] / 2 + distinct[1:] / 2
        low[1:] = np.maximum(low[1:], midpoints)
        high[:-1] = np.minimum(high[:-1], midpoints)
        edges = transform.standardise(np.concatenate((low, high)))
    return fit_normal_scores(transform.standardise(ordered), edges)


def _with_normal_scores(ordered: Floats, transform: Transform, profile: Profile) -> Profile:
    """Add the map to normal scores, if the values are then likelier by more than its price."""
    if len(ordered) > _MAX_ROWS_FOR_KNOTS:
        ordered = ordered[np.linspace(0, len(ordered) - 1, _MAX_ROWS_FOR_KNOTS).astype(np.intp)]
    if not (found := _normal_scores(ordered, transform, profile.resolution)):
        return profile
    mapped = replace(profile, normal_scores=found)
    scores, log_slopes = as_normal_scores(transform, mapped, ordered)
    own = standardising(ordered, transform)
    plain = own.standardise(ordered)
    gain = np.sum(log_normal_density(scores) + log_slopes)
    gain -= np.sum(log_normal_density(plain) + own.log_slope(plain))
    return mapped if gain > KNOT_PRICE * len(found.x) else profile


def _flexible_profile(values: Floats, set_values: Floats) -> tuple[Transform, Profile]:
    """Profile a column, given its own values and those that an experimenter set."""
    ordered = np.sort(values)
    point_mass = _point_mass(ordered)
    rest = ordered if point_mass is None else ordered[ordered != point_mass]
    # A point mass, or what an experimenter sets, may be far out and is no mistake.
    intended = set_values if point_mass is None else np.append(set_values, point_mass)
    shape, profile = Transform(), Profile()
    if len(rest) >= _MIN_ROWS_FOR_A_SHAPE:
        # The scale has to hold the point mass too, but is chosen for the other values.
        n_at_mass = 0 if point_mass is None else 1 + int(_POINT_MASS_SHARE_OF_ZERO * len(rest))
        plot = QuantilePlot(
            np.sort(np.append(rest, [point_mass] * n_at_mass)) if n_at_mass else rest
        )
        if not plot.is_flat:
            shape = plot.best_transform(min(ordered[0], set_values.min(initial=1)) > 0)
            profile = _fenced(shape, rest, intended)
    ordinary = ordered[~profile.is_far(ordered)]
    transform = standardising(ordinary, shape)
    spline_low, spline_high = _spline_range(transform.standardise(ordinary))
    profile = replace(
        profile,
        point_mass=point_mass,
        spline_low=spline_low,
        spline_high=spline_high,
        resolution=Support.of(rest).resolution,
        untransformed=None if shape.is_linear else standardising(ordinary),
    )
    if len(rest) < _MIN_ROWS_FOR_A_SHAPE:
        return transform, profile
    return transform, _with_normal_scores(rest[~profile.is_far(rest)], transform, profile)


def ordinal_profile(codes: Ints, n_states: int) -> Profile:
    """Profile an ordered category, which regressions take as the normal scores of its states."""
    counts = np.bincount(codes, minlength=n_states) + 0.5
    edges = np.linspace(-0.5, n_states - 0.5, n_states + 1)
    levels = (np.append(0.0, counts.cumsum()) + 1e-3) / (counts.sum() + 2e-3)
    found = MonotoneMap(edges, normal_quantile(levels), np.ones(2))
    profile = Profile(resolution=1.0, normal_scores=found, is_ordinal=True)
    low, high = as_normal_scores(Transform(), profile, np.array([0.0, n_states - 1]))[0].tolist()
    return replace(profile, spline_low=low, spline_high=high)


def _has_far_values(values: Floats) -> bool:
    """Return whether a column has values that are far out on any scale."""
    if len(values) < _MIN_ROWS_FOR_A_SHAPE:
        return False
    ordered = np.sort(values)
    plot = QuantilePlot(ordered)
    return (
        not plot.is_flat
        and _fenced(plot.best_transform(ordered[0] > 0), ordered, ordered[:0]).has_fences
    )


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
        if not is_flexible and _has_far_values(column[~np.isnan(column)]):
            with_outliers.append(variable.name)
    if with_outliers:
        dataset.warnings.append(
            f"Outliers, which may make arcs of their own, were left as they are in "
            f"{some(with_outliers)}. --score mdl limits their influence."
        )
