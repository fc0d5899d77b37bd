"""Fit the weights of a derived column's formula, as round numbers where those will do."""

import numpy as np

from bncore.arrays import Floats

ROUNDING_LOSS = 1.5  # round weights are preferred unless their error is this many times as large
FLOAT_ERROR = 1e-12


def standard_deviation(values: Floats) -> float:
    """Return the standard deviation, rescaling first since the square of 1e-300 underflows."""
    unit = np.abs(values).max() or 1.0
    return float((values / unit).std() * unit)


def linear_fit(own: Floats, sources: Floats) -> tuple[float, Floats]:
    """Return the least-squares constant and weights, as round numbers if those fit as well."""
    scales = np.array([standard_deviation(source) or 1.0 for source in sources])
    centred = (sources.T - sources.mean(axis=1)) / scales
    weights = np.linalg.lstsq(centred, own - own.mean())[0] / scales
    allowed = (
        ROUNDING_LOSS * standard_deviation(own - weights @ sources)
        + FLOAT_ERROR * np.abs(own).max()
    )
    for digits in range(1, 7):
        rounded = np.array([float(f"{weight:.{digits}g}") for weight in weights])
        if standard_deviation(own - rounded @ sources) <= allowed:
            weights = rounded
            break
    errors = own - weights @ sources
    return (0.0 if np.abs(errors).mean() <= allowed else float(errors.mean())), weights
