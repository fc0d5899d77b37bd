"""Choose each measurement's transform. No choice depends on the column's unit."""

import math
from dataclasses import replace

import numpy as np

from bncore.arrays import Floats
from islands.schema.dataset import Dataset
from islands.schema.transform import Transform
from islands.units import some

# A wild value is one of very few, far outside the others, and twice as far out as any of them.
_ROWS_PER_WILD_VALUE, _WILD_DEVIATIONS, _WILD_GAP = 200, 5.0, 2.0
_FEWEST_ROWS = 10  # for any value to be wild
_SHIFT_QUANTILE = 0.05


def standardised(transform: Transform, values: Floats) -> Transform:
    shaped = Transform(log_shift=transform.log_shift).apply(values)
    shaped = shaped[~(np.isnan(values) | transform.is_wild(values))]
    unit = np.abs(shaped).max() or 1.0  # the square of 1e-300 is zero
    shaped /= unit
    centre, scale = float(shaped.mean() * unit), float(shaped.std() * unit or unit)
    return replace(transform, centre=centre, scale=scale)


def _bounded(values: Floats, log_shift: float | None) -> Transform:
    """A standardised transform, with a bound on each side on which it sees wild values."""
    bare, most = Transform(log_shift=log_shift), 1 + len(values) // _ROWS_PER_WILD_VALUE
    unbounded = standardised(bare, values)
    # Wild values swell the deviation that they are measured in, but only so far.
    least = 0.9 * _WILD_DEVIATIONS / math.sqrt(1 + most * _WILD_DEVIATIONS**2 / len(values))
    if np.abs(unbounded.apply(values)).max() < least or len(values) < _FEWEST_ROWS:
        return unbounded
    shaped = bare.apply(values)
    middle = np.median(shaped)
    distances = np.sort(np.abs(shaped - middle))[::-1]
    for n_wild in range(most, 0, -1):
        fence = _WILD_GAP * distances[n_wild]
        if 0 < fence < distances[n_wild - 1]:
            deviation = fence * math.sqrt(np.mean((distances[n_wild:] / fence) ** 2))
            if distances[n_wild - 1] > _WILD_DEVIATIONS * deviation:
                low, high = bare.invert(np.array([middle - fence, middle + fence])).tolist()
                bare.low = low if low > values.min() else None
                bare.high = high if high < values.max() else None
                return standardised(bare, values)
    return unbounded


def _log_shift(values: Floats) -> float:
    """Zero, unless there are zeros; then the step of a count, or else a small value."""
    positive = values[values > 0]
    if len(positive) == len(values) or not len(positive):
        return 0.0 if len(positive) else 1.0
    steps = positive / positive.min()
    is_count = steps.max() < 1e9 and np.abs(steps - steps.round()).max() < 1e-3
    return float(positive.min() if is_count else np.quantile(positive, _SHIFT_QUANTILE))


def _likelihood(log_shift: float | None, values: Floats) -> float:
    fitted = standardised(Transform(log_shift=log_shift), values)
    return float(fitted.log_slope(fitted.apply(values)).sum())


def _reshaped(values: Floats, set_values: Floats) -> Transform:
    """With a logarithm if that makes a normal clearly likelier, and with bounds."""
    chosen = _bounded(values, None)
    if values.min() >= 0 and set_values.min(initial=0) >= 0:
        logged = _bounded(values, _log_shift(np.append(values, set_values)))
        tame = values[~(chosen.is_wild(values) | logged.is_wild(values))]
        if _likelihood(logged.log_shift, tame) > _likelihood(None, tame) + math.log(len(tame)):
            chosen = logged
    # What an experimenter sets may be far out, and is no mistake.
    if chosen.low is not None:
        chosen.low = float(set_values.min(initial=chosen.low))
    if chosen.high is not None:
        chosen.high = float(set_values.max(initial=chosen.high))
    return chosen


def choose_transforms(dataset: Dataset, is_flexible: bool) -> None:
    """Give each measurement its transform: only a centre and a scale, unless `reshapes`."""
    data, wild = dataset.data, []
    intervention_rows = data.intervention_rows()
    for node, column in zip(data.continuous, data.values, strict=True):
        variable, is_own = dataset.variables[node], ~np.isnan(column)
        set_values = column[intervention_rows[node]][is_own[intervention_rows[node]]]
        if is_own.sum() > len(set_values) + 1:
            is_own[intervention_rows[node]] = False
        values = column[is_own]
        if is_flexible:
            variable.transform = _reshaped(values, set_values)
        else:
            variable.transform = standardised(Transform(), values)
            if _bounded(values, None).is_reshaping:
                wild.append(variable.name)
    if wild:
        dataset.warnings.append(
            f"Values far outside all others, which may make arcs of their own, are in "
            f"{some(wild)}. --score mdl sets them aside."
        )
